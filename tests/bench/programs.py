"""Real programs to trace: the C# compiler, Garnet, and a web app on EF Core. Each is fetched or built on first use."""

import itertools
import random
import shutil
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import DOTNET, ROOT, TOOLS, Command, Program, output_of, shop_url, started, wait_for

GARNET_VERSION = "2.2.13"
GARNET_KEYS = 50_000
LIBRARY = ROOT / "tests/report/programs/Library"
IMPLICIT_USINGS = ("System", "System.Collections.Generic", "System.IO", "System.Linq", "System.Net.Http",
                   "System.Threading", "System.Threading.Tasks", "Microsoft.AspNetCore.Builder",
                   "Microsoft.AspNetCore.Hosting", "Microsoft.AspNetCore.Http", "Microsoft.Extensions.Hosting",
                   "Microsoft.Extensions.Logging")


@dataclass
class Stepped:
    program: Program
    step: Callable[[], None]  # It has the program do one unit of work.


def with_sdk(script: str, *arguments: str | Path) -> Path:
    """Runs a script that can use scripts/dotnet.sh, and gives the path that it prints."""
    return Path(output_of(["bash", "-ec", f'. "$0"; use_sdk; {script}', ROOT / "scripts/dotnet.sh", *arguments]).strip())


def newest(pattern: str) -> Path:
    return max((TOOLS / "sdk").glob(pattern), key=lambda path: path.stat().st_mtime)


def find_compiler() -> Path:
    return newest("sdk/1?.*/Roslyn/bincore")


@contextmanager
def compiler_server(compiler: Path, folder: Path, client_variables: dict[str, str] | None = None) -> Iterator[Stepped]:
    (folder / "Usings.cs").write_text("".join(f"global using {name};\n" for name in IMPLICIT_USINGS))
    (folder / "references.rsp").write_text("".join(
        f'-reference:"{file}"\n' for pack in ("NETCore", "AspNetCore")
        for file in newest(f"packs/Microsoft.{pack}.App.Ref/*/ref/net1?.0").glob("*.dll")))
    pipe = f"{folder.parent.name}-{folder.name}"
    pipe_file = Path("/tmp", pipe)  # The server ignores TMPDIR for this.
    command: Command = [DOTNET, compiler / "csc.dll", f"-shared:{pipe}", "-nologo", "-optimize", "-nullable:enable",
                        "-out:Compiled.dll", "@references.rsp", "Usings.cs",
                        *(ROOT / "tests/dotnet/Fieldwork").glob("*.cs")]

    def compile_once() -> None:
        with started(folder, command, client_variables) as client:
            messages, _ = client.process.communicate()
            if client.process.returncode != 0:
                sys.exit(f"the compiler failed: {messages}")

    try:
        with started(folder, [DOTNET, compiler / "VBCSCompiler.dll", f"-pipename:{pipe}"], quiet=True) as server:
            wait_for("the compiler server", pipe_file.exists)
            yield Stepped(server, compile_once)
    finally:
        pipe_file.unlink(missing_ok=True)


def fetch_garnet() -> Path:
    folder = with_sdk('''folder=$tools/garnet-$1
        install() { [ -x "$folder/garnet-server" ] || dotnet tool install garnet-server --version "$1" --tool-path "$folder"; }
        with_lock garnet install "$1" >&2
        echo "$folder"''', GARNET_VERSION)
    return next(folder.glob(".store/**/net10.0/any/GarnetServer.dll"))


def garnet_batch(commands: list[str]) -> bytes:
    return "".join(f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)
                   for words in map(str.split, [*commands, "PING"])).encode()


def ask_garnet(connection: socket.socket, batch: bytes) -> None:
    connection.sendall(batch)
    replies = b"\r\n"
    while not replies.endswith(b"+PONG\r\n"):
        replies += connection.recv(1 << 16) or sys.exit("Garnet closed the connection")
    if b"\r\n-" in replies:
        sys.exit(f"Garnet answered with an error: {replies[replies.index(b'-'):][:200]!r}")


def garnet_commands(key: int) -> list[str]:
    return [f"SET page:{key} {key:0100}", f"GET page:{key // 2}", f"GET page:{key // 3}", f"INCR hits:{key % 1000}",
            f"HSET user:{key % 1000} field{key % 7} {key}", f"ZADD scores {key} player{key % 1000}", "ZRANGE scores 0 9"]


@contextmanager
def garnet_server(server: Path, folder: Path) -> Iterator[Stepped]:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with started(folder, [DOTNET, server, "--bind", "127.0.0.1", "--port", str(port), "--memory", "256m",
                          "--index", "16m"]) as garnet:
        if not any("Ready to accept connections" in line for line in garnet.process.stdout or ()):
            sys.exit("Garnet ended early")
        with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
            for first in range(0, GARNET_KEYS, 500):
                ask_garnet(connection, garnet_batch([garnet_commands(key)[0] for key in range(first, first + 500)]))
            generator = random.Random(1)
            batches = itertools.cycle([
                garnet_batch([command for key in generator.sample(range(GARNET_KEYS), 30) for command in garnet_commands(key)])
                for _ in range(1000)])
            yield Stepped(garnet, lambda: ask_garnet(connection, next(batches)))


def build_library() -> Path:
    if not shutil.which("wrk"):
        sys.exit("wrk is missing; install it")
    return with_sdk('build_program "$1"', LIBRARY) / "release/Library.dll"


@contextmanager
def library_server(app: Path, folder: Path) -> Iterator[tuple[Program, str]]:
    """Gives the program and its URL."""
    with started(folder, [DOTNET, app, "--urls", "http://127.0.0.1:0"]) as library:
        yield library, shop_url(library)


def library_load(url: str, connections: int, seconds: float, pause_ms: int, write_percent: int = 0) -> Command:
    """A write waits for the disk, and makes the readers wait, which would hide small costs."""
    return ["wrk", "-t1", f"-c{connections}", f"-d{max(1, round(seconds))}s", "--timeout", "30s", "--latency",
            "-s", LIBRARY / "load.lua", url, "--", str(pause_ms), str(write_percent)]
