// Usage: Incidents async|threads INCIDENT
// Does light, healthy work. A line on standard input starts the incident, and the end of the input ends the app.
namespace Incidents;

static class Program
{
    static volatile bool troubled;

    public static bool Troubled => troubled;

    static void Main(string[] args)
    {
        if (!Stalls.Start(args[0], args[1]))
        {
            if (args[0] == "async") Service.Start(args[1]);
            else Worker.Start(args[1]);
        }
        Console.WriteLine("ready");
        while (Console.ReadLine() != null) troubled = true;
    }
}
