// CPU use in known proportions, and generated code.
using System.Reflection.Emit;

namespace Target;

static class Cpu
{
    const int Unit = 200_000; // steps in a fraction of a millisecond
    static ulong sink;

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    public static void Burn(int steps)
    {
        var state = sink | 1;
        for (var i = 0; i < steps; i++) state = (state ^ (state >> 7)) * 6364136223846793005;
        sink = state;
    }

    // Keeps one thread busy, and returns the units of work that it did.
    [Command("spin")]
    static long Spin(double seconds = 1)
    {
        long units = 0;
        for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < seconds; units++) Burn(Unit);
        return units;
    }

    // Spends three quarters of the time under Heavy and one quarter under Light.
    [Command("split")]
    static void Split(double seconds = 1)
    {
        for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < seconds;)
        {
            Heavy();
            Light();
        }
    }

    [MethodImpl(Program.OwnFrame)]
    static void Heavy() => Burn(3 * Unit);

    [MethodImpl(Program.OwnFrame)]
    static void Light() => Burn(Unit);

    // Threads called "relay-0" and so on pass a baton round, with a little work each: many context switches.
    [Command("relay")]
    static void Relay(int threads = 2, double seconds = 1)
    {
        var batons = new SemaphoreSlim[threads];
        for (var i = 0; i < threads; i++) batons[i] = new SemaphoreSlim(i == 0 ? 1 : 0);
        var clock = Stopwatch.StartNew();
        Program.OnThreads("relay", threads, i =>
        {
            for (var last = false; !last;)
            {
                batons[i].Wait();
                Burn(Unit / 8);
                last = clock.Elapsed.TotalSeconds >= seconds;
                batons[(i + 1) % threads].Release();
            }
        });
    }

    // Spends its time in the C library.
    [Command("native")]
    static void Native(double seconds = 1)
    {
        var filled = new byte[200_000];
        for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < seconds;)
        {
            for (var i = 0; i < 20_000; i++) rand_r(ref seed);
            for (var i = 0; i < 10; i++) memset(filled, i, (IntPtr)filled.Length);
        }
    }

    static uint seed;

    [System.Runtime.InteropServices.DllImport("libc")]
    static extern IntPtr memset(byte[] bytes, int value, IntPtr count);

    [System.Runtime.InteropServices.DllImport("libc")]
    static extern int rand_r(ref uint seed);

    // Loads a native library.
    [Command("load")]
    static void Load(string path = "") => System.Runtime.InteropServices.NativeLibrary.Load(path);

    // Makes, calls and drops dynamic methods called "Generated0" and so on. Each writes its number as an event.
    [Command("dynamic")]
    static void Dynamic(long count = 1, long start = 0)
    {
        for (var number = start; number < start + count; number++)
        {
            var method = new DynamicMethod($"Generated{number}", null, null, typeof(Cpu).Module, skipVisibility: true);
            var code = method.GetILGenerator();
            code.Emit(OpCodes.Ldc_I8, number);
            code.Emit(OpCodes.Call, ((Action<long>)WriteNumber).Method);
            code.Emit(OpCodes.Call, ((Action)PreventTailCall).Method);
            code.Emit(OpCodes.Ret);
            ((Action)method.CreateDelegate(typeof(Action)))();
            if (number % 1000 == 999) GC.Collect();
        }
    }

    [MethodImpl(Program.OwnFrame)]
    static void WriteNumber(long number) => NumberSource.Log.Numbered(number);

    [MethodImpl(Program.OwnFrame)]
    static void PreventTailCall() { }

#if NET
    static readonly ActivitySource Activities = new("Test.Activities");

    // The root activities "checkout" and "browse" use the CPU 4:1, all of it in Shared: after an await, in a queued
    // work item, and in Parallel.For under a child activity called "step".
    [Command("activities")]
    static void SplitByActivity(double seconds = 1)
    {
        for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < seconds;)
        {
            Task.Run(() => Serve("checkout", 16 * Unit)).Wait();
            Task.Run(() => Serve("browse", 4 * Unit)).Wait();
        }
    }

    static async Task Serve(string name, int steps)
    {
        using var root = Activities.StartActivity(name);
        await Task.Yield();
        Shared(steps);

        var queued = new TaskCompletionSource();
        ThreadPool.QueueUserWorkItem(_ => { Shared(steps); queued.SetResult(); });
        await queued.Task;

        using var child = Activities.StartActivity("step");
        Parallel.For(0, 2, _ => Shared(steps / 2));
    }

    [MethodImpl(Program.OwnFrame)]
    static void Shared(int steps) => Burn(steps);
#endif
}
