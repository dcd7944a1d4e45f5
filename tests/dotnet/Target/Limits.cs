// Using up what the app may have: threads, descriptors and heap.
namespace Target;

static class Limits
{
    static readonly Stack<Action> Releases = new();
    static readonly byte[][] Hoard = new byte[200_000][];

    // Takes all the "threads" or "files" that it can get, less `spare`. Returns how many it holds.
    [Command("use-up")]
    static int UseUp(string what = "threads", int spare = 0)
    {
        try
        {
            while (Releases.Count < 5000) Releases.Push(what == "files" ? File.OpenRead("/dev/null").Dispose : Park());
        }
        catch (Exception) { }
        for (var i = 0; i < spare; i++) Releases.Pop()();
        return Releases.Count;
    }

    static Action Park()
    {
        var leave = new SemaphoreSlim(0);
        var thread = Program.StartThread("parked", leave.Wait);
        return () => { leave.Release(); thread.Join(); };
    }

    [Command("give-back")]
    static void GiveBack()
    {
        while (Releases.Count > 0) Releases.Pop()();
        Array.Clear(Hoard, 0, Hoard.Length);
        GC.Collect();
    }

    [Command("hoard")]
    static void HoardHeap(int megabytes = 10)
    {
        for (var i = 0; i < megabytes * 256; i++) Hoard[i] = new byte[4096];
        GC.Collect();
    }

    // Fills the heap to its limit, keeps it so for a while without allocating, and frees it.
    [Command("fill-heap")]
    static void FillHeap(int milliseconds = 1000)
    {
        try
        {
            for (var i = 0; i < Hoard.Length; i++) Hoard[i] = new byte[1024];
        }
        catch (OutOfMemoryException) { }
        Thread.Sleep(milliseconds);
        Array.Clear(Hoard, 0, Hoard.Length);
    }

    // Starts `count` threads, a few at a time, that each write their number and end. Returns the next number.
    [Command("churn")]
    static long Churn(int count = 1000, long start = 0)
    {
        for (var next = start; next < start + count; next += 10)
        {
            var first = next;
            Program.OnThreads("brief", 10, index => NumberSource.Log.Numbered(first + index));
            if (next % 1000 == 0) GC.Collect();
        }
        return start + count;
    }

    // As `churn`, but each thread throws and catches an exception.
    [Command("churn-throw")]
    static void ChurnThrowing(int count = 1000)
    {
        for (var next = 0; next < count; next += 10)
        {
            Program.OnThreads("brief", 10, _ =>
            {
                try { throw new InvalidOperationException("planted"); }
                catch (InvalidOperationException) { }
            });
            if (next % 1000 == 0) GC.Collect();
        }
    }
}
