// A small web shop to trace. It knows nothing about eventpiped.
using System.Diagnostics;
using Shop;

var builder = WebApplication.CreateBuilder(args);
builder.Logging.AddFilter("Microsoft.AspNetCore", LogLevel.Warning);
builder.Services.AddControllers();

var app = builder.Build();
app.MapGet("/", () => "ok");
app.MapGet("/products/{id:int}", (int id) => Catalog.Find(id));
app.MapGet("/search/{term}", (string term) => Catalog.Search(term));
app.MapGet("/checkout/{product:int}", (int product) => Orders.Place(product));
app.MapGet("/coupons/{code}", (string code) => Coupons.IsValid(code) ? "valid" : "unknown");
// Whether this request would be sampled by distributed tracing, which watching the app must not change.
app.MapGet("/recorded", () => Activity.Current?.Recorded ?? false);
app.MapControllers();
app.Run();
