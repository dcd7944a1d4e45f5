#!/usr/bin/env python3
"""Runs real, healthy programs under the built-in default; exits 1 if any of them gets a finding.

Needs scripts/prepare-tests and wrk. The programs are fetched and built on first use.
"""

import argparse
import json
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "bench"))
from harness import (DOTNET, ROOT, TOOLS, Command, DaemonBench, Program, cpu_seconds_of, output_of, shop_url, started,
                     wait_for)

GARNET_VERSION = "2.2.13"
GARNET_KEYS = 50_000
LIBRARY = ROOT / "tests/report/programs/Library"
IMPLICIT_USINGS = ("System", "System.Collections.Generic", "System.IO", "System.Linq", "System.Net.Http",
                   "System.Threading", "System.Threading.Tasks", "Microsoft.AspNetCore.Builder",
                   "Microsoft.AspNetCore.Hosting", "Microsoft.AspNetCore.Http", "Microsoft.Extensions.Hosting",
                   "Microsoft.Extensions.Logging")


@dataclass
class Load:
    seconds: float
    light: bool

    def repeat(self, step: Callable[[], object], light_pause: float) -> None:
        end = time.monotonic() + self.seconds
        while time.monotonic() < end:
            step()
            if self.light:
                time.sleep(light_pause)


@dataclass
class Subject:
    fetch: Callable[[], Path]
    # It starts what was fetched in a folder, loads it, and then yields with the program still running.
    exercise: Callable[[Path, Path, Load], AbstractContextManager[Program]]


def with_sdk(script: str, *arguments: str | Path) -> Path:
    """Runs a script that can use scripts/dotnet.sh, and gives the path that it prints."""
    return Path(output_of(["bash", "-ec", f'. "$0"; use_sdk; {script}', ROOT / "scripts/dotnet.sh", *arguments]).strip())


def newest(pattern: str) -> Path:
    return max((TOOLS / "sdk").glob(pattern), key=lambda path: path.stat().st_mtime)


def find_compiler() -> Path:
    return newest("sdk/1?.*/Roslyn/bincore")


@contextmanager
def exercise_compiler(compiler: Path, folder: Path, load: Load) -> Iterator[Program]:
    (folder / "Usings.cs").write_text("".join(f"global using {name};\n" for name in IMPLICIT_USINGS))
    (folder / "references.rsp").write_text("".join(
        f'-reference:"{file}"\n' for pack in ("NETCore", "AspNetCore")
        for file in newest(f"packs/Microsoft.{pack}.App.Ref/*/ref/net1?.0").glob("*.dll")))
    pipe = f"{folder.parent.name}-compiler"
    pipe_file = Path("/tmp", pipe)  # The server ignores TMPDIR for this.
    command: Command = [DOTNET, compiler / "csc.dll", f"-shared:{pipe}", "-nologo", "-optimize", "-nullable:enable",
                        "-out:Compiled.dll", "@references.rsp", "Usings.cs",
                        *(ROOT / "tests/dotnet/Fieldwork").glob("*.cs")]

    def compile_once() -> None:
        with started(folder, command) as client:
            messages, _ = client.process.communicate()
            if client.process.returncode != 0:
                sys.exit(f"the compiler failed: {messages}")

    try:
        with started(folder, [DOTNET, compiler / "VBCSCompiler.dll", f"-pipename:{pipe}"], quiet=True) as server:
            wait_for("the compiler server", pipe_file.exists)
            load.repeat(compile_once, light_pause=4)
            yield server
    finally:
        pipe_file.unlink(missing_ok=True)


def fetch_garnet() -> Path:
    folder = with_sdk('''folder=$tools/garnet-$1
        install() { [ -x "$folder/garnet-server" ] || dotnet tool install garnet-server --version "$1" --tool-path "$folder"; }
        with_lock garnet install "$1" >&2
        echo "$folder"''', GARNET_VERSION)
    return next(folder.glob(".store/**/net10.0/any/GarnetServer.dll"))


def ask_garnet(connection: socket.socket, commands: list[str]) -> None:
    request = "".join(f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)
                      for words in map(str.split, [*commands, "PING"]))
    connection.sendall(request.encode())
    replies = b"\r\n"
    while not replies.endswith(b"+PONG\r\n"):
        replies += connection.recv(1 << 16) or sys.exit("Garnet closed the connection")
    if b"\r\n-" in replies:
        sys.exit(f"Garnet answered with an error: {replies[replies.index(b'-'):][:200]!r}")


def garnet_commands(key: int) -> list[str]:
    return [f"SET page:{key} {key:0100}", f"GET page:{key // 2}", f"GET page:{key // 3}", f"INCR hits:{key % 1000}",
            f"HSET user:{key % 1000} field{key % 7} {key}", f"ZADD scores {key} player{key % 1000}", "ZRANGE scores 0 9"]


