using System.Collections.Concurrent;

namespace Fieldwork.Fleet;

sealed record Position(int Van, double Latitude, double Longitude, DateTime At);

sealed class Uplink
{
    readonly ConcurrentQueue<Position> pending = new();
    public volatile bool Online = true;

    public Position? LastSent { get; private set; }

    public void Enqueue(Position position) => pending.Enqueue(position);

    public void Pump()
    {
        while (true)
        {
            if (!pending.TryPeek(out var position))
                Thread.Sleep(100);
            else if (TrySend(position)) // Bug: a failure is retried with no pause.
                pending.TryDequeue(out _);
        }
    }

    bool TrySend(Position position)
    {
        if (!Online)
            return false;
        LastSent = position;
        return true;
    }
}

sealed class PositionFeed
{
    public event Action<Position>? Moved;

    public void Publish(Position position) => Moved?.Invoke(position);

    public List<Position> History(int van)
    {
        var now = DateTime.UtcNow;
        return Enumerable.Range(0, 5000).Select(n => new Position(van, 51.5 + n * 1e-5, -0.1, now.AddSeconds(-n))).ToList();
    }
}

sealed class LiveMap(List<Position> trail)
{
    public int Points => trail.Count;

    public static LiveMap Open(PositionFeed feed, int van)
    {
        var map = new LiveMap(feed.History(van));
        feed.Moved += map.Extend; // Bug: the map never unsubscribes.
        return map;
    }

    void Extend(Position position) => trail.Add(position);
}

sealed class Handsets
{
    readonly ConcurrentDictionary<int, BlockingCollection<string>> inboxes = new();
    readonly ConcurrentDictionary<int, string> lastMessages = new();

    public int Connect(int id)
    {
        // Bug: a reconnection leaves the old inbox open, so its thread never ends.
        var inbox = inboxes[id] = ["welcome"];
        new Thread(() => Listen(id, inbox)) { IsBackground = true }.Start();
        return inboxes.Count;
    }

    void Listen(int id, BlockingCollection<string> inbox)
    {
        foreach (var message in inbox.GetConsumingEnumerable())
            lastMessages[id] = message;
    }
}

sealed class StreetGraph
{
    sealed class Junction(string name)
    {
        public string Name { get; } = name;
        public List<Junction> Neighbours { get; } = [];
    }

    Dictionary<string, Junction> junctions = [];

    // Bug: each small update makes the whole graph anew, and all of it survives the young collections.
    public void Rebuild()
    {
        var all = new List<Junction>();
        for (var n = 0; n < 300_000; n++)
            all.Add(Connect(new Junction($"junction {n}"), all));
        junctions = all.ToDictionary(junction => junction.Name);
    }

    static Junction Connect(Junction junction, List<Junction> earlier)
    {
        for (var road = 0; road < Math.Min(2, earlier.Count); road++)
        {
            var other = earlier[Random.Shared.Next(earlier.Count)];
            junction.Neighbours.Add(other);
            other.Neighbours.Add(junction);
        }
        return junction;
    }
}
