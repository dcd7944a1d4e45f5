// A web service with a database and a second service behind it. It prints "ready PORT", then answers each line
// of its input with one line.
//   Arguments:  upstream=PORT  postgres=CONNECTION  logging=none
//   load PATH RATE   sends that many requests a second from now on; # in the path is a new number each time
//   set NAME VALUE   delay: the milliseconds that /price takes. failing: 1 makes /checkout throw
//   stop             ends the load, and gives each path's count and mean milliseconds, as measured in the server
//   relay FLAGS      serves a request with these trace flags, or none, and gives the headers of its call onwards
using System.Collections.Concurrent;
using System.Diagnostics;
using Microsoft.AspNetCore.Mvc;
using Microsoft.EntityFrameworkCore;
using Npgsql;
using Storefront;

var options = args.Select(argument => argument.Split('=', 2)).ToDictionary(pair => pair[0], pair => pair[1]);
var settings = new ConcurrentDictionary<string, int> { ["delay"] = 0, ["failing"] = 0 };
var postgres = options.GetValueOrDefault("postgres");
var upstream = options.TryGetValue("upstream", out var port) ? $"http://127.0.0.1:{port}" : null;
var onwards = new HttpClient(new SocketsHttpHandler { UseProxy = false });
var measured = new ConcurrentDictionary<string, ConcurrentBag<double>>();

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
if (!options.ContainsKey("logging")) builder.Logging.AddEventSourceLogger().AddConsole(console => console.LogToStandardErrorThreshold = LogLevel.Trace).SetMinimumLevel(LogLevel.Critical);
builder.Services.AddControllers();
var site = builder.Build();
site.Urls.Add("http://127.0.0.1:0");
site.Use(async (context, next) =>
{
    var clock = Stopwatch.StartNew();
    try { await next(); }
    finally { measured.GetOrAdd(context.Request.Path.Value.Split('/')[1], _ => new()).Add(clock.Elapsed.TotalMilliseconds); }
});
site.MapControllers();
site.MapGet("/price", () => Task.Delay(settings["delay"]));
site.MapGet("/headers", (HttpRequest request) =>
    string.Join(',', request.Headers.Keys.OrderBy(key => key)) + " " + request.Headers.TraceParent.ToString().Split('-').Last());
site.MapGet("/relay", () => onwards.GetStringAsync(upstream + "/headers"));
site.MapGet("/report", () => Task.Delay(80));
site.MapGet("/orders/{id}", async (int id, ILogger<Shelf> log) =>
{
    log.LogDebug("looking up {Order}", id);
    await Task.WhenAll(onwards.GetAsync(upstream + "/price?key=query-secret"), onwards.GetAsync(upstream + "/price"));
    log.LogWarning("order {Order} of {Customer} is late", id, "Ada");
});
site.MapGet("/refund", (ILogger<Shelf> log) =>
    log.LogError(42, new TimeoutException("planted"), "no refund of {Amount} to {Card}", 12, "card-secret"));
site.MapGet("/checkout/{basket}", (string basket) => Till.Charge(settings["failing"] == 1));
site.MapGet("/shelves", async () =>
{
    await using var shelves = new Shelves(postgres);
    for (var id = 0; id < 25; id++) await shelves.All.FirstOrDefaultAsync(shelf => shelf.Id == id && shelf.Name != "literal-secret");
});
site.MapGet("/shelf", async () =>
{
    await using var shelves = new Shelves(postgres);
    return await shelves.All.CountAsync();
});
site.MapGet("/stock", async () =>
{
    await using var connection = new NpgsqlConnection(postgres);
    await connection.OpenAsync();
    await new NpgsqlCommand("SELECT pg_sleep(0.3), 'literal-secret'", connection).ExecuteNonQueryAsync();
});
var leaked = new ConcurrentBag<NpgsqlConnection>();
site.MapGet("/leak", async () =>
{
    var connection = new NpgsqlConnection(postgres + ";Timeout=1");
    leaked.Add(connection);
    await connection.OpenAsync();
});
site.MapGet("/first", async () => { Till.Count(60); await Task.Delay(20); });
site.MapGet("/last", async () => { await Task.Delay(20); Till.Count(60); });
site.MapGet("/queue", () => Till.Queue());
if (options.ContainsKey("upstream") && (postgres != null || Environment.Version.Major > 6)) new Shelves(postgres).Database.EnsureCreated();
await site.StartAsync();

