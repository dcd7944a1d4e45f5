// Reads traces with TraceEvent, the library inside PerfView, so that the tests have a second opinion.
//   Judge [--events] FILE...    one line of JSON per file: see Verdict
//   Judge --time-count FILE     counts events, and prints {events, seconds} of a warm run
//   Judge --time-jsonl FILE OUT writes JSON lines to OUT, and prints the same
using Judge;

var json = new JsonSerializerOptions { IncludeFields = true, PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower };
void Print(object value) => Console.WriteLine(JsonSerializer.Serialize(value, json));

switch (args)
{
    case ["--time-count", var path]:
        Print(Benchmarks.Warm(() => Benchmarks.Count(path)));
        break;
    case ["--time-jsonl", var path, var output]:
        Print(Benchmarks.Warm(() => Benchmarks.WriteJsonLines(path, output)));
        break;
    default:
        foreach (var path in args.Where(argument => argument != "--events"))
            Print(Reader.Read(path, listEvents: args.Contains("--events")));
        break;
}
