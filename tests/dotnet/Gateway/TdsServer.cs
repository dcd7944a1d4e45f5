// It stands in for SQL Server, which the tests cannot install. It accepts any login, and ends each statement after
// 300 ms, without rows.
using System.Net;
using System.Net.Sockets;

namespace Gateway;

static class TdsServer
{
    const byte PreLogin = 0x12, Login = 0x10;

    // Version 16, and no encryption.
    static readonly byte[] Greeting = [0, 0, 11, 0, 6, 1, 0, 17, 0, 1, 0xFF, 16, 0, 0, 0, 0, 0, 2];
    // TDS 7.4, from a server without a name.
    static readonly byte[] LoginAccepted = [0xAD, 10, 0, 1, 0x74, 0, 0, 4, 0, 16, 0, 0, 0];
    static readonly byte[] Done = [0xFD, .. new byte[12]];

    public static int Start()
    {
        var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        Task.Run(async () => { while (true) _ = Serve(await listener.AcceptTcpClientAsync()); });
        return ((IPEndPoint)listener.LocalEndpoint).Port;
    }

    static async Task Serve(TcpClient client)
    {
        using var stream = client.GetStream();
        var header = new byte[8];
        while (await stream.ReadAtLeastAsync(header, header.Length, throwOnEndOfStream: false) == header.Length)
        {
            await stream.ReadExactlyAsync(new byte[(header[2] << 8 | header[3]) - header.Length]);
            byte[] answer = header[0] switch { PreLogin => Greeting, Login => [.. LoginAccepted, .. Done], _ => Done };
            if (answer == Done) await Task.Delay(300);
            await stream.WriteAsync((byte[])[4, 1, 0, (byte)(header.Length + answer.Length), 0, 0, 1, 0, .. answer]);
        }
    }
}
