using System.Text.RegularExpressions;

namespace Fieldwork.Orders;

public sealed class WorkOrder
{
    public int Id { get; set; }
    public int Van { get; set; }
    public string Address { get; set; } = "";
    public DateTime Due { get; set; }
    public decimal Hours { get; set; }
    public bool Late { get; set; }
}

sealed class Connections(int size)
{
    readonly SemaphoreSlim free = new(size);

    public void Rent() => free.Wait();

    public void Return() => free.Release();
}

sealed class OrderBook
{
    readonly Connections connections = new(4);

    public List<WorkOrder> All { get; } = Enumerable.Range(0, 400).Select(id => new WorkOrder
    {
        Id = id, Van = id % 50, Address = $"{id} Long Meadow Road, Northfield", Hours = 1 + id % 4,
        Due = DateTime.UtcNow.AddHours(1 + id % 72),
    }).ToList();

    public WorkOrder? Find(int id)
    {
        connections.Rent();
        var order = All.Find(each => each.Id == id);
        if (order is null)
            return null; // Bug: the connection is not returned.
        connections.Return();
        return order;
    }
}

sealed record Customer(string Name, string Postcode)
{
    public static List<Customer> Sample(int count) =>
        Enumerable.Range(0, count).Select(n => new Customer($"Customer {n % 5900:D6}", $"NF{n % 50} 2AB")).ToList();

    public bool IsSameAs(Customer other) =>
        Name.Equals(other.Name, StringComparison.OrdinalIgnoreCase) && Postcode == other.Postcode;
}

static class CustomerImport
{
    // Bug: the time is quadratic.
    public static int CountDuplicates(List<Customer> customers) =>
        customers.Count(customer => customers.Count(other => other.IsSameAs(customer)) > 1);
}

static class Contact
{
    // Bug: the nested repetition backtracks on a long text with no at sign.
    static readonly Regex Email = new(@"^([a-z0-9]+[._-]?)+@[a-z0-9-]+(\.[a-z]+)+$", RegexOptions.Compiled);

    public static bool IsEmailAddress(string text) => Email.IsMatch(text.Trim().ToLowerInvariant());
}

static class Deadlines
{
    public static DateTime Watch(WorkOrder order)
    {
        // Bug: nothing stops the timer.
        var timer = new System.Timers.Timer(TimeSpan.FromMinutes(1));
        timer.Elapsed += (_, _) => order.Late = DateTime.UtcNow > order.Due;
        timer.Start();
        return order.Due;
    }
}

sealed class Calendar
{
    readonly HashSet<DayOfWeek> closed = [];

    public event Action? Changed;

    public void Reload()
    {
        lock (closed)
        {
            Thread.Sleep(50); // This stands for a query.
            closed.Add(DayOfWeek.Sunday);
            Changed?.Invoke(); // Bug: the handlers run under the lock.
        }
    }

    public bool IsWorkingDay(DateTime day)
    {
        lock (closed)
            return !closed.Contains(day.DayOfWeek);
    }
}

sealed class Roster
{
    readonly (string Name, string Skill)[] technicians = [("Ada", "water"), ("Ben", "power")];
    readonly List<DateTime> shifts = [];
    Timer? handover;

    public string OnCall { get; private set; } = "";

    public void Refresh(Calendar calendar)
    {
        lock (shifts)
        {
            Thread.Sleep(50); // This stands for a query.
            shifts.Clear();
            shifts.AddRange(Enumerable.Range(0, 14).Select(n => DateTime.Today.AddDays(n)).Where(calendar.IsWorkingDay));
        }
    }

    public void Invalidate()
    {
        lock (shifts)
            shifts.Clear();
    }

    public void ScheduleHandover(string skill)
    {
        handover?.Dispose();
        handover = new Timer(_ => PickOnCall(skill), null, 500, 60_000);
    }

    // Bug: nobody may have the skill.
    void PickOnCall(string skill) => OnCall = technicians.First(technician => technician.Skill == skill).Name;
}
