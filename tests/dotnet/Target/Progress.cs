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

    [Command("progress")]
    static long Units() => Interlocked.Read(ref units);
}
