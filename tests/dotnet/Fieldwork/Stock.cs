using System.Collections.Concurrent;
using System.Runtime.InteropServices;
using System.Text;

namespace Fieldwork.Stock;

// Bug: a warehouse and a van take each other's locks in opposite orders.
sealed class Warehouse
{
    readonly object gate = new();
    int parts = 1000;

    public void Issue(Van van, int count)
    {
        lock (gate)
        {
            parts -= count;
            Thread.Sleep(10); // This stands for a write to the stock journal.
            van.Load(count);
        }
    }

    public void Restock(int count)
    {
        lock (gate)
            parts += count;
    }
}

sealed class Van
{
    readonly object gate = new();
    int parts;

    public void Load(int count)
    {
        lock (gate)
            parts += count;
    }

    public void ReturnUnused(Warehouse warehouse)
    {
        lock (gate)
        {
            Thread.Sleep(10); // This stands for a write to the stock journal.
            warehouse.Restock(parts);
            parts = 0;
        }
    }
}

sealed class Kit
{
    static readonly ConcurrentDictionary<string, Kit> Catalogue = new();
    readonly List<Kit> parts = [];

    public static Kit Named(string name) => Catalogue.GetOrAdd(name, _ => new Kit());

    public double Include(Kit part)
    {
        parts.Add(part); // Bug: a kit may include itself.
        return TotalWeight();
    }

    double TotalWeight() => 0.2 + parts.Sum(part => part.TotalWeight());
}

sealed class Spooler
{
    readonly AutoResetEvent acknowledged = new(false);
    readonly ConcurrentQueue<int> released = new();

    public void Release(int job)
    {
        released.Enqueue(job);
        acknowledged.WaitOne(); // Bug: there is no timeout, and the printer is off.
    }
}

sealed class Label(Spooler spooler)
{
    byte[] text = [];

    ~Label() => spooler.Release(text.Length);

    public int Print(string description)
    {
        text = Encoding.ASCII.GetBytes(description.PadRight(2000));
        var raster = new byte[400 * 160];
        text.CopyTo(raster, 0);
        return raster.AsSpan().Count((byte)' ');
    }
}

static class Scanner
{
    // Bug: the pointer is null when the variable is not set.
    public static bool HasProfile() => strlen(getenv("FIELDWORK_SCANNER_PROFILE")) > 0;

    [DllImport("libc")]
    static extern nint getenv(string name);

    [DllImport("libc")]
    static extern nuint strlen(nint text);
}
