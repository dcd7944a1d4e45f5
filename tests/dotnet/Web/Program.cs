// What needs ASP.NET Core's libraries. It prints "ready", then answers each line of its input with one line.
//   log FIRST COUNT   writes a warning to "Billing" and a debug line to "Stock.Cache" for each number, 20 ms apart
//   relay FLAGS       serves a request with these trace flags, and gives the flags that its own call onwards had
ILoggerFactory loggers = null;
WebApplication site = null;

Console.WriteLine("ready");
while (Console.ReadLine()?.Split(' ') is { } words)
    Console.WriteLine(words[0] == "log" ? Log(int.Parse(words[1]), int.Parse(words[2])) : await Relay(words[1]));

string Log(int first, int count)
{
    loggers ??= LoggerFactory.Create(builder => builder.AddEventSourceLogger());
    foreach (var number in Enumerable.Range(first, count))
    {
        loggers.CreateLogger("Billing").LogWarning("invoice {Number} for card {Card}", number, "4111-secret");
        loggers.CreateLogger("Stock.Cache").LogDebug("lookup {Number}", number);
        Thread.Sleep(20);
    }
    return "done";
}

async Task<string> Relay(string flags)
{
    if (site == null)
    {
        var builder = WebApplication.CreateSlimBuilder();
        builder.Logging.SetMinimumLevel(LogLevel.Error);
        site = builder.Build();
        site.Urls.Add("http://127.0.0.1:0");
        var onwards = new HttpClient(new SocketsHttpHandler { UseProxy = false });
        site.MapGet("/first", () => onwards.GetStringAsync(site.Urls.Single() + "/second"));
        site.MapGet("/second", (HttpRequest request) => request.Headers.TraceParent.ToString().Split('-').Last());
        await site.StartAsync();
    }
    using var caller = new HttpClient(new SocketsHttpHandler { UseProxy = false, ActivityHeadersPropagator = null });
    caller.DefaultRequestHeaders.Add("traceparent", $"00-{new string('a', 32)}-{new string('b', 16)}-{flags}");
    return await caller.GetStringAsync(site.Urls.Single() + "/first");
}
