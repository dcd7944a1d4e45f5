// A tiny program whose stacks are known. After a line of input, it computes until it is killed.
using System.Runtime.CompilerServices;

namespace Mill;

static class Program
{
    static void Main()
    {
        Console.WriteLine("ready");
        if (Console.ReadLine() == "deep")
            Console.WriteLine(Wheel.DriveDeep());
        else
            Console.WriteLine(Wheel.Drive());
    }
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

    // Its frame is larger than the part of the stack that a sample copies.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static ulong Grind(ulong state)
    {
        Span<ulong> grains = stackalloc ulong[256];
        foreach (ref ulong grain in grains) grain = state = (state * 6364136223846793005) | 1;
        return grains[^1];
    }
}
