// Heaps of known shapes, for heap snapshots. Each command adds to what earlier ones left.
using System.Collections.Concurrent;
using System.Runtime.InteropServices;

namespace Target;

static class Leaks
{
    static List<Order> Orders;
    static ConcurrentDictionary<int, Session> Sessions { get; set; }
    static Publisher Prices;
    static Link Chain;
    static List<Key> Keys;
    static ConditionalWeakTable<Key, Attached> Attachments;
    static Owner OnlyOwner;
    static List<byte[]> Islands;
    static readonly object Gate = new();
    static Thread Waiter;

    [Command("leak-list")]
    static void List(int count, int bytes = 1000)
    {
        Orders ??= new();
        for (var i = 0; i < count; i++) Orders.Add(new Order { Lines = new byte[bytes] });
    }

    [Command("leak-map")]
    static void Map(int count)
    {
        Sessions ??= new();
        for (var i = 0; i < count; i++) Sessions[Sessions.Count] = new Session();
    }

    [Command("leak-handlers")]
    static void Handlers(int count)
    {
        Prices ??= new();
        for (var i = 0; i < count; i++) Prices.Changed += new Subscriber().OnChanged;
    }

    [Command("leak-timers")]
    static void Timers(int count)
    {
        for (var i = 0; i < count; i++) _ = new Poller();
    }

    // Blocks the finalizer thread first, so that the objects stay in its queue.
    [Command("leak-finalizers")]
    static void Finalizers(int count)
    {
        Program.OnThreads("garbage", 1, _ => new Stuck());
        while (!Stuck.Entered.Wait(50)) GC.Collect();
        Program.OnThreads("garbage", 1, _ => { for (var i = 0; i < count; i++) new Unfinalized(); });
        GC.Collect();
    }

    [Command("leak-pins")]
    static void Pins(int count)
    {
        for (var i = 0; i < count; i++) GCHandle.Alloc(new short[100], GCHandleType.Pinned);
    }

    // Keeps one large array in ten.
    [Command("fragment")]
    static void Fragment(int count)
    {
        var all = new byte[count][];
        for (var i = 0; i < count; i++) all[i] = new byte[200_000];
        Islands = all.Where((_, index) => index % 10 == 0).ToList();
        Array.Clear(all, 0, count);
    }

    // A linked list. With `both`, each link also refers to the one before it.
    [Command("leak-chain")]
    static void LongChain(int count, bool both = false)
    {
        for (var i = 0; i < count; i++)
        {
            Chain = new Link { Next = Chain };
            if (both && Chain.Next != null) Chain.Next.Previous = Chain;
        }
    }

    // Only their keys keep the Attached objects alive, and only its Owner keeps the Watched one.
    [Command("weak-and-dependent")]
    static void WeakAndDependent(int count)
    {
        Keys = new();
        Attachments = new();
        for (var i = 0; i < count; i++)
        {
            Keys.Add(new Key());
            Attachments.Add(Keys[i], new Attached());
        }
        OnlyOwner = new Owner();
        GCHandle.Alloc(OnlyOwner.Watched, GCHandleType.Weak);
    }

    // A thread waits for a lock from this command until "end-wait".
    [Command("begin-wait")]
    static void BeginWait()
    {
        Monitor.Enter(Gate);
        Waiter = Program.StartThread("waiter", () => { lock (Gate) { } });
    }

    [Command("end-wait")]
    static void EndWait()
    {
        Monitor.Exit(Gate);
        Waiter.Join();
    }

    [Command("hold-on-stack")]
    static void HoldOnStack()
    {
        using var holding = new ManualResetEventSlim();
        Program.StartThread("holder", () =>
        {
            var local = new Local();
            holding.Set();
            Thread.Sleep(Timeout.Infinite);
            GC.KeepAlive(local);
        });
        holding.Wait();
    }
}

sealed class Order { public byte[] Lines; }
sealed class Session { public readonly byte[] State = new byte[1000]; }
sealed class Link { public Link Next, Previous; }
sealed class Key;
sealed class Attached;
sealed class Watched;
sealed class Owner { public readonly Watched Watched = new(); }
sealed class Local;

sealed class Publisher
{
    public event EventHandler Changed;
    public void Raise() => Changed?.Invoke(this, EventArgs.Empty);
}

sealed class Subscriber
{
    public void OnChanged(object sender, EventArgs arguments) { }
}

sealed class Poller
{
    readonly Timer timer;
    public Poller() => timer = new Timer(Poll, null, TimeSpan.FromHours(1), TimeSpan.FromHours(1));
    void Poll(object state) => GC.KeepAlive(timer);
}

sealed class Stuck
{
    public static readonly ManualResetEventSlim Entered = new();

    ~Stuck()
    {
        Entered.Set();
        Thread.Sleep(Timeout.Infinite);
    }
}

sealed class Unfinalized
{
    static int finalized;
    ~Unfinalized() => finalized++;
}
