// Mirrors tests/support/judge.hpp, which explains the fields.
namespace Judge;

sealed class Verdict
{
    public string Path, Error = "";
    public int Pid;
    public long Events, Lost, Start, End, WithStacks, NamedFrames, UnnamedFrames, RundownEvents, RundownMethods;
    public List<EventType> Types = [];
    public SortedSet<string> Methods = new(StringComparer.Ordinal);
    public List<NumberRange> Numbers = [];
    public long Duplicates;
    public List<Collection> Collections = [];
    public List<Compilation> Compilations = [];
    public List<Event> Listed = [];
}

sealed class EventType
{
    public string Provider, Name;
    public int Id;
    public long Count, WithStacks;
}

record NumberRange(long First, long Last);

record Collection(int Number, int Generation, string Reason, string Type, double PauseMs, double SuspendMs);

record Compilation(string Method, string Tier, double Ms);

record Event(string Provider, int Id, string Name, long Thread, long Time, Dictionary<string, string> Fields, List<string> Stack);
