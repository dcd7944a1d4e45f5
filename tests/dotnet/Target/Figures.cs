// Work whose true figures a report can easily get wrong.
namespace Target;

static class Figures
{
    static readonly object Door = new();
    static object latest;

    // Each exception is thrown once, and then passes two awaits and a `throw;`.
    [Command("throw-through")]
    static void ThrowThrough(int count = 1)
    {
        for (var i = 0; i < count; i++) Handle().Wait();
    }

    static async Task Handle()
    {
        try { await Relay(); }
        catch (FormatException) { }
    }

    static async Task Relay()
    {
        try { await Fetch(); }
        catch (FormatException) { throw; }
    }

    static async Task Fetch()
    {
        await Task.Yield();
        Reject();
    }

    [MethodImpl(Program.OwnFrame)]
    static void Reject() => throw new FormatException("rejected");

    // Each exception is put into a task, so that its only throw is that of the await.
    [Command("throw-stored")]
    static void ThrowStored(int count = 1)
    {
        for (var i = 0; i < count; i++)
        {
            try { Task.FromException(new EndOfStreamException()).GetAwaiter().GetResult(); }
            catch (EndOfStreamException) { }
        }
    }

    [Command("throw-deep")]
    static void ThrowDeep(int depth = 200)
    {
        try { Descend(depth); }
        catch (OverflowException) { }
    }

    [MethodImpl(Program.OwnFrame)]
    static void Descend(int levels)
    {
        if (levels == 0) throw new OverflowException();
        Descend(levels - 1);
    }

    // One work item waits a moment for a lock.
    [Command("brush-lock")]
    static void BrushLock()
    {
        Task waiter;
        lock (Door)
        {
            var before = Monitor.LockContentionCount;
            waiter = Task.Run(PassDoor);
            for (var i = 0; i < 50 && Monitor.LockContentionCount == before; i++) Thread.Sleep(10);
        }
        waiter.Wait();
    }

    [MethodImpl(Program.OwnFrame)]
    static void PassDoor()
    {
        lock (Door) { }
    }

    [Command("min-workers")]
    static void MinWorkers(int count = 100) => ThreadPool.SetMinThreads(count, count);

    // Each round allocates 25 KB in small arrays, and 75 KB in one.
    [Command("allocate-mixed")]
    static void AllocateMixed(int rounds = 1000)
    {
        for (var i = 0; i < rounds; i++)
        {
            Crumbs();
            Slab();
        }
    }

    [MethodImpl(Program.OwnFrame)]
    static void Crumbs()
    {
        for (var i = 0; i < 125; i++) latest = new int[44];
    }

    [MethodImpl(Program.OwnFrame)]
    static void Slab() => latest = new byte[75_000];
}
