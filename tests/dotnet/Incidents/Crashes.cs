using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Incidents;

// Each ends the process at once, in both styles. The last two end it in good order, just after a throw.
static class Crashes
{
    [DllImport("libc")] static extern void abort();
    [DllImport("libc")] static extern nint strlen(nint text);
    [DllImport("libc")] static extern int kill(int pid, int signal);

    static long total;

    public static Func<Task> Handler(string incident) => incident switch
    {
        "unhandled" => () => { Notify(); return Task.CompletedTask; },
        "fail-fast" => AuditAsync,
        "stack-overflow" => FlattenAsync,
        "segfault" => MeasureAsync,
        "abort" => EncodeAsync,
        "throw-then-exit" => async () => { await Task.Yield(); ThrowThen(Exit); },
        "throw-then-sigterm" => async () => { await Task.Yield(); ThrowThen(Terminate); },
        _ => null,
    };

    public static Action Job(string incident) => incident switch
    {
        "unhandled" => Import,
        "fail-fast" => Verify,
        "stack-overflow" => () => total = Descend(0),
        "segfault" => Measure,
        "abort" => Encode,
        "throw-then-exit" => () => ThrowThen(Exit),
        "throw-then-sigterm" => () => ThrowThen(Terminate),
        _ => null,
    };

    // The exception of an async void method is thrown again on the thread pool, where nothing catches it.
    static async void Notify() => await DeliverAsync();

    static async Task DeliverAsync()
    {
        await Task.Yield();
        total += new Dictionary<string, int>()["recipient"];
    }

    static async Task AuditAsync()
    {
        await Task.Yield();
        Environment.FailFast("the ledger is corrupt");
    }

    static async Task FlattenAsync()
    {
        await Task.Yield();
        total = Visit(0);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Visit(int depth) => VisitChildren(depth) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int VisitChildren(int depth) => Visit(depth + 1) + 1;

    static async Task MeasureAsync()
    {
        await Task.Yield();
        total = strlen(1 << 20);
    }

    static async Task EncodeAsync()
    {
        await Task.Yield();
        abort();
    }

    static void Import() => total = int.Parse("twelve");

    static void Verify() => Environment.FailFast("the index is corrupt", new InvalidDataException("bad checksum"));

    static int Descend(int depth) => Descend(depth + 1) + 1;

    static void Measure() => total = strlen(1 << 20);

    static void Encode() => abort();

    // The pause lets the exception's event reach the trace.
    static void ThrowThen(Action end)
    {
        try { throw new OperationCanceledException("the host is stopping"); }
        catch (OperationCanceledException) { Thread.Sleep(400); }
        end();
        Thread.Sleep(Timeout.Infinite);
    }

    static void Exit() => Environment.Exit(0);

    static void Terminate() => kill(Environment.ProcessId, 15);
}
