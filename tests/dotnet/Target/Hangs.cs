// Threads that stay blocked for ever. Each command answers once its threads are blocked.
namespace Target;

static class Hangs
{
    // Threads "north" and "south" deadlock.
    [Command("deadlock")]
    static void Deadlock()
    {
        object first = new(), second = new();
        var meeting = new Meeting(2);
        meeting.AwaitBlocked(
            Program.StartThread("north", () => GoNorth(first, second, meeting)),
            Program.StartThread("south", () => GoSouth(second, first, meeting)));
    }

    [MethodImpl(Program.OwnFrame)]
    static void GoNorth(object held, object wanted, Meeting meeting)
    {
        lock (held) { meeting.Attend(); lock (wanted) { } }
    }

    [MethodImpl(Program.OwnFrame)]
    static void GoSouth(object held, object wanted, Meeting meeting)
    {
        lock (held) { meeting.Attend(); lock (wanted) { } }
    }

    // Threads "ring-0" and so on deadlock at one place, each wanting the next one's lock.
    [Command("deadlock-ring")]
    static void Ring(int count = 3)
    {
        var locks = Enumerable.Range(0, count).Select(_ => new object()).ToArray();
        var meeting = new Meeting(count);
        meeting.AwaitBlocked(Enumerable.Range(0, count)
            .Select(i => Program.StartThread($"ring-{i}", () => PassOn(locks[i], locks[(i + 1) % count], meeting)))
            .ToArray());
    }

    [MethodImpl(Program.OwnFrame)]
    static void PassOn(object held, object wanted, Meeting meeting)
    {
        lock (held) { meeting.Attend(); lock (wanted) { } }
    }

    // Thread "keeper" sleeps with a lock, for which "reader" and "writer" wait at different places.
    [Command("slow-lock")]
    static void SlowLock()
    {
        object gate = new();
        var meeting = new Meeting(3);
        meeting.AwaitBlocked(
            Program.StartThread("keeper", () => Keep(gate, meeting)),
            Program.StartThread("reader", () => Read(gate, meeting)),
            Program.StartThread("writer", () => Write(gate, meeting)));
    }

    [MethodImpl(Program.OwnFrame)]
    static void Keep(object gate, Meeting meeting)
    {
        lock (gate) { meeting.Attend(); Thread.Sleep(Timeout.Infinite); }
    }

    [MethodImpl(Program.OwnFrame)]
    static void Read(object gate, Meeting meeting)
    {
        meeting.Attend();
        lock (gate) { }
    }

    [MethodImpl(Program.OwnFrame)]
    static void Write(object gate, Meeting meeting)
    {
        meeting.Attend();
        lock (gate) { }
    }

    // A barrier that takes no lock and never blocks, so that a blocked thread has passed it.
    sealed class Meeting(int threads)
    {
        int arrived;

        public void Attend()
        {
            Interlocked.Increment(ref arrived);
            while (Volatile.Read(ref arrived) < threads) Thread.Yield();
        }

        public void AwaitBlocked(params Thread[] all)
        {
            while (Volatile.Read(ref arrived) < threads ||
                   !all.All(thread => thread.ThreadState.HasFlag(System.Threading.ThreadState.WaitSleepJoin)))
                Thread.Sleep(10);
        }
    }
}
