using System.Collections.Concurrent;
using System.Diagnostics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.InteropServices;
using System.Text.RegularExpressions;

namespace Incidents;

// The async style: requests arrive at a steady rate, and each is handled on the thread pool.
static class Service
{
    static readonly ConcurrentDictionary<int, string[]> Sessions = new();
    static readonly ConcurrentBag<Timer> Reminders = new();
    static readonly Regex Address = new(@"^(\w+\.?)+@example$", RegexOptions.Compiled);
    static readonly object Stock = new(), Ledger = new();
    static readonly object[] Recent = new object[100];
    static object kept;
    static long sum;

    public static void Start(string incident)
    {
        (int everyMs, Func<int, Task> handle) = incident switch
        {
            "cpu" => Every(100, QuoteAsync),
            "spin" => Once(PollAsync),
            "regex" => Once(ValidateAsync),
            "heap" => Every(20, RememberAsync),
            "native" => Every(50, ResizeImageAsync),
            "timers" => Every(50, RemindAsync),
            "assemblies" => Every(200, CompileRuleAsync),
            "threads" => Every(100, SubscribeAsync),
            "forced-gc" => Every(100, TidyAsync),
            "allocation" => Every(50, RenderAsync),
            "large-objects" => Every(50, DownloadAsync),
            "pauses" => Every(50, IndexAsync),
            "deadlock" => Every(500, request => request % 2 == 0 ? ReserveAsync() : RefundAsync()),
            "convoy" => Every(250, request => Task.WhenAll(Enumerable.Range(0, 4).Select(_ => RepriceAsync()))),
            "starvation" => Every(100, LookUpAsync),
            "exceptions" => Every(10, ParseAsync),
            "crash" => Once(SettleAsync),
            _ when Crashes.Handler(incident) is { } crash => Once(crash),
            _ when Limits.Handler(incident) is ( > 0, _) limited => limited,
            "idle" => Every(1000, _ => Task.CompletedTask),
            "steady-cpu" => Every(100, QuoteAsync),
            "warm-cache" => Every(20, request => RememberAsync(request % 500)),
            "short-threads" => Every(100, _ => Task.Factory.StartNew(() => kept = new byte[80_000], TaskCreationOptions.LongRunning)),
            "more-traffic" => Every(10, _ => Task.WhenAll(Enumerable.Range(0, 300).Select(ServeAsync))),
            _ => throw new ArgumentException("no such incident: " + incident),
        };
        _ = ArriveAsync(20, ServeAsync, always: true);
        _ = ArriveAsync(everyMs, handle, always: incident == "steady-cpu");
    }

    static (int, Func<int, Task>) Every(int ms, Func<int, Task> handle) => (ms, handle);

    static (int, Func<int, Task>) Once(Func<Task> handle) => (100, request => request == 0 ? handle() : Task.CompletedTask);

    static async Task ArriveAsync(int everyMs, Func<int, Task> handle, bool always)
    {
        using var ticks = new PeriodicTimer(TimeSpan.FromMilliseconds(everyMs));
        for (int count = 0; await ticks.WaitForNextTickAsync();)
        {
            if (!always && !Program.Troubled) continue;
            int request = count++;
            _ = Task.Run(() => handle(request));
        }
    }

    static async Task ServeAsync(int request)
    {
        await Task.Yield();
        kept = string.Join(',', Enumerable.Range(request, 200));
    }

    static async Task QuoteAsync(int request)
    {
        await Task.Yield();
        for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < 60;)
            for (int step = 0; step < 10_000; step++) sum += step % 7;
    }

    static async Task PollAsync()
    {
        await Task.Yield();
        while (Program.Troubled) sum++;
    }

    static async Task ValidateAsync()
    {
        await Task.Yield();
        kept = Address.IsMatch(new string('a', 60) + "!");
    }

    static async Task RememberAsync(int request)
    {
        await Task.Yield();
        var lines = new string[1000];
        for (int line = 0; line < lines.Length; line++) lines[line] = new string('x', 100);
        Sessions[request] = lines;
    }

    static async Task ResizeImageAsync(int request)
    {
        await Task.Yield();
        const int size = 400_000;
        IntPtr pixels = Marshal.AllocHGlobal(size);
        for (int at = 0; at < size; at += 1024) Marshal.WriteByte(pixels, at, 1);
    }

    static async Task RemindAsync(int request)
    {
        await Task.Yield();
        Reminders.Add(new Timer(_ => sum++, null, 600_000, 600_000));
    }

    static async Task CompileRuleAsync(int request)
    {
        await Task.Yield();
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Rule" + request), AssemblyBuilderAccess.Run);
        kept = assembly.DefineDynamicModule("Rule").DefineType("Rule").CreateType();
    }

    static async Task SubscribeAsync(int request)
    {
        await Task.Yield();
        for (int part = 0; part < 20; part++) kept = new byte[50_000];
        _ = Task.Factory.StartNew(() => Thread.Sleep(Timeout.Infinite), TaskCreationOptions.LongRunning);
    }

    static async Task TidyAsync(int request)
    {
        await RememberAsync(request % 50);
        GC.Collect();
    }

    static async Task RenderAsync(int request)
    {
        await Task.Yield();
        string page = "";
        for (int row = 0; row < 700; row++) page += "<tr><td>a row of a table</td><td>" + row + "</td></tr>";
        kept = page;
    }

    static async Task DownloadAsync(int request)
    {
        await Task.Yield();
        var body = new MemoryStream();
        var chunk = new byte[16_000];
        for (int part = 0; part < 100; part++) body.Write(chunk);
        kept = body.ToArray();
    }

    // Each list outlives a few collections, and a long chain cannot be marked quickly.
    static async Task IndexAsync(int request)
    {
        await Task.Yield();
        var index = new LinkedList<object>();
        for (int entry = 0; entry < 25_000; entry++) index.AddLast(new object());
        Recent[request % 100] = index;
    }

    static async Task ReserveAsync()
    {
        await Task.Yield();
        lock (Stock)
        {
            while (!Held(Ledger)) Thread.Sleep(10);
            lock (Ledger) sum++;
        }
    }

    static async Task RefundAsync()
    {
        await Task.Yield();
        lock (Ledger)
        lock (Stock)
            sum--;
    }

    static bool Held(object gate)
    {
        if (!Monitor.TryEnter(gate)) return true;
        Monitor.Exit(gate);
        return false;
    }

    static async Task RepriceAsync()
    {
        await Task.Yield();
        lock (Stock) Thread.Sleep(55);
    }

    static async Task LookUpAsync(int request)
    {
        await Task.Yield();
        Task.Delay(20_000).Wait();
    }

    static async Task ParseAsync(int request)
    {
        await Task.Yield();
        try { sum += int.Parse("twelve"); }
        catch (FormatException) { sum--; }
    }

    static async Task SettleAsync()
    {
        await Task.Yield();
        try { throw new InvalidDataException("the books do not balance"); }
        catch (Exception error) { Environment.FailFast(error.Message); }
    }
}
