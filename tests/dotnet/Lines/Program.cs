// Each case throws a type of its own. The tests find the lines by the comments, which end in the type's name.
// It runs the cases until they have been optimised if its argument is "warm", and then for each line of its input.
using System.Runtime.CompilerServices;

namespace Lines;

sealed class Plain : Exception;
sealed class Second : Exception;
sealed class Awaited : Exception;
sealed class InLambda : Exception;
sealed class Inlined : Exception;
sealed class Joined : Exception;
sealed class Moved : Exception;
sealed class Twin : Exception;
sealed class LaterTwin : Exception;

static class Program
{
    const MethodImplOptions OwnFrame = MethodImplOptions.NoInlining;
    static readonly object Gate = new();
    static int total;

    [MethodImpl(OwnFrame)]
    static int Note(int number) => total += number;

    [MethodImpl(OwnFrame)]
    static void TwoWays(int way)
    {
        Note(1);
        if (way == 1)
            throw new Plain(); // throws Plain
        Note(2);
        if (way == 2)
            throw new Second(); // throws Second
        Note(3);
    }

    static async Task LaterAsync(int way)
    {
        Note(1);
        await Task.Yield();
        Note(2);
        if (way == 1)
            throw new Awaited(); // throws Awaited
        await Task.Yield();
    }

    [MethodImpl(OwnFrame)]
    static Action Closure(int way) => () =>
    {
        Note(1);
        if (way == 1)
            throw new InLambda(); // throws InLambda
        Note(2);
    };

    [MethodImpl(OwnFrame)]
    static int Fail<T>(int way) where T : Exception, new() => way == 1 ? throw new T() : way;

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static void Small(int way)
    {
        Note(1);
        Fail<Inlined>(way); // leads to Inlined
        Note(2);
    }

    [MethodImpl(OwnFrame)]
    static void CallsSmall(int way)
    {
        Note(1);
        Small(way); // inlines Inlined
        Note(2);
    }

    // The C# compiler keeps `noted` on the IL's stack, so the JIT sees one statement.
    [MethodImpl(OwnFrame)]
    static void SharesStack(int way)
    {
        var noted = Note(0) - total + way;
        Fail<Joined>(noted); // leads to Joined
        Note(2);
    }

    // The JIT may move the call to where its result is used.
    [MethodImpl(OwnFrame)]
    static void UsesOnce(int way)
    {
        Note(1);
        var result = Fail<Moved>(way); // leads to Moved
        Note(way + result);
        Note(2);
    }

    [MethodImpl(OwnFrame)]
    static void Faults(int[] missing)
    {
        Note(1);
        total = missing.Length; // throws NullReferenceException
        Note(2);
    }

    // The JIT makes one call for all of a method's failed bounds checks.
    [MethodImpl(OwnFrame)]
    static void Indexes(int[] numbers, int index)
    {
        Note(numbers[0]);
        Note(numbers[index]); // throws IndexOutOfRangeException
        Note(numbers[total & 1]);
        Note(2);
    }

    // The JIT may keep one copy of the two statements.
    [MethodImpl(OwnFrame)]
    static void Repeats(int way)
    {
        if (way == 1)
            throw new Twin(); // throws Twin
        Note(1);
        Note(2);
        if (total == -1)
            throw new Twin();
        Note(3);
    }

    [MethodImpl(OwnFrame)]
    static void RepeatsLater(int way)
    {
        if (total == -1)
            throw new LaterTwin();
        Note(1);
        Note(2);
        if (way == 1)
            throw new LaterTwin(); // throws LaterTwin
        Note(3);
    }

    [MethodImpl(OwnFrame)]
    static void Locks()
    {
        Note(1);
        lock (Gate) // waits
            Note(2);
    }

    [MethodImpl(OwnFrame)]
    static void Spins()
    {
        Note(1);
        var value = 1.5;
        for (var step = 0; step < 20_000_000; step++)
            value = 1 + 3 / (1 + 7 / (2 + value)); // spins
        Note((int)value);
    }

    static void Catching(Action action)
    {
        try { action(); } catch (Exception) { Note(1); }
    }

    static void RunCases(int way)
    {
        Catching(() => TwoWays(way));
        Catching(() => TwoWays(2 * way));
        LaterAsync(way).ContinueWith(task => task.Exception).Wait();
        Catching(Closure(way));
        Catching(() => CallsSmall(way));
        Catching(() => SharesStack(way));
        Catching(() => UsesOnce(way));
        Catching(() => Indexes(new int[2], 2 * way));
        Catching(() => Repeats(way));
        Catching(() => RepeatsLater(way));
        Catching(() => Faults(way == 1 ? null : Array.Empty<int>()));
    }

    static void Contend()
    {
        var waiter = new Thread(Locks);
        lock (Gate)
        {
            var before = Monitor.LockContentionCount;
            waiter.Start();
            while ((waiter.ThreadState & ThreadState.WaitSleepJoin) == 0 && Monitor.LockContentionCount == before) Thread.Sleep(10);
            Thread.Sleep(50);
        }
        waiter.Join();
    }

    static void Main(string[] arguments)
    {
        for (var round = 0; round < 600 && arguments.Contains("warm"); round++)
        {
            RunCases(0);
            Thread.Sleep(2);
        }
        Console.WriteLine("ready");
        while (Console.ReadLine() != null)
        {
            RunCases(1);
            Contend();
            if (arguments.Contains("spin")) Spins();
            Console.WriteLine("done");
        }
    }
}
