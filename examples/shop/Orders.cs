using System.Diagnostics.Metrics;
using System.Diagnostics.Tracing;
using Microsoft.AspNetCore.Mvc;

namespace Shop;

[EventSource(Name = "Shop-Orders")]
public sealed class OrderEvents : EventSource
{
    public static readonly OrderEvents Log = new();

    [Event(1, Level = EventLevel.Informational)]
    public void Placed(long order, long product) => WriteEvent(1, order, product);

    [Event(2, Level = EventLevel.Warning)]
    public void NotFound(long order) => WriteEvent(2, order);
}

public static class Orders
{
    static readonly Meter Meter = new("Shop.Checkout");
    static readonly Counter<long> Placed = Meter.CreateCounter<long>("shop.orders.placed", "{order}");
    static readonly Histogram<double> Value = Meter.CreateHistogram<double>("shop.order.value");
    static readonly object Ledger = new();
    static long count;

    public static long Place(int product)
    {
        long order;
        // Slow work under a lock, on purpose: concurrent checkouts queue here.
        lock (Ledger)
        {
            Thread.Sleep(2);
            order = ++count;
        }
        OrderEvents.Log.Placed(order, product);
        Placed.Add(1);
        Value.Record((double)Catalog.Find(product).Price);
        return order;
    }

    public static string Describe(long order) =>
        order >= 1 && order <= Interlocked.Read(ref count) ? $"order {order}: placed" : throw new KeyNotFoundException($"no order {order}");
}

[ApiController]
public class OrdersController : ControllerBase
{
    [HttpGet("orders/{id}")]
    public IActionResult Get(long id)
    {
        try
        {
            return Ok(Orders.Describe(id));
        }
        catch (KeyNotFoundException)
        {
            OrderEvents.Log.NotFound(id);
            return NotFound();
        }
    }
}
