using System.Collections.Concurrent;
using Fieldwork.Billing;
using Fieldwork.Documents;
using Fieldwork.Fleet;
using Fieldwork.Orders;
using Fieldwork.Stock;

namespace Fieldwork.Hosting;

static class Jobs
{
    public static void Repeat(string name, int pauseMs, Action step) => OnThread(name, () =>
    {
        for (;; Thread.Sleep(pauseMs))
            step();
    });

    public static void OnThread(string name, ThreadStart body) => new Thread(body) { Name = name, IsBackground = true }.Start();

    public static void Every(int periodMs, Action<int> step) => Every(periodMs, n =>
    {
        step(n);
        return Task.CompletedTask;
    }, CancellationToken.None);

    // It is async void so that a mistake in a mode ends the app instead of passing for health.
    public static async void Every(int periodMs, Func<int, Task> step, CancellationToken stop)
    {
        using var timer = new PeriodicTimer(TimeSpan.FromMilliseconds(periodMs));
        for (var n = 0; await timer.WaitForNextTickAsync() && !stop.IsCancellationRequested; n++)
            await step(n);
    }
}

sealed class BoundedCache<TKey, TValue>(int capacity, Func<TKey, TValue> load) where TKey : notnull
{
    readonly ConcurrentDictionary<TKey, TValue> entries = new();

    public TValue Get(TKey key) =>
        entries.TryGetValue(key, out var value) ? value : entries.Count < capacity ? entries.GetOrAdd(key, load) : load(key);
}

/// <summary>The web server, its background services, and the clients that load it.</summary>
sealed class Office
{
    readonly HttpClient client = new(new SocketsHttpHandler { UseProxy = false, MaxConnectionsPerServer = 200 })
    {
        Timeout = Timeout.InfiniteTimeSpan,
    };
    readonly CancellationTokenSource closingTime = new();

    public OrderBook Orders { get; } = new();
    public Roster Roster { get; } = new();
    public Uplink Uplink { get; } = new();
    public MeterInbox Meters { get; } = new();

    public static Office Open()
    {
        // The host watches its content root, so that must not be a folder where other programs write.
        var builder = WebApplication.CreateSlimBuilder(new WebApplicationOptions { ContentRootPath = AppContext.BaseDirectory });
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        var (app, office) = (builder.Build(), new Office());
        office.MapRoutes(app);
        app.Start();
        office.client.BaseAddress = new Uri(app.Urls.Single());
        office.client.GetStringAsync("/orders/1").Wait();

        Jobs.OnThread("uplink", office.Uplink.Pump);
        _ = office.Meters.ConsumeAsync();
        office.AddCustomers();
        return office;
    }

    public void AddCustomers() => Jobs.Every(200, async n =>
    {
        // More requests would keep the JIT busy with the framework's methods for the first 20 s.
        if (n % 10 == 0)
            await client.GetStringAsync($"/orders/{n % 400}");
        Uplink.Enqueue(new Position(n % 50, 51.5, -0.1, DateTime.UtcNow));
        Meters.Post(1, "41.5");
    }, closingTime.Token);

    public void SendCustomersHome() => closingTime.Cancel();

    /// <summary>One client, which waits for each answer.</summary>
    public void Poll(int periodMs, Func<int, string> path) =>
        Jobs.Every(periodMs, n => client.GetStringAsync(path(n)), CancellationToken.None);

    /// <summary>Many clients, which do not wait for each other.</summary>
    public void Arrive(int perSecond, Func<int, string> path)
    {
        var n = 0;
        Jobs.Repeat("arrivals", 1000 / perSecond, () => client.GetStringAsync(path(n++)));
    }

    void MapRoutes(WebApplication app)
    {
        var (feed, handsets, manuals, ledger) = (new PositionFeed(), new Handsets(), new Manuals(), new Ledger());
        var tiles = new BoundedCache<int, byte[]>(700, Photos.DrawTile);

        app.MapGet("/orders/{id}", (int id) => Results.Json(Orders.Find(id) ?? new WorkOrder()));
        app.MapGet("/orders/{id}/accept", (int id) => Deadlines.Watch(Orders.All[id]));
        app.MapGet("/orders/{id}/xml", (int id) => Exports.ToXml(Orders.All[id]));
        app.MapGet("/orders/{id}/sheet", (int id) =>
        {
            using var sheet = new JobSheet();
            return sheet.Render(Orders.All[id]);
        });
        app.MapGet("/exports/orders", () => Exports.ToCsv(Orders.All).Length);
        app.MapGet("/customers/import", () => CustomerImport.CountDuplicates(Customer.Sample(6000)));
        app.MapGet("/contacts/{address}", (string address) => Contact.IsEmailAddress(address));
        app.MapGet("/routes/{van}", (int van) =>
            Orders.All.Where(order => order.Van == van).OrderBy(order => order.Due).Select(order => new { order.Id, order.Address }));
        app.MapGet("/vans/{van}/map", (int van) => LiveMap.Open(feed, van).Points);
        app.MapGet("/handsets/{id}/connect", (int id) => handsets.Connect(id));
        app.MapGet("/photos/{width}/thumbnail", (int width) => Photos.Thumbnail(width).Length);
        app.MapGet("/tiles/{id}", (int id) => tiles.Get(id).Length);
        app.MapGet("/attachments/{id}", (int id) => Attachments.ChecksumAsync(new MemoryStream(Photos.DrawTile(id))));
        app.MapGet("/manuals", () => manuals.BeginDownload());
        app.MapGet("/quotes/{id}", (int id) => Quotes.Price(Orders.All[id % 400]));
        app.MapGet("/payments/{amount}/instalments/{count}", (decimal amount, int count) => ledger.Split(amount, count));
        app.MapGet("/kits/{name}/includes/{part}", (string name, string part) => Kit.Named(name).Include(Kit.Named(part)));
    }
}
