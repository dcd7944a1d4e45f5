// Threads, locks, the thread pool and exceptions.
namespace Target;

static class Threads
{
    static readonly object Gate = new();

    // Threads called "NAME-0" and so on, which sleep for ever.
    [Command("sleepers")]
    static void Sleepers(int count = 1, string name = "sleeper")
    {
        for (var i = 0; i < count; i++) Program.StartThread($"{name}-{i}", SleepForEver);
    }

    [MethodImpl(Program.OwnFrame)]
    static void SleepForEver() => Thread.Sleep(Timeout.Infinite);

    // Puts every pool thread to sleep for ever. Unlike a wait for a task, the pool is not told of it.
    [Command("clog")]
    static void Clog(int items = 200)
    {
        for (var i = 0; i < items; i++) Task.Run(() => SleepForEver());
    }

    [Command("sleep")]
    static void Sleep(int ms = 100) => Thread.Sleep(ms);

    // Each thread takes one lock `rounds` times and holds it for `hold` milliseconds.
    [Command("convoy")]
    static void Convoy(int threads = 4, int rounds = 5, int hold = 50) =>
        Program.OnThreads("convoy", threads, _ =>
        {
            for (var i = 0; i < rounds; i++)
            {
                HoldLock(hold);
                Thread.Sleep(1); // lets a waiter in
            }
        });

    [MethodImpl(Program.OwnFrame)]
    static void HoldLock(int ms)
    {
        lock (Gate) Thread.Sleep(ms);
    }

    // Blocks every pool thread on a task for `seconds`, with more work queued behind them.
    [Command("starve")]
    static void Starve(double seconds = 3, int items = 200)
    {
        var release = new TaskCompletionSource<bool>();
        var work = new Task[items];
        for (var i = 0; i < items; i++) work[i] = Task.Run(() => BlockOn(release.Task));
        Thread.Sleep(TimeSpan.FromSeconds(seconds));
        release.SetResult(true);
        Task.WaitAll(work);
    }

    [MethodImpl(Program.OwnFrame)]
    static void BlockOn(Task task) => task.Wait();

    // Throws and catches. `type` is the full name of an exception in the core library.
    [Command("throw")]
    static void Throw(int count = 1, string type = "System.InvalidOperationException", string message = "planted")
    {
        var kind = Type.GetType(type, throwOnError: true);
        for (var i = 0; i < count; i++)
        {
            try { Fail((Exception)Activator.CreateInstance(kind, message)); }
            catch (Exception e) when (e.GetType() == kind) { }
        }
    }

    [MethodImpl(Program.OwnFrame)]
    static void Fail(Exception exception) => throw exception;
}
