// A service with gRPC, SqlClient and OpenTelemetry. It prints "ready PORT", then answers each line of its input with
// one line. It calls only itself, and exports nothing.
//   Arguments:  sampler=on|off|parent   turns OpenTelemetry on
//   get PATH COUNT   sends that many requests at once, and gives the last answer
//   grpc CODE COUNT  calls shop.Stock/Reserve, which ends with that status; with 2 it throws
//   relay FLAGS      serves a request with these trace flags, or none, and gives the headers of its call onwards
using System.Diagnostics;
using System.Net;
using Gateway;
using Grpc.Core;
using Grpc.Net.Client;
using Microsoft.AspNetCore.Server.Kestrel.Core;
using Microsoft.Data.SqlClient;
using OpenTelemetry;
using OpenTelemetry.Trace;

var options = args.Select(argument => argument.Split('=', 2)).ToDictionary(pair => pair[0], pair => pair[1]);
using var tracing = !options.TryGetValue("sampler", out var sampler) ? null : Sdk.CreateTracerProviderBuilder()
    .SetSampler(sampler switch
    {
        "on" => new AlwaysOnSampler(),
        "off" => new AlwaysOffSampler(),
        _ => new ParentBasedSampler(new AlwaysOnSampler()),
    })
    .AddAspNetCoreInstrumentation().AddHttpClientInstrumentation().Build();

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders().AddEventSourceLogger();
builder.Services.AddGrpc();
builder.WebHost.ConfigureKestrel(kestrel =>
{
    kestrel.Listen(IPAddress.Loopback, 0, listener => listener.Protocols = HttpProtocols.Http1);
    kestrel.Listen(IPAddress.Loopback, 0, listener => listener.Protocols = HttpProtocols.Http2);
});
var site = builder.Build();
var onwards = new HttpClient(new SocketsHttpHandler { UseProxy = false });
var channel = new Lazy<CallInvoker>(() =>
    GrpcChannel.ForAddress(site.Urls.Last(), new() { HttpClient = onwards }).CreateCallInvoker());
var database = $"Server=127.0.0.1,{TdsServer.Start()};User ID=shop;Password=connection-secret;Encrypt=false;Max Pool Size=1";

site.MapGrpcService<Stock>();
site.MapGet("/price", () => "");
site.MapGet("/headers", (HttpRequest request) => Stock.Describe(request));
site.MapGet("/relay", async () =>
    $"{Activity.Current?.Recorded} {await onwards.GetStringAsync(site.Urls.First() + "/headers")} {await Reserve("0")}");
site.MapGet("/invoices", async () =>
{
    await using var connection = new SqlConnection(database);
    await connection.OpenAsync();
    await new SqlCommand("UPDATE invoices SET note = N'literal-secret' WHERE id = 17", connection).ExecuteNonQueryAsync();
});
site.MapGet("/unopened", () => new SqlCommand("DELETE FROM invoices", new SqlConnection(database)).ExecuteNonQuery());
await site.StartAsync();

var address = new Uri(site.Urls.First());
Console.WriteLine($"ready {address.Port}");
while (Console.ReadLine()?.Split(' ') is { } words)
{
    var count = words.Length > 2 ? int.Parse(words[2]) : 1;
    var answers = await Task.WhenAll(Enumerable.Range(0, count).Select(_ => words[0] switch
    {
        "grpc" => Reserve(words[1]),
        "get" => Get(words[1], "none"),
        _ => Get("/relay", words[1]),
    }));
    Console.WriteLine(answers.Last());
}

// HttpClient is bypassed, because OpenTelemetry would add a header of its own.
async Task<string> Get(string path, string flags)
{
    var parent = flags == "none" ? "" : $"traceparent: 00-{new string('a', 32)}-{new string('b', 16)}-{flags}\r\n";
    using var client = new System.Net.Sockets.TcpClient();
    await client.ConnectAsync(IPAddress.Loopback, address.Port);
    await client.GetStream().WriteAsync(System.Text.Encoding.ASCII.GetBytes($"GET {path} HTTP/1.0\r\n{parent}\r\n"));
    return (await new StreamReader(client.GetStream()).ReadToEndAsync()).Split('\n').Last();
}

async Task<string> Reserve(string code)
{
    try { return await channel.Value.AsyncUnaryCall(Stock.Method, null, default, code); }
    catch (RpcException failure) { return failure.StatusCode.ToString(); }
}

namespace Gateway
{
    [BindServiceMethod(typeof(Stock), nameof(Bind))]
    public class Stock
    {
        static readonly Marshaller<string> Text = new(System.Text.Encoding.UTF8.GetBytes, System.Text.Encoding.UTF8.GetString);
        public static readonly Method<string, string> Method = new(MethodType.Unary, "shop.Stock", nameof(Reserve), Text, Text);

        public static void Bind(ServiceBinderBase binder, Stock _) => binder.AddMethod(Method, (UnaryServerMethod<string, string>)null);

        public static string Describe(HttpRequest request) =>
            string.Join(',', request.Headers.Keys.Order()) + " " + request.Headers.TraceParent.ToString().Split('-').Last();

        [System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
        public virtual Task<string> Reserve(string code, ServerCallContext context)
        {
            if (code == "2") throw new TimeoutException("planted");
            context.Status = new((Grpc.Core.StatusCode)int.Parse(code), "");
            return Task.FromResult(Describe(context.GetHttpContext().Request));
        }
    }
}
