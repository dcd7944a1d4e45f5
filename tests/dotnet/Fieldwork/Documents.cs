using System.Collections.Concurrent;
using System.Runtime.InteropServices;
using System.Security.Cryptography;
using System.Xml.Serialization;
using Fieldwork.Orders;

namespace Fieldwork.Documents;

static class Exports
{
    public static string ToCsv(IEnumerable<WorkOrder> orders)
    {
        var csv = "id,van,address,due\n";
        foreach (var order in orders)
            csv += $"{order.Id},{order.Van},\"{order.Address}\",{order.Due:s}\n"; // Bug: each row copies all before it.
        return csv;
    }

    public static string ToXml<T>(T value)
    {
        // Bug: this constructor generates an assembly on every call.
        var serializer = new XmlSerializer(typeof(T), new XmlRootAttribute("export"));
        using var text = new StringWriter();
        serializer.Serialize(text, value);
        return text.ToString();
    }
}

static class Attachments
{
    const int MaximumSize = 4 << 20;

    public static async Task<string> ChecksumAsync(Stream upload)
    {
        var buffer = new byte[MaximumSize]; // Bug: every upload gets a new buffer of the largest size.
        var length = await upload.ReadAtLeastAsync(buffer, buffer.Length, throwOnEndOfStream: false);
        return Convert.ToHexString(SHA256.HashData(buffer.AsSpan(0, length)));
    }
}

sealed class JobSheet : IDisposable
{
    readonly StringWriter page = new();

    public string Render(WorkOrder order)
    {
        page.WriteLine($"Job {order.Id} at {order.Address}, due {order.Due:f}");
        return page.ToString();
    }

    public void Dispose()
    {
        page.Dispose();
        GC.Collect(); // Bug: this was meant to keep memory low.
        GC.WaitForPendingFinalizers();
    }
}

sealed class Manuals
{
    readonly ConcurrentDictionary<Guid, FileStream> downloads = new();

    public Guid BeginDownload()
    {
        var ticket = Guid.NewGuid();
        downloads[ticket] = File.OpenRead(typeof(Manuals).Assembly.Location); // Bug: an abandoned download stays open.
        return ticket;
    }
}

static class Photos
{
    const int ThumbnailWidth = 320;

    public static byte[] DrawTile(int id)
    {
        var tile = new byte[256 * 256];
        Array.Fill(tile, (byte)id);
        return tile;
    }

    public static byte[] Thumbnail(int width)
    {
        var row = new byte[width * 4];
        var pixels = Marshal.AllocHGlobal(row.Length * width);
        for (var y = 0; y < width; y++)
            Marshal.Copy(row, 0, pixels + y * row.Length, row.Length);
        if (width <= ThumbnailWidth)
            return row; // Bug: the pixels are not freed.
        Marshal.FreeHGlobal(pixels);
        return row[..(ThumbnailWidth * 4)];
    }
}
