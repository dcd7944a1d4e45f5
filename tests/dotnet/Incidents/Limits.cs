using System.Diagnostics;
using System.Net.Sockets;
using System.Runtime.InteropServices;

namespace Incidents;

// Each runs into a limit of the system, in both styles. Whoever starts the app sets the limit.
static class Limits
{
    static readonly List<object> Kept = new();
    static readonly string Spool = Path.Combine(Path.GetTempPath(), "spool");
    static long total;

    public static (int, Func<int, Task>) Handler(string incident) => incident switch
    {
        "descriptors" => (50, CallAsync),
        "oom" => (50, CacheAsync),
        "throttled" => (100, RankAsync),
        "under-quota" => (1000, _ => Task.CompletedTask),
        _ => default,
    };

    public static (int, Action) Job(string incident) => incident switch
    {
        "descriptors" => (50, Spill),
        "oom" => (50, Buffer),
        "throttled" => (10, Rank),
        "under-quota" => (1000, () => total++),
        _ => default,
    };

    static async Task CallAsync(int request)
    {
        await Task.Yield();
        var socket = new Socket(AddressFamily.Unix, SocketType.Stream, ProtocolType.Unspecified);
        lock (Kept) Kept.Add(socket);
    }

    static void Spill()
    {
        var file = File.Create(Path.Combine(Directory.CreateDirectory(Spool).FullName, $"part-{Kept.Count}"), 4096, FileOptions.DeleteOnClose);
        file.Write(new byte[8000]);
        Kept.Add(file);
    }

    static async Task CacheAsync(int request)
    {
        await Task.Yield();
        const int size = 600_000;
        IntPtr entry = Marshal.AllocHGlobal(size);
        for (int at = 0; at < size; at += 1024) Marshal.WriteByte(entry, at, 1);
    }

    static void Buffer()
    {
        var chunk = new byte[60_000];
        for (int part = 0; part < 10; part++) Marshal.Copy(chunk, 0, Marshal.AllocHGlobal(chunk.Length), chunk.Length);
    }

    static async Task RankAsync(int request)
    {
        await Task.Yield();
        for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < 90;)
            for (int step = 0; step < 10_000; step++) total += step % 7;
    }

    static void Rank()
    {
        for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < 90;)
            for (int step = 0; step < 10_000; step++) total += step % 7;
    }
}