var caller = new HttpClient(new SocketsHttpHandler { UseProxy = false, ActivityHeadersPropagator = null })
{
    BaseAddress = new Uri(site.Urls.Single())
};
var loads = new List<Task>();
var loading = true;
Console.WriteLine($"ready {caller.BaseAddress.Port}");
while (Console.ReadLine()?.Split(' ') is { } words)
{
    if (words[0] == "load") loads.Add(Load(words[1], int.Parse(words[2])));
    if (words[0] == "set") settings[words[1]] = int.Parse(words[2]);
    Console.WriteLine(words[0] == "stop" ? await Stop() : words[0] == "relay" ? await Relay(words[1]) : "ok");
}

// The requests bypass HttpClient, so that they are not among the service's own calls.
async Task Send(string path)
{
    using var client = new System.Net.Sockets.TcpClient();
    await client.ConnectAsync("127.0.0.1", caller.BaseAddress.Port);
    await client.GetStream().WriteAsync(System.Text.Encoding.ASCII.GetBytes($"GET {path} HTTP/1.0\r\n\r\n"));
    await client.GetStream().CopyToAsync(Stream.Null);
}

async Task Load(string path, int rate)
{
    var sent = new List<Task>();
    for (var clock = Stopwatch.StartNew(); loading; await Task.Delay(10))
        while (sent.Count < clock.Elapsed.TotalSeconds * rate) sent.Add(Send(path.Replace("#", $"{7000 + sent.Count}")));
    await Task.WhenAll(sent);
}

async Task<string> Stop()
{
    loading = false;
    await Task.WhenAll(loads);
    loading = true;
    var figures = measured.ToDictionary(path => path.Key, path => new { count = path.Value.Count, avg = path.Value.Average() });
    measured.Clear();
    return System.Text.Json.JsonSerializer.Serialize(figures);
}

async Task<string> Relay(string flags)
{
    var request = new HttpRequestMessage(HttpMethod.Get, "/relay");
    if (flags != "none") request.Headers.Add("traceparent", $"00-{new string('a', 32)}-{new string('b', 16)}-{flags}");
    return await (await caller.SendAsync(request)).Content.ReadAsStringAsync();
}

namespace Storefront
{
    public record Shelf(int Id, string Name);

    // Without PostgreSQL it uses SQLite, in a file of the process's own.
    class Shelves(string postgres) : DbContext
    {
        public DbSet<Shelf> All => Set<Shelf>();

        protected override void OnConfiguring(DbContextOptionsBuilder options)
        {
            if (postgres != null) options.UseNpgsql(postgres);
#if NET8_0_OR_GREATER
            else options.UseSqlite($"Data Source={Path.GetTempPath()}/shelves-{Environment.ProcessId}.db");
#endif
        }
    }

    static class Till
    {
        [System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
        public static string Charge(bool fails) => fails ? throw new TimeoutException("planted") : "paid";

        public static void Count(int milliseconds)
        {
            for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < milliseconds;) { }
        }

        // Waits for a lock that another thread holds for 100 ms.
        public static void Queue()
        {
            var gate = new object();
            var holder = new Thread(() => { lock (gate) Thread.Sleep(100); });
            holder.Start();
            while (holder.IsAlive && (holder.ThreadState & System.Threading.ThreadState.WaitSleepJoin) == 0) Thread.Sleep(1);
            lock (gate) { }
        }
    }

    [Route("api/v1/customers")]
    public class CustomersController : ControllerBase
    {
        [HttpGet("{name}")]
        public string Get(string name) => name;
    }
}
