// Allocations and garbage collections.
namespace Target;

static class Memory
{
    sealed class Node
    {
        public Node Left, Right;
    }

    static readonly List<Node> Live = new();
    static object latest;

    // Returns the longest collection in milliseconds.
    [Command("gc")]
    static double Collect(int count = 1, int generation = 2, int pause = 0)
    {
        double longest = 0;
        for (var i = 0; i < count; i++)
        {
            var clock = Stopwatch.StartNew();
            GC.Collect(generation, GCCollectionMode.Forced, blocking: true, compacting: true);
            longest = Math.Max(longest, clock.Elapsed.TotalMilliseconds);
            Thread.Sleep(pause);
        }
        return longest;
    }

    // Keeps 32,768 small objects alive per megabyte, which makes every full `gc` slow.
    [Command("retain")]
    static void Retain(int megabytes = 100)
    {
        for (var i = 0; i < megabytes; i++) Live.Add(Tree(15));
    }

    [Command("release")]
    static void Release() => Live.Clear();

    static Node Tree(int height) => height == 0 ? null : new Node { Left = Tree(height - 1), Right = Tree(height - 1) };

    [Command("allocate")]
    [MethodImpl(Program.OwnFrame)]
    static void Allocate(int megabytes = 10, int size = 1000)
    {
        for (long done = 0; done < (long)megabytes << 20; done += size) latest = new byte[size];
    }

#if NET
    // Native code called without a GC transition cannot be suspended until it returns.
    [System.Runtime.InteropServices.DllImport("libc", EntryPoint = "usleep")]
    [System.Runtime.InteropServices.SuppressGCTransition]
    static extern int SleepUnsuspendable(uint microseconds);

    // Collects while another thread keeps the runtime from suspending it for about `ms`.
    [Command("slow-suspend")]
    static double SlowSuspend(int ms = 200)
    {
        using var entered = new ManualResetEventSlim();
        var holder = Program.StartThread("unsuspendable", () =>
        {
            // The runtime's suspension signal would cut the sleep short.
            var everySignal = new byte[128];
            Array.Fill(everySignal, (byte)0xFF);
            BlockSignals(0, everySignal, IntPtr.Zero);
            SleepUnsuspendable(0);
            entered.Set();
            SleepUnsuspendable((uint)(ms + 20) * 1000);
        });
        entered.Wait();
        Thread.Sleep(20);
        var took = Collect(generation: 0);
        holder.Join();
        return took;
    }

    [System.Runtime.InteropServices.DllImport("libc", EntryPoint = "pthread_sigmask")]
    static extern int BlockSignals(int how, byte[] set, IntPtr previous);
#endif
}
