// The process itself: its environment, its children and its end.
namespace Target;

static class Lifetime
{
    [Command("ping")]
    static string Ping() => "pong";

    [Command("env")]
    static string Variable(string name = "PATH") => Environment.GetEnvironmentVariable(name) ?? "(unset)";

    // Runs a copy of this app, which inherits the environment, through one command. Returns its pid once it has exited.
    [Command("child")]
    static int Child(string command = "ping")
    {
        var start = new ProcessStartInfo(Process.GetCurrentProcess().MainModule.FileName)
        {
            ArgumentList = { typeof(Lifetime).Assembly.Location, command },
            RedirectStandardInput = true,
            RedirectStandardOutput = true,
        };
        using var child = Process.Start(start);
        child.StandardInput.Close();
        var output = child.StandardOutput.ReadToEnd();
        child.WaitForExit();
        return output.Contains("\nok") ? child.Id : throw new InvalidOperationException($"the child said: {output}");
    }

    // Starts a child that outlives this process, with whatever descriptors the runtime lets it inherit.
    [Command("spawn")]
    static int Spawn() => Process.Start("sleep", "120").Id;

    [Command("exit")]
    static void Exit(int code = 0) => Environment.Exit(code);

    // Dies of an unhandled exception.
    [Command("crash")]
    static void Crash() => Program.StartThread("crasher", () => throw new InvalidOperationException("planted crash")).Join();
}
