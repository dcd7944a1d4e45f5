// A tiny program whose stacks are known. After a line of input, it throws once, writes one event, and computes
// until it is killed.
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;

namespace Mill;

static class Program
{
    static void Main()
    {
        Console.WriteLine("ready");
        string mode = Console.ReadLine();
        try { throw new InvalidOperationException(); } catch (InvalidOperationException) { }
        Events.Log.Started();
        if (mode == "deep")
            Console.WriteLine(Wheel.DriveDeep());
        else if (mode == "leaf")
            Console.WriteLine(Wheel.DriveLeaf());
        else
            Console.WriteLine(Wheel.Drive());
    }
}

[EventSource(Name = "Test-Spinner")]
sealed class Events : EventSource
{
    public static readonly Events Log = new();

    [Event(1)]
    public void Started() => WriteEvent(1);
}

// The loops are entered once, so precompiled code stays in use, and other code is replaced on the stack.
static class Wheel
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static ulong Drive() => Turn(1) ^ 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static ulong Turn(ulong state)
    {
        while (state != 0) state = (state * 6364136223846793005) | 1;
        return state;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static ulong DriveDeep() => TurnDeep(1) ^ 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static ulong TurnDeep(ulong state)
    {
        while (state != 0) state = Grind(state);
        return state;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static ulong DriveLeaf() => TurnLeaf(1) ^ 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static ulong TurnLeaf(ulong state)
    {
        while (state != 0) state = Step(state);
        return state;
    }

    // It sets no frame pointer.
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static ulong Step(ulong state) => (state * 6364136223846793005) | 1;

    // Its frame is larger than the part of the stack that a sample copies.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static ulong Grind(ulong state)
    {
        Span<ulong> grains = stackalloc ulong[256];
        foreach (ref ulong grain in grains) grain = state = (state * 6364136223846793005) | 1;
        return grains[^1];
    }
}
