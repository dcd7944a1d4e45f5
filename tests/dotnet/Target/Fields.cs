// Events with every field type, awkward values and secrets.
namespace Target;

[EventSource(Name = "Test-Fields")]
sealed class FieldSource : EventSource
{
    public static readonly FieldSource Log = new();

    [Event(1)]
    public void Integers(sbyte i8, byte u8, short i16, ushort u16, int i32, uint u32, long i64, ulong u64) =>
        WriteEvent(1, i8, u8, i16, u16, i32, u32, i64, u64);

    [Event(2)]
    public void Reals(float f32, double f64) => WriteEvent(2, f32, f64);

    [Event(3)]
    public void Text(string text) => WriteEvent(3, text);

    [Event(4)]
    public void Others(bool flag, char letter, Guid guid, DateTime date) => WriteEvent(4, flag, letter, guid, date);

    // The runtime sends no field list for this one.
    [Event(5)]
    public void Blob(byte[] bytes) => WriteEvent(5, bytes);

    [Event(6)]
    public void Empty() => WriteEvent(6);

    [Event(7)]
    public void Login(string User, string Password, string ConnectionString) => WriteEvent(7, User, Password, ConnectionString);
}

[EventSource(Name = "Test-SelfDescribing")]
sealed class SelfDescribingSource() : EventSource(EventSourceSettings.EtwSelfDescribingEventFormat)
{
    public static readonly SelfDescribingSource Log = new();

    [Event(1)]
    public void Flags(bool first, bool second, int after) => WriteEvent(1, first, second, after);

    [Event(2)]
    public void Arrays(int[] numbers, string after) => WriteEvent(2, numbers, after);
}

[EventData]
sealed class Point
{
    public int X { get; set; }
    public int Y { get; set; }
}

static class Fields
{
    static readonly DiagnosticListener Listener = new("Test.Listener");

    // A source must exist before a session can enable it on .NET Core 3.1.
    [Command("fields-enabled")]
    static string Enabled() => FieldSource.Log.IsEnabled() | SelfDescribingSource.Log.IsEnabled() ? "true" : "false";

    [Command("fields")]
    static void WriteAll()
    {
        var log = FieldSource.Log;
        log.Integers(sbyte.MinValue, 0, short.MinValue, 0, int.MinValue, 0, long.MinValue, 0);
        log.Integers(sbyte.MaxValue, byte.MaxValue, short.MaxValue, ushort.MaxValue, int.MaxValue, uint.MaxValue,
            long.MaxValue, ulong.MaxValue);
        log.Reals(1.5f, -0.1);
        log.Reals(float.NaN, double.NaN);
        log.Reals(float.PositiveInfinity, double.NegativeInfinity);
        log.Text("");
        log.Text("caf\u00e9 \u4e16\u754c \U0001F600");
        log.Text("quote\" slash\\ line\n tab\t escape\u001b[31m </script>");
        log.Text("lone \ud800 and \udc00");
        log.Others(true, '\u00e9', new Guid("01020304-0506-0708-090a-0b0c0d0e0f10"),
            new DateTime(2020, 2, 29, 12, 30, 45, DateTimeKind.Utc));
        log.Blob(new byte[] { 0, 1, 254, 255 });
        log.Empty();

        var described = SelfDescribingSource.Log;
        described.Flags(true, false, 7);
        described.Arrays(new[] { 1, -2, 3 }, "end");
        described.Write("Nested", new { Name = "box", Corner = new Point { X = 1, Y = 2 }, Open = true });
        described.Write("Points", new { All = new[] { new Point { X = 1, Y = 2 }, new Point { X = 3, Y = 4 } } });
    }

    // Puts `secret` in a plain field, a nested field and a DiagnosticSource pair, each beside the user "alice".
    [Command("secrets")]
    static void Secrets(string secret = "hunter2")
    {
        FieldSource.Log.Login("alice", secret, $"Server=db;Password={secret}");
        SelfDescribingSource.Log.Write("Account", new { User = "alice", Inner = new { Password = secret } });
        Listener.Write("Connect", new { User = "alice", Password = secret });
    }

    // Heard with the DiagnosticSource spec "Test.Listener/NAME".
    [Command("diagnostic")]
    static void Diagnostic(string name = "Order", int count = 1)
    {
        for (var i = 0; i < count; i++) Listener.Write(name, new { Number = i, Text = "a;b=c" });
    }
}
