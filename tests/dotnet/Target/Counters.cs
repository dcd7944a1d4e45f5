// EventCounters (provider "Test-Counters") and meters ("Test.Meter", and "Test.Awkward" for hard names and tags).
using System.Globalization;
#if NET
using System.Diagnostics.Metrics;
#endif

namespace Target;

static class Counters
{
    static readonly List<object> Kept = new();

    // Makes every thread format numbers as, say, German does. It needs no ICU.
    [Command("culture")]
    static void Culture(string point = ",", string group = ".")
    {
        var culture = (CultureInfo)CultureInfo.InvariantCulture.Clone();
        culture.NumberFormat.NumberDecimalSeparator = point;
        culture.NumberFormat.NumberGroupSeparator = group;
        CultureInfo.DefaultThreadCurrentCulture = CultureInfo.CurrentCulture = culture;
    }

    // Gauges "queue-depth" (42.5) and "queue_depth" (7), whose names sanitise alike; "ticks", which rises by 100 a
    // second; and "latency", whose every observation is 12.5.
    [Command("event-counters")]
    static void EventCounters()
    {
        var source = new EventSource("Test-Counters");
        var clock = Stopwatch.StartNew();
        var latency = new EventCounter("latency", source) { DisplayUnits = "ms" };
        Kept.Add(source);
        Kept.Add(new PollingCounter("queue-depth", source, () => 42.5));
        Kept.Add(new PollingCounter("queue_depth", source, () => 7));
        Kept.Add(new IncrementingPollingCounter("ticks", source, () => clock.Elapsed.TotalSeconds * 100));
        Kept.Add(new Timer(_ => latency.WriteMetric(12.5), null, 0, 50));
    }

#if NET
    static Meter meter;
    static Counter<long> orders;
    static Histogram<double> duration;

    // Creates the instruments. The gauge "test.ratio" is always 0.95.
    [Command("meters")]
    static void Meters()
    {
        if (meter != null) return;
        meter = new Meter("Test.Meter");
        orders = meter.CreateCounter<long>("test.orders", "{order}", "Orders placed");
        duration = meter.CreateHistogram<double>("test.duration", "s");
        meter.CreateObservableGauge("test.ratio", () => 0.95);

        var awkward = new Meter("Test.Awkward");
        Kept.Add(awkward);
        awkward.CreateObservableGauge("cache-size", () => 1);
        awkward.CreateObservableGauge("cache.size", () => 2);
        awkward.CreateObservableGauge("9 lives \"caf\u00e9\"", () => 1234.5, description: "two\nlines \\");
        awkward.CreateObservableGauge("tagged", () => new Measurement<int>(3,
            new KeyValuePair<string, object>("list", "a,b=c"), new KeyValuePair<string, object>("odd-key", "say \"hi\"\\\n")));
    }

    // Adds `count` to test.orders in each of `series` series, tagged region=r0 and so on.
    [Command("count")]
    static void Count(long count = 1, int series = 1)
    {
        Meters();
        for (var i = 0; i < series; i++) orders.Add(count, new KeyValuePair<string, object>("region", $"r{i}"));
    }

    // With `series`, it records once in each of them instead, tagged route=r0 and so on.
    [Command("observe")]
    static void Observe(double value = 0.25, int count = 1, int series = 0)
    {
        Meters();
        for (var i = 0; i < series; i++) duration.Record(value, new KeyValuePair<string, object>("route", $"r{i}"));
        if (series > 0) return;
        for (var i = 0; i < count; i++) duration.Record(value);
    }
#endif
}
