// The back office of a repair company, with one bug for each kind of incident. It was written without knowledge of
// the rules that it checks, so do not change a bug to suit a rule.
//
// "Fieldwork NAME" prints "ready" and does light work. A line of input starts the trouble, and the end of input ends
// the app. "Fieldwork --list" prints each NAME, a tab, and the methods of which a right answer names one.
using System.Runtime.InteropServices;
using Fieldwork;
using Fieldwork.Hosting;

if (args is ["--list"])
{
    foreach (var each in Modes.All)
        Console.WriteLine($"{each.Name}\t{each.Culprits}");
    return 0;
}
if (args is not [var name] || Modes.All.FirstOrDefault(each => each.Name == name) is not { } mode)
{
    Console.Error.WriteLine("Usage: Fieldwork NAME, with a name from Fieldwork --list");
    return 2;
}

var office = Office.Open();
mode.BeforeReady?.Invoke(office);
Console.WriteLine("ready");
if (Console.ReadLine() is not null)
    mode.Start(office);
Console.In.ReadToEnd();

// The runtime's shutdown waits for the finalizer thread, which one mode blocks.
Jobs.OnThread("shutdown", () =>
{
    Thread.Sleep(2000);
    _exit(0);
});
return 0;

[DllImport("libc")]
static extern void _exit(int status);
