using System.Collections.Concurrent;
using System.Net;
using System.Net.Sockets;
using System.Runtime.CompilerServices;

namespace Incidents;

// Incidents in which threads stand still, and healthy apps that look like them. In the async style each job is a work
// item of the pool, and in the other it runs in a loop on a thread of its own.
static class Stalls
{
    const MethodImplOptions OwnFrame = MethodImplOptions.NoInlining;

    static readonly ManualResetEventSlim Approved = new();
    static readonly TaskCompletionSource<int> Reply = new();
    static readonly BlockingCollection<int> Orders = new();
    static readonly SemaphoreSlim Mail = new(0);
    static readonly TcpListener SilentServer = new(IPAddress.Loopback, 0);
    static readonly Barrier BothHoldOne = new(2);
    static readonly object Prices = new(), Shelves = new();
    static bool onPool;
    static object kept;

    // Returns false for an incident that is not one of these.
    public static bool Start(string style, string incident)
    {
        onPool = style == "async";
        switch (incident)
        {
            case "early-deadlock": Serve(Work); Repeat(50, Ship); Repeat(50, Restock); break;
            case "early-transfer": Serve(Work); Repeat(50, () => Transfer(Prices, Shelves)); Repeat(50, () => Transfer(Shelves, Prices)); break;
            case "lock-deadlock": Cross(LockGate); break;
            case "rw-deadlock": Cross(() => new ReaderWriterLockSlim().EnterWriteLock); break;
            case "semaphore-deadlock": Cross(() => new SemaphoreSlim(1).Wait); break;
            case "finalizer": Serve(Work); Repeat(500, DropHandle); break;
            case "event-hang": Serve(Approve); break;
            case "task-hang": Serve(Ask); break;
            case "socket-hang": SilentServer.Start(); Serve(Query); break;
            case "io-convoy": SilentServer.Start(); Serve(Work); for (int count = 0; count < 3; count++) Repeat(100, Quote); break;
            case "sleep-starvation": Serve(Work); Flood(Nap); break;
            case "io-starvation": SilentServer.Start(1000); Serve(Work); Flood(Query); break;
            case "quiet-threads": Serve(Work); Repeat(300, () => Own(Listen)); break;
            case "waiters": StartWaiters(); break;
            case "load-ends": StartWaiters(); Serve(Dispatch); break;
            default: return false;
        }
        return true;
    }

    static void Own(Action job) => new Thread(() => job()) { IsBackground = true }.Start();

    static void Run(Action job)
    {
        if (onPool) Task.Run(job);
        else Own(job);
    }

    // Four clients, each of which waits for its answer before it asks again.
    static void Serve(Action job)
    {
        for (int client = 0; client < 4; client++) Loop(40, job);
    }

    static void Repeat(int pauseMs, Action job) => Loop(pauseMs, () => { if (Program.Troubled) job(); });

    static void Loop(int pauseMs, Action job)
    {
        if (onPool) Task.Run(async () => { for (; ; await Task.Delay(pauseMs)) job(); });
        else Own(() => { for (; ; Thread.Sleep(pauseMs)) job(); });
    }

    static void Flood(Action job) => Repeat(100, () => ThreadPool.QueueUserWorkItem(_ => job()));

    static void Work() => kept = new byte[10_000];

    [MethodImpl(OwnFrame)]
    static void Ship()
    {
        lock (Prices) { BothHoldOne.SignalAndWait(); lock (Shelves) Work(); }
    }

    [MethodImpl(OwnFrame)]
    static void Restock()
    {
        lock (Shelves) { BothHoldOne.SignalAndWait(); lock (Prices) Work(); }
    }

    [MethodImpl(OwnFrame)]
    static void Transfer(object from, object to)
    {
        lock (from) { BothHoldOne.SignalAndWait(); lock (to) Work(); }
    }

    // System.Threading.Lock came with .NET 9. Before that, this gives a monitor.
    static Action LockGate() => Type.GetType("System.Threading.Lock") is { } type
        ? type.GetMethod("Enter").CreateDelegate<Action>(Activator.CreateInstance(type))
        : typeof(Monitor).GetMethod("Enter", new[] { typeof(object) }).CreateDelegate<Action>(new object());

    static void Cross(Func<Action> newGate)
    {
        Action accounts = newGate(), audit = newGate();
        Serve(Work);
        Repeat(50, () => Debit(accounts, audit));
        Repeat(50, () => Credit(audit, accounts));
    }

    [MethodImpl(OwnFrame)]
    static void Debit(Action first, Action second)
    {
        first();
        BothHoldOne.SignalAndWait();
        second();
        Work();
    }

    [MethodImpl(OwnFrame)]
    static void Credit(Action first, Action second)
    {
        first();
        BothHoldOne.SignalAndWait();
        second();
        Work();
    }

    sealed class Handle
    {
        ~Handle() => Release();
    }

    [MethodImpl(OwnFrame)]
    static void Release()
    {
        if (onPool) kept = Reply.Task.Result;
        else Thread.Sleep(Timeout.Infinite);
        Work();
    }

    static void DropHandle()
    {
        kept = new Handle();
        for (int part = 0; part < 10; part++) kept = new byte[80_000];
        if (GC.CollectionCount(0) < 2) GC.Collect();
    }

    [MethodImpl(OwnFrame)]
    static void Approve()
    {
        if (Program.Troubled) Approved.Wait();
        Work();
    }

    [MethodImpl(OwnFrame)]
    static void Ask()
    {
        if (Program.Troubled) kept = Reply.Task.GetAwaiter().GetResult();
        Work();
    }

    static Socket Connect(int timeoutMs)
    {
        var socket = new Socket(SocketType.Stream, ProtocolType.Tcp) { ReceiveTimeout = timeoutMs };
        socket.Connect(SilentServer.LocalEndpoint);
        return socket;
    }

    [MethodImpl(OwnFrame)]
    static void Query()
    {
        if (Program.Troubled) Connect(0).Receive(new byte[1]);
        Work();
    }

    static Socket feed;

    [MethodImpl(OwnFrame)]
    static void Quote()
    {
        lock (Prices) ReadFeed();
    }

    [MethodImpl(OwnFrame)]
    static void ReadFeed()
    {
        (feed ??= Connect(200)).Receive(new byte[1], 0, 1, SocketFlags.None, out SocketError error);
        kept = error;
    }

    [MethodImpl(OwnFrame)]
    static void Nap()
    {
        Thread.Sleep(8000);
        Work();
    }

    [MethodImpl(OwnFrame)]
    static void Listen()
    {
        Approved.Wait();
        Work();
    }

    static void StartWaiters()
    {
        SilentServer.Start();
        Own(() => SilentServer.AcceptSocket());
        Own(() => Thread.Sleep(Timeout.Infinite));
        Own(() => { for (; ; Thread.Sleep(1)) Approved.Wait(0); });
        Own(() => { for (; ; Thread.Sleep(2)) Reply.Task.Wait(0); });
        Own(Listen);
        for (int consumer = 0; consumer < 2; consumer++)
        {
            Run(() => { foreach (int order in Orders.GetConsumingEnumerable()) Work(); });
            Run(() => { for (; ; Mail.Wait()) Work(); });
        }
    }

    static void Dispatch()
    {
        if (Program.Troubled) return;
        Orders.Add(1);
        Mail.Release();
    }
}
