// Numbered events, so that a test can tell exactly which ones arrived.
namespace Target;

[EventSource(Name = "Test-Numbers")]
sealed class NumberSource : EventSource
{
    public static readonly NumberSource Log = new();

    public static class Keywords
    {
        public const EventKeywords Main = (EventKeywords)1;
        public const EventKeywords Extra = (EventKeywords)2;
    }

    [Event(1, Level = EventLevel.Informational, Keywords = Keywords.Main)]
    public void Numbered(long number) => WriteEvent(1, number);

    [Event(2, Level = EventLevel.Informational, Keywords = Keywords.Extra)]
    public void Extra(long number) => WriteEvent(2, number);

    [Event(3, Level = EventLevel.Verbose, Keywords = Keywords.Main)]
    public void Chatty(long number) => WriteEvent(3, number);

    [Event(4, Level = EventLevel.Informational, Keywords = Keywords.Main)]
    public void Padded(long number, string padding) => WriteEvent(4, number, padding);
}

static class Numbers
{
    static volatile bool stopping;

    public static void CompileEarly()
    {
        Early(0, _ => { });
        NumberSource.Log.IsEnabled();
    }

    // Writes the numbers from `start` on, each once, and returns the next unused one. `rate` is events a second
    // (0: flat out). `via=early` passes through a method compiled before "ready", `via=late` through one compiled
    // at first use. `id` picks the event; `pad` writes Padded with that many characters. `stop` ends it early.
    [Command("emit")]
    static long Emit(long count = 1, long start = 0, int threads = 1, double rate = 0, int depth = 0,
        string via = "early", int id = 1, int pad = 0)
    {
        var padding = new string('x', pad);
        Action<long> write = pad > 0 ? number => NumberSource.Log.Padded(number, padding)
            : id == 2 ? NumberSource.Log.Extra : id == 3 ? NumberSource.Log.Chatty : NumberSource.Log.Numbered;
        var clock = Stopwatch.StartNew();
        long taken = 0, written = 0;
        void Work(int thread)
        {
            for (long index; !stopping && (index = Interlocked.Increment(ref taken) - 1) < count;)
            {
                while (rate > 0 && clock.Elapsed.TotalSeconds < index / rate) Thread.Sleep(1);
                Descend(depth, via == "late", start + index, write);
                Interlocked.Increment(ref written);
            }
        }
        if (threads == 1) Work(0);
        else Program.OnThreads("emitter", threads, Work);
        stopping = false;
        return start + written;
    }

    // Ends a `background emit` or `background flood`.
    [Command("stop")]
    static void Stop() => stopping = true;

    // Writes as fast as one thread can, `depth` frames down, and returns the next unused number.
    [Command("flood")]
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Flood(double seconds = 1, long start = 0, int depth = 0)
    {
        if (depth > 0) return Keep(Flood(seconds, start, depth - 1));
        for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < seconds && !stopping;)
            for (var i = 0; i < 1000; i++) NumberSource.Log.Numbered(start++);
        stopping = false;
        return start;
    }

    [Command("enabled")]
    static string Enabled() => NumberSource.Log.IsEnabled() ? "true" : "false";

    [MethodImpl(Program.OwnFrame)]
    static long Keep(long value) => value;

    [MethodImpl(Program.OwnFrame)]
    static void Descend(int depth, bool late, long number, Action<long> write)
    {
        if (depth > 0) Descend(depth - 1, late, number, write);
        else if (late) Late(number, write);
        else Early(number, write);
    }

    [MethodImpl(Program.OwnFrame)]
    static void Early(long number, Action<long> write) => write(number);

    [MethodImpl(Program.OwnFrame)]
    static void Late(long number, Action<long> write) => write(number);
}
