// Work that never ends, whose progress a benchmark reads from outside.
namespace Target;

static class Progress
{
    static long units;

    // Starts one busy thread.
    [Command("work")]
    static void Work() => Program.StartThread("worker", () =>
    {
        while (true)
        {
            Cpu.Burn(20_000);
            Interlocked.Increment(ref units);
        }
    });

    static volatile string storm;
    static readonly object Gate = new();
    static object kept;

    // Four threads do units of work. Each unit also has a part of this storm: exceptions, locks, allocations or none.
    [Command("grind")]
    static void Grind(string kind = "none")
    {
        var isRunning = storm != null;
        storm = kind;
        for (var i = 0; !isRunning && i < 4; i++)
            Program.StartThread("grinder", () =>
            {
                for (;; Interlocked.Increment(ref units)) GrindOnce();
            });
    }

    [MethodImpl(Program.OwnFrame)]
    static void GrindOnce()
    {
        Cpu.Burn(20_000);
        if (storm == "allocations")
            for (var i = 0; i < 100; i++) kept = new byte[200];
        if (storm == "locks")
            lock (Gate) Thread.Sleep(TimeSpan.Zero);
        if (storm != "exceptions") return;
        try { throw new FormatException("planted"); }
        catch (FormatException error) { kept = error; }
    }

    [Command("progress")]
    static long Units() => Interlocked.Read(ref units);
}
