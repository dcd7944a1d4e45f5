// Storms that go on until `calm`, and count themselves.
namespace Target;

static class Storms
{
    static volatile bool raging;

    [Command("calm")]
    static void Calm() => raging = false;

    // Gives the number of exceptions. It sleeps between bursts, so that its pace depends little on the CPU.
    [Command("exception-storm")]
    static long ExceptionStorm()
    {
        long count = 0;
        for (raging = true; raging; Thread.Sleep(1))
            for (var i = 0; i < 10; i++, count++)
            {
                try { Reject(); }
                catch (FormatException) { }
            }
        return count;
    }

    [MethodImpl(Program.OwnFrame)]
    static void Reject() => throw new FormatException("planted");

    // Gives the runtime's own count of the waits.
    [Command("lock-storm")]
    static long LockStorm(int locks = 8)
    {
        var before = Monitor.LockContentionCount;
        var gates = new object[locks];
        for (var i = 0; i < locks; i++) gates[i] = new object();
        raging = true;
        Program.OnThreads("stormy", 3 * locks, thread =>
        {
            for (; raging; Thread.Sleep(1)) PassGate(gates[thread % locks]);
        });
        return Monitor.LockContentionCount - before;
    }

    [MethodImpl(Program.OwnFrame)]
    static void PassGate(object gate)
    {
        lock (gate) Thread.Sleep(1);
    }
}
