// What `eventpiped info` and `eventpiped convert --to jsonl` are measured against.
using System.Diagnostics;

namespace Judge;

static class Benchmarks
{
    // The first run pays for compilation and fills the page cache.
    public static object Warm(Func<long> run)
    {
        run();
        var clock = Stopwatch.StartNew();
        return new { Events = run(), Seconds = clock.Elapsed.TotalSeconds };
    }

    public static long Count(string path)
    {
        long events = 0;
        using var source = new EventPipeEventSource(path);
        source.AllEvents += _ => events++;
        source.Process();
        return events;
    }

    public static long WriteJsonLines(string path, string outputPath)
    {
        long events = 0;
        using var output = new FileStream(outputPath, FileMode.Create, FileAccess.Write, FileShare.ReadWrite);
        var lines = new System.Buffers.ArrayBufferWriter<byte>(1 << 17);
        using var json = new Utf8JsonWriter(lines, new JsonWriterOptions { SkipValidation = true });
        using var source = new EventPipeEventSource(path);
        source.Clr.All += _ => { };
        source.Dynamic.All += _ => { };
        source.AllEvents += e =>
        {
            events++;
            WriteEvent(json, e);
            json.Flush();
            json.Reset();
            System.Buffers.BuffersExtensions.Write(lines, "\n"u8);
            if (lines.WrittenCount < 1 << 16) return;
            output.Write(lines.WrittenSpan);
            lines.ResetWrittenCount();
        };
        source.Process();
        output.Write(lines.WrittenSpan);
        return events;
    }

    static void WriteEvent(Utf8JsonWriter json, TraceEvent e)
    {
        json.WriteStartObject();
        json.WriteString("time"u8, e.TimeStamp);
        json.WriteNumber("pid"u8, e.ProcessID);
        json.WriteString("provider"u8, e.ProviderName);
        json.WriteNumber("id"u8, (int)e.ID);
        json.WriteString("event"u8, e.EventName);
        json.WriteNumber("thread"u8, e.ThreadID);
        json.WriteStartObject("fields"u8);
        var names = e.PayloadNames;
        for (var i = 0; i < names.Length; i++)
        {
            switch (e.PayloadValue(i))
            {
                case int number: json.WriteNumber(names[i], number); break;
                case long number: json.WriteNumber(names[i], number); break;
                case ulong number: json.WriteNumber(names[i], number); break;
                case double number when double.IsFinite(number): json.WriteNumber(names[i], number); break;
                case var other: json.WriteString(names[i], Reader.Text(other)); break;
            }
        }
        json.WriteEndObject();
        json.WriteEndObject();
    }
}
