// Events whose payloads differ from what their metadata says, and the runtime's rarer events.
using System.Reflection;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace Target;

enum Colour : byte { Red, Green, Blue }

enum Offset : short { Behind = -2 }

[EventSource(Name = "Test-Loose")]
sealed class LooseSource : EventSource
{
    public static readonly LooseSource Log = new();

    // The first value is also the number of bytes that follow it, as the length of a byte[] would be.
    [Event(1)] public void Undeclared() => WriteEvent(1, 8, 5, 6);
    [Event(2)] public void Surplus(int kept) => WriteEvent(2, kept, 21);
    [Event(3)] public void Lacking(int kept, int absent) => WriteEvent(3, kept);
    [Event(4)] public void Attachment(long id, byte[] content) => WriteEvent(4, id, content);
    [Event(5)] public void Enums(Colour colour, Offset offset, int after) => WriteEvent(5, colour, offset, after);
    [Event(6)] public void Terminated(int before, string text, int after) => WriteEvent(6, before, text, after);
    [Event(7)] public void Octets(byte[] content) => WriteEvent(7, content);
    [Event(8)] public void OneEnum(Colour colour, int after) => WriteEvent(8, colour, after);
}

static class Loose
{
    [Command("loose-enabled")]
    static string Enabled() => LooseSource.Log.IsEnabled() ? "true" : "false";

    [Command("loose")]
    static void WriteAll()
    {
        var log = LooseSource.Log;
        log.Undeclared();
        log.Write("Listed", new { length = 6, items = new short[] { 8, 9 } });
        log.Surplus(20);
        log.Lacking(30, 31);
        log.Attachment(40, new byte[] { 0xAA, 0xBB });
        log.Enums(Colour.Blue, Offset.Behind, 50);
        log.Terminated(60, "left\0right", 61);
        log.Octets(new byte[] { 0xCC, 0xDD });
        log.OneEnum(Colour.Green, 80);
    }

    [DllImport("libc", CharSet = CharSet.Ansi, SetLastError = true)]
    static extern int atoi(string text);

    // Makes the runtime build an interop stub, look for a missing assembly, load a type and collect its heap.
    [Command("rare-events")]
    static void RareEvents()
    {
        atoi("1");
        AssemblyLoadContext.Default.Resolving += (_, _) => null;
        AppDomain.CurrentDomain.AssemblyResolve += (_, _) => null;
        var beside = Assembly.LoadFrom(typeof(Loose).Assembly.Location);
        try { Assembly.Load("Absent.Library"); } catch (FileNotFoundException) { }
        var table = new ConditionalWeakTable<object, object> { { beside, new object() } };
        GC.Collect();
        GC.KeepAlive(table);
    }
}
