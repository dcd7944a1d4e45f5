// The app that the tests trace. It prints "ready PID VERSION", then runs each argument and each line of its
// input as a command, such as `emit count=100 via=late`, and answers "ok [RESULT]" or "error MESSAGE".
// It exits when its input ends. To add a command, mark any static method [Command]: its parameters are the keys.
using System.Globalization;
using System.Reflection;
using System.Text;

namespace Target;

[AttributeUsage(AttributeTargets.Method)]
sealed class CommandAttribute(string name) : Attribute
{
    public string Name => name;
}

static class Program
{
    // Keeps a method as a frame of its own, with one body for the life of the process.
    public const MethodImplOptions OwnFrame = MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization;

    static readonly Dictionary<string, MethodInfo> Commands = new();
    static readonly List<Func<string>> Background = new();

    static void Main(string[] arguments)
    {
        foreach (var type in typeof(Program).Assembly.GetTypes())
            foreach (var method in type.GetMethods(BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic))
                if (method.GetCustomAttribute<CommandAttribute>() is { } command)
                    Commands.Add(command.Name, method);
        Numbers.CompileEarly();

        Console.WriteLine($"ready {Process.GetCurrentProcess().Id} {Environment.Version}");
        foreach (var line in arguments) Console.WriteLine(Answer(line));
        using var input = new StreamReader(Console.OpenStandardInput());
        while (input.ReadLine() is { } line) Console.WriteLine(Answer(line));
    }

    static string Answer(string line)
    {
        try
        {
            return $"ok {Run(SplitWords(line))}".TrimEnd();
        }
        catch (Exception e)
        {
            return "error " + (e.InnerException ?? e).Message.Replace('\n', ' ');
        }
    }

    // `background COMMAND...` answers at once, and `join` collects the results.
    static string Run(List<string> words)
    {
        if (words[0] != "background") return Bind(words)();
        var command = Bind(words.GetRange(1, words.Count - 1));
        string result = null;
        var thread = StartThread("background", () => result = command());
        Background.Add(() => { thread.Join(); return result; });
        return "";
    }

    [Command("join")]
    static string Join()
    {
        var results = string.Join(' ', Background.ConvertAll(wait => wait()));
        Background.Clear();
        return results;
    }

    static Func<string> Bind(List<string> words)
    {
        if (!Commands.TryGetValue(words[0], out var method)) throw new ArgumentException($"no command {words[0]}");
        var parameters = method.GetParameters();
        var values = Array.ConvertAll(parameters, parameter => parameter.DefaultValue);
        foreach (var word in words.GetRange(1, words.Count - 1))
        {
            var pair = word.Split('=', 2);
            var index = Array.FindIndex(parameters, parameter => parameter.Name == pair[0]);
            if (index < 0 || pair.Length < 2) throw new ArgumentException($"{words[0]} does not take {word}");
            values[index] = Convert.ChangeType(pair[1], parameters[index].ParameterType, CultureInfo.InvariantCulture);
        }
        return () => Convert.ToString(method.Invoke(null, values), CultureInfo.InvariantCulture);
    }

    // Splits at spaces, except between single quotes.
    static List<string> SplitWords(string line)
    {
        var words = new List<string>();
        var word = new StringBuilder();
        var quoted = false;
        foreach (var c in line + " ")
        {
            if (c == '\'') quoted = !quoted;
            else if (c != ' ' || quoted) word.Append(c);
            else if (word.Length > 0) { words.Add(word.ToString()); word.Clear(); }
        }
        return words;
    }

    public static Thread StartThread(string name, ThreadStart body)
    {
        var thread = new Thread(body) { Name = name, IsBackground = true };
        thread.Start();
        return thread;
    }

    // Runs body(0) to body(count - 1) at once, on threads called "NAME-0" and so on, and waits for them.
    public static void OnThreads(string name, int count, Action<int> body)
    {
        var threads = new Thread[count];
        for (var i = 0; i < count; i++)
        {
            var index = i;
            threads[i] = StartThread($"{name}-{i}", () => body(index));
        }
        foreach (var thread in threads) thread.Join();
    }
}
