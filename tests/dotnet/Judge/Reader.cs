using System.Collections;
using System.Globalization;
using Microsoft.Diagnostics.Tracing.Analysis;
using Microsoft.Diagnostics.Tracing.Etlx;
using Microsoft.Diagnostics.Tracing.Parsers.Clr;
using TraceLog = Microsoft.Diagnostics.Tracing.Etlx.TraceLog;

namespace Judge;

sealed class Reader(string path)
{
    readonly Verdict verdict = new() { Path = path };
    readonly Dictionary<(Guid Provider, TraceEventID Id), EventType> types = [];

    public static Verdict Read(string path, bool listEvents)
    {
        var reader = new Reader(path);
        try
        {
            reader.ReadStream();
            reader.ReadStacks(listEvents);
        }
        catch (Exception e)
        {
            reader.verdict.Error = e.ToString();
        }
        return reader.verdict;
    }

    void ReadStream()
    {
        using var source = new EventPipeEventSource(path);
        var numbers = new List<long>();
        // A parser names events only once it has a subscriber.
        source.Clr.All += _ => { };
        source.Dynamic.All += _ => { };
        new ClrRundownTraceEventParser(source).All += _ => { };
        source.NeedLoadedDotNetRuntimes();
        source.AllEvents += e =>
        {
            Count(e);
            if (e.ProviderName == "Test-Numbers" && (int)e.ID is 1 or 4) numbers.Add(BitConverter.ToInt64(e.EventData()));
        };
        source.Process();

        verdict.Lost = source.EventsLost;
        verdict.Start = UnixNanos(source.SessionStartTime);
        verdict.End = Math.Max(verdict.Start, verdict.End);
        verdict.Types = [.. types.Values];
        AddRanges(numbers);
        foreach (var process in source.Processes())
            if (process.LoadedDotNetRuntime() is { } runtime) AddStatistics(runtime);
    }

    void Count(TraceEvent e)
    {
        if (!types.TryGetValue((e.ProviderGuid, e.ID), out var type))
            types[(e.ProviderGuid, e.ID)] = type = new() { Provider = e.ProviderName, Id = (int)e.ID, Name = e.EventName };
        type.Count++;
        verdict.Events++;
        verdict.Pid = e.ProcessID;
        verdict.End = Math.Max(verdict.End, UnixNanos(e.TimeStamp));
        if (e.ProviderGuid != ClrRundownTraceEventParser.ProviderGuid) return;
        verdict.RundownEvents++;
        if ((int)e.ID == 144) verdict.RundownMethods++;
    }

    void AddRanges(List<long> numbers)
    {
        numbers.Sort();
        var ranges = verdict.Numbers;
        foreach (var number in numbers)
        {
            if (ranges.Count == 0 || number > ranges[^1].Last + 1) ranges.Add(new(number, number));
            else if (number == ranges[^1].Last) verdict.Duplicates++;
            else ranges[^1] = ranges[^1] with { Last = number };
        }
    }

    void AddStatistics(TraceLoadedDotNetRuntime runtime)
    {
        static double Finite(double value) => double.IsFinite(value) ? value : 0;
        foreach (var gc in runtime.GC.GCs)
            verdict.Collections.Add(new(gc.Number, gc.Generation, gc.Reason.ToString(), gc.Type.ToString(),
                Finite(gc.PauseDurationMSec), Finite(gc.SuspendDurationMSec)));
        foreach (var method in runtime.JIT.Methods)
            verdict.Compilations.Add(new(method.MethodName ?? "", method.OptimizationTier.ToString(), Finite(method.CompileCpuTimeMSec)));
    }

    // TraceLog is what PerfView and `dotnet-trace convert` use to put names on stacks.
    void ReadStacks(bool listEvents)
    {
        var indexed = Path.GetTempFileName();
        try
        {
            TraceLog.CreateFromEventPipeDataFile(path, indexed, new TraceLogOptions { KeepAllEvents = listEvents });
            using var log = new TraceLog(indexed);
            var stacks = new Dictionary<CallStackIndex, List<string>>();
            foreach (var e in log.Events)
            {
                if (!stacks.TryGetValue(e.CallStackIndex(), out var stack))
                    stacks[e.CallStackIndex()] = stack = Frames(e.CallStack());
                CountStack(e, stack);
                if (listEvents)
                    verdict.Listed.Add(new(e.ProviderName, (int)e.ID, e.EventName, e.ThreadID, UnixNanos(e.TimeStamp), Fields(e), stack));
            }
            verdict.Methods.UnionWith(stacks.Values.SelectMany(stack => stack).Where(name => name != ""));
        }
        finally
        {
            File.Delete(indexed);
        }
    }

    void CountStack(TraceEvent e, List<string> stack)
    {
        if (stack.Count == 0) return;
        verdict.WithStacks++;
        if (types.TryGetValue((e.ProviderGuid, e.ID), out var type)) type.WithStacks++;
        var unnamed = stack.Count(name => name == "");
        verdict.UnnamedFrames += unnamed;
        verdict.NamedFrames += stack.Count - unnamed;
    }

    static List<string> Frames(TraceCallStack frame)
    {
        var names = new List<string>();
        for (; frame != null; frame = frame.Caller) names.Add(frame.CodeAddress.FullMethodName.Split('(')[0]);
        return names;
    }

    static Dictionary<string, string> Fields(TraceEvent e)
    {
        var fields = new Dictionary<string, string>();
        for (var i = 0; i < e.PayloadNames.Length; i++) fields[e.PayloadNames[i]] = Text(e.PayloadValue(i));
        return fields;
    }

    public static string Text(object value) => value switch
    {
        string text => text,
        bool flag => flag ? "true" : "false",
        Enum item => item.ToString("D"),
        DateTime date => date.ToUniversalTime().ToString("o"),
        IDictionary<string, object> members => $"{{{string.Join(',', members.Select(m => $"{m.Key}={Text(m.Value)}"))}}}",
        IEnumerable items => $"[{string.Join(',', items.Cast<object>().Select(Text))}]",
        _ => Convert.ToString(value, CultureInfo.InvariantCulture),
    };

    static long UnixNanos(DateTime time) => (time.ToUniversalTime() - DateTime.UnixEpoch).Ticks * 100;
}
