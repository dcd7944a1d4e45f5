using Fieldwork.Billing;
using Fieldwork.Fleet;
using Fieldwork.Hosting;
using Fieldwork.Orders;
using Fieldwork.Stock;
using static Fieldwork.Hosting.Jobs;

namespace Fieldwork;

record Mode(string Name, string Culprits, Action<Office> Start, Action<Office>? BeforeReady = null);

static class Modes
{
    public static readonly Mode[] All =
    [
        new("cpu", "CustomerImport.CountDuplicates,Customer.IsSameAs", office => office.Poll(10, _ => "/customers/import")),
        new("spin", "Uplink.Pump,Uplink.TrySend", office => office.Uplink.Online = false),
        new("regex", "Contact.IsEmailAddress",
            office => office.Poll(1000, _ => "/contacts/accountspayablenorthernregionaldepartmentoffice.example")),
        new("heap", "LiveMap.Open,PositionFeed.History", office => office.Poll(40, n => $"/vans/{n % 50}/map")),
        new("native", "Photos.Thumbnail", office => office.Poll(50, _ => "/photos/320/thumbnail")),
        new("deadlock", "Warehouse.Issue,Van.Load,Van.ReturnUnused,Warehouse.Restock", _ => MoveStock()),
        new("early-deadlock", "Roster.Refresh,Calendar.IsWorkingDay,Calendar.Reload,Roster.Invalidate", _ => { },
            _ => LoadSchedules()),
        new("convoy", "InvoiceNumbers.Next,InvoiceNumbers.Persist", _ => RunBilling()),
        new("starvation", "Quotes.Price,TaxRates.For", office => office.Arrive(40, n => $"/quotes/{n}")),
        new("exceptions", "MeterInbox.ParseReading", office => Every(50, n => office.Meters.Post(80, $"{n % 900},5 kWh"))),
        new("allocation", "Exports.ToCsv", office => office.Poll(25, _ => "/exports/orders")),
        new("large-objects", "Attachments.ChecksumAsync", office => office.Poll(20, n => $"/attachments/{n}")),
        new("pauses", "StreetGraph.Rebuild,StreetGraph.Connect", _ => Repeat("map updates", 200, new StreetGraph().Rebuild)),
        new("forced-gc", "JobSheet.Dispose", office => office.Poll(150, n => $"/orders/{n % 400}/sheet")),
        new("threads", "Handsets.Connect,Handsets.Listen", office => office.Poll(80, n => $"/handsets/{n % 20}/connect")),
        new("descriptors", "Manuals.BeginDownload", office => office.Poll(25, _ => "/manuals")),
        new("timers", "Deadlines.Watch", office => office.Poll(10, n => $"/orders/{n % 400}/accept")),
        new("assemblies", "Exports.ToXml", office => office.Poll(100, n => $"/orders/{n % 400}/xml")),
        new("finalizer", "Label.Finalize,Spooler.Release", _ => PrintLabels()),
        new("hang", "Connections.Rent,OrderBook.Find", office => office.Poll(100, n => $"/orders/{9000 + n}")),
        new("crash", "Roster.PickOnCall", office => office.Roster.ScheduleHandover("gas")),
        new("fail-fast", "Ledger.VerifyBalance", office => office.Poll(500, _ => "/payments/100/instalments/3")),
        new("stack-overflow", "Kit.TotalWeight", office => office.Poll(500, _ => "/kits/boiler/includes/boiler")),
        new("native-crash", "Scanner.HasProfile", _ => Every(500, _ => Scanner.HasProfile())),

        new("steady", "", _ => { }),
        new("idle", "", office => office.SendCustomersHome()),
        new("warming-cache", "", office => office.Poll(10, n => $"/tiles/{n % 800}")),
        new("batch", "", office => Every(5000, _ => Payroll.Summarise(office.Orders.All))),
        new("doubling", "", office => office.AddCustomers()),
        new("handled", "", office => Every(500, _ => office.Meters.Post(1, "n/a"))),
        // These two are busy from the start, as a step from light to busy would be a real change.
        new("busy", "", _ => { }, AskForRoutes),
        new("busy-doubling", "", AskForRoutes, AskForRoutes),
    ];

    static void AskForRoutes(Office office) => office.Poll(5, n => $"/routes/{n % 50}");

    static void MoveStock()
    {
        var (warehouse, van) = (new Warehouse(), new Van());
        Repeat("picking", 1, () => warehouse.Issue(van, 2));
        Repeat("returns", 1, () => van.ReturnUnused(warehouse));
    }

    static void LoadSchedules()
    {
        var (roster, calendar) = (new Roster(), new Orders.Calendar());
        calendar.Changed += roster.Invalidate;
        Repeat("roster", 1, () => roster.Refresh(calendar));
        Repeat("calendar", 1, calendar.Reload);
        Thread.Sleep(500);
    }

    static void RunBilling()
    {
        var numbers = new InvoiceNumbers();
        for (var worker = 0; worker < 8; worker++)
            Repeat($"billing {worker}", 5, () => numbers.Next());
    }

    static void PrintLabels()
    {
        var spooler = new Spooler();
        Repeat("labels", 2, () => new Label(spooler).Print("Boiler valve, 22 mm"));
    }
}
