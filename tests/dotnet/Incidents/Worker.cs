using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Text.RegularExpressions;

namespace Incidents;

// The style with threads of its own: each runs one job in a loop, and sleeps in between.
static class Worker
{
    sealed record Row(Row Next, long Value);

    static readonly List<byte[]> Journal = new();
    static readonly List<System.Timers.Timer> Watchdogs = new();
    static readonly Row[] Tables = new Row[8];
    static readonly object Inbox = new(), Outbox = new();
    static readonly Barrier BothHoldOne = new(2);
    static object kept;
    static double total;
    static int turn;

    public static void Start(string incident)
    {
        Loop(20, Heartbeat, always: true);
        switch (incident)
        {
            case "cpu": Loop(60, Compress); Loop(60, Compress); break;
            case "spin": Loop(10, AwaitFlag); break;
            case "regex": Loop(10, ScanLine); break;
            case "heap": Loop(25, Append); break;
            case "native": Loop(100, Decode); break;
            case "timers": Loop(40, Watch); break;
            case "assemblies": Loop(150, LoadPlugin); break;
            case "threads": Loop(100, Connect); break;
            case "forced-gc": Loop(250, Compact); break;
            case "allocation": Loop(20, Tokenize); break;
            case "large-objects": Loop(40, Snapshot); break;
            case "pauses": Loop(400, Rebuild); break;
            case "deadlock": Loop(10, Receive); Loop(10, Send); break;
            case "convoy": for (int count = 0; count < 4; count++) Loop(150, Publish); break;
            case "starvation": Loop(100, () => ThreadPool.QueueUserWorkItem(_ => Fetch())); break;
            case "exceptions": Loop(5, TryRead); break;
            case "crash": Loop(10, Commit); break;
            case var _ when Crashes.Job(incident) is { } crash: Loop(10, crash); break;
            case var _ when Limits.Job(incident) is ( > 0 and var pauseMs, var job): Loop(pauseMs, job); break;
            case "idle": break;
            case "steady-cpu": Loop(30, Compress, always: true); break;
            case "warm-cache": Loop(25, () => { if (Journal.Count < 400) Append(); }); break;
            case "short-threads": Loop(100, () => new Thread(Heartbeat).Start()); break;
            case "more-traffic": for (int count = 0; count < 4; count++) Loop(2, Heartbeat); break;
            default: throw new ArgumentException("no such incident: " + incident);
        }
    }

    static void Loop(int pauseMs, Action job, bool always = false) => new Thread(() =>
    {
        for (; ; Thread.Sleep(pauseMs))
            if (always || Program.Troubled) job();
    }) { IsBackground = true }.Start();

    static void Heartbeat() => kept = DateTime.UtcNow.ToString("O").PadRight(2000);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Checksum(int ms)
    {
        for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < ms;)
            for (int step = 1; step < 5000; step++) total += Math.Sqrt(step);
    }

    static void Compress() => Checksum(30);

    static void AwaitFlag()
    {
        while (Program.Troubled) turn++;
    }

    static void ScanLine() => kept = Regex.Match(new string('1', 60) + "x", @"^(\d+)*$");

    static void Append()
    {
        var entry = new byte[200_000];
        Array.Fill(entry, (byte)1);
        Journal.Add(entry);
    }

    static void Decode()
    {
        var frame = new byte[50_000];
        for (int part = 0; part < 20; part++) Marshal.Copy(frame, 0, Marshal.AllocHGlobal(frame.Length), frame.Length);
    }

    static void Watch() => Watchdogs.Add(new System.Timers.Timer(600_000) { Enabled = true });

    static void LoadPlugin() => new AssemblyLoadContext("plugin").LoadFromAssemblyPath(typeof(Worker).Assembly.Location);

    static void Connect()
    {
        for (int part = 0; part < 20; part++) kept = new byte[50_000];
        new Thread(() => Thread.Sleep(Timeout.Infinite)) { IsBackground = true }.Start();
    }

    static void Compact()
    {
        Tables[0] ??= Chain(100_000);
        GC.Collect();
    }

    static void Tokenize()
    {
        for (int token = 0; token < 20_000; token++) kept = new char[200];
    }

    static void Snapshot() => kept = new byte[2_000_000];

    static void Rebuild() => Tables[turn++ % Tables.Length] = Chain(2_000_000);

    static Row Chain(int length)
    {
        Row first = null;
        for (int row = 0; row < length; row++) first = new Row(first, row);
        return first;
    }

    static void Receive()
    {
        lock (Inbox)
        {
            BothHoldOne.SignalAndWait();
            lock (Outbox) turn++;
        }
    }

    static void Send()
    {
        lock (Outbox)
        {
            BothHoldOne.SignalAndWait();
            lock (Inbox) turn--;
        }
    }

    static void Publish()
    {
        lock (Outbox) Checksum(100);
    }

    static void Fetch() => Task.Delay(20_000).Wait();

    static void TryRead()
    {
        try { Read(); }
        catch (IOException) { turn++; }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Read() => throw new IOException("the share is offline");

    static void Commit() => throw new InvalidOperationException("the transaction has ended");
}