@contextmanager
def exercise_garnet(server: Path, folder: Path, load: Load) -> Iterator[Program]:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with started(folder, [DOTNET, server, "--bind", "127.0.0.1", "--port", str(port), "--memory", "256m",
                          "--index", "16m"]) as garnet:
        if not any("Ready to accept connections" in line for line in garnet.process.stdout or ()):
            sys.exit("Garnet ended early")
        with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
            for first in range(0, GARNET_KEYS, 500):
                ask_garnet(connection, [garnet_commands(key)[0] for key in range(first, first + 500)])
            batches = [[command for key in random.sample(range(GARNET_KEYS), 30) for command in garnet_commands(key)]
                       for _ in range(1000)]
            load.repeat(lambda: ask_garnet(connection, random.choice(batches)), light_pause=0.01)
            yield garnet


def build_library() -> Path:
    if not shutil.which("wrk"):
        sys.exit("wrk is missing; install it")
    return with_sdk('build_program "$1"', LIBRARY) / "release/Library.dll"


@contextmanager
def exercise_library(app: Path, folder: Path, load: Load) -> Iterator[Program]:
    connections, pause_ms = (2, 50) if load.light else (16, 0)
    with started(folder, [DOTNET, app, "--urls", "http://127.0.0.1:0"]) as library:
        summary = output_of(["wrk", "-t1", f"-c{connections}", f"-d{max(1, round(load.seconds))}s", "--timeout", "30s",
                             "-s", LIBRARY / "load.lua", shop_url(library), "--", str(pause_ms)])
        if "Non-2xx" in summary or "Socket errors" in summary or " 0 requests in" in summary:
            sys.exit(f"the web app was not healthy:\n{summary}")
        yield library


SUBJECTS = {"compiler": Subject(find_compiler, exercise_compiler), "garnet": Subject(fetch_garnet, exercise_garnet),
            "ef-core": Subject(build_library, exercise_library)}


def count_findings(bench: DaemonBench, name: str, fetched: Path, folder: Path, load: Load) -> int:
    """Records one program, and prints its findings."""
    folder.mkdir()
    command: Command = ["sh", "-c", 'exec "$0" run --state-directory state 2>daemon.log', bench.binary]
    with started(folder, command, quiet=True) as daemon:
        wait_for("the daemon", (folder / "state/control.sock").exists)
        began = time.monotonic()
        with SUBJECTS[name].exercise(fetched, folder, load) as program:
            if program.process.poll() is not None:
                sys.exit(f"{name} ended early")
            cores = cpu_seconds_of(program.process.pid) / (time.monotonic() - began)
            # The daemon stops first, as it would rightly report that the program was killed.
            daemon.interrupt()

    report = subprocess.run([bench.binary, "report", "traces", "--format", "json"], cwd=folder, check=True,
                            stdout=subprocess.PIPE, text=True)
    processes = json.loads(report.stdout)["processes"]
    if not any(process["pid"] == program.process.pid for process in processes):
        sys.exit(f"{name} is not in the report, so nothing was judged")
    findings = [finding["text"] for process in processes for finding in process["findings"]]
    findings += (line for line in (folder / "daemon.log").read_text().splitlines() if " finding " in line)
    print("\n  ".join([f"{name}: {load.seconds:.0f} s at {cores:.2f} cores, findings: {len(findings)}", *findings]),
          flush=True)
    return len(findings)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "build/release/eventpiped")
    parser.add_argument("--minutes", type=float, default=60, help="for all programs together; default 60")
    parser.add_argument("--only", choices=SUBJECTS)
    parser.add_argument("--at-once", action="store_true", help="run the programs side by side, each for the whole time")
    parser.add_argument("--light", action="store_true", help="load each with about a tenth of a core, not fully")
    parser.add_argument("--keep", action="store_true", help="keep the traces and logs even if there is no finding")
    options = parser.parse_args()
    if not options.minutes > 0:
        parser.error("--minutes must be above 0")

    bench = DaemonBench(options.binary)
    fetched = {name: subject.fetch() for name, subject in SUBJECTS.items() if options.only in (None, name)}
    load = Load(60 * options.minutes / (1 if options.at_once else len(fetched)), options.light)
    work = Path(tempfile.mkdtemp(prefix="healthy-"))
    print(f"Traces and logs go to {work}, which stays after a finding or a failure.", flush=True)

    def run(name: str) -> int:
        return count_findings(bench, name, fetched[name], work / name, load)

    with ThreadPoolExecutor(len(fetched)) as pool:
        findings = sum(pool.map(run, fetched) if options.at_once else map(run, fetched))
    if not findings and not options.keep:
        shutil.rmtree(work)
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
