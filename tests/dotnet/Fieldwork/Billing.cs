using System.Globalization;
using System.Threading.Channels;
using Fieldwork.Orders;

namespace Fieldwork.Billing;

sealed class InvoiceNumbers
{
    readonly object gate = new();
    int last;

    public string Next()
    {
        lock (gate)
        {
            last++;
            Persist(); // Bug: every worker waits for this slow write.
            return $"INV-{last:D8}";
        }
    }

    // This stands for a write to a database.
    static void Persist() => Thread.Sleep(20);
}

static class TaxRates
{
    // Bug: it blocks a thread of the pool on a task.
    public static decimal For(string address) => FetchAsync(address).GetAwaiter().GetResult();

    static async Task<decimal> FetchAsync(string address)
    {
        await Task.Delay(2000); // This stands for a slow service.
        return address.EndsWith("Northfield") ? 0.2m : 0.1m;
    }
}

static class Quotes
{
    public static decimal Price(WorkOrder order) => Math.Round(order.Hours * 80 * (1 + TaxRates.For(order.Address)), 2);
}

sealed class MeterInbox
{
    readonly Channel<string> readings = Channel.CreateBounded<string>(10_000);

    public decimal Total { get; private set; }
    public int Rejected { get; private set; }

    public void Post(int meters, string reading)
    {
        for (var meter = 0; meter < meters; meter++)
            readings.Writer.TryWrite(reading);
    }

    public async Task ConsumeAsync()
    {
        await foreach (var reading in readings.Reader.ReadAllAsync())
        {
            try
            {
                Total += ParseReading(reading);
            }
            catch (FormatException)
            {
                Rejected++;
            }
        }
    }

    // Bug: new meters add a unit, so each of their readings throws.
    static decimal ParseReading(string text) => Math.Round(decimal.Parse(text.Trim(), CultureInfo.InvariantCulture), 1);
}

sealed class Ledger
{
    readonly List<decimal> entries = [];

    public int Split(decimal amount, int instalments)
    {
        entries.Add(-amount);
        entries.AddRange(Enumerable.Repeat(Math.Round(amount / instalments, 2), instalments)); // Bug: a cent is lost.
        VerifyBalance();
        return entries.Count;
    }

    void VerifyBalance()
    {
        if (entries.Sum() is var balance and not 0)
            Environment.FailFast($"The ledger is out of balance by {balance}");
    }
}

static class Payroll
{
    public static Dictionary<int, decimal> Summarise(List<WorkOrder> orders) =>
        Enumerable.Range(0, 750).SelectMany(_ => orders).GroupBy(order => order.Van)
            .ToDictionary(van => van.Key, van => van.OrderBy(order => order.Due).Sum(order => order.Hours * 31.5m));
}
