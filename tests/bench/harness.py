"""What the benchmarks share: the programs that they start, and their tables."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# A shell's background job ignores SIGINT. Its children would too, and dotnet-trace would then never stop.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "build/test-tools"
# Those of the built-in default that have a session for only a part of the time.
OCCASIONAL_POLICIES = {"threads", "allocations", "origins", "waits"}
DOTNET = TOOLS / "runtimes/10/dotnet"

Command = list[str | Path]

TARGET: Command = [DOTNET, TOOLS / "target/release_net6.0/Target.dll"]
SHOP: Command = [DOTNET, TOOLS / "shop/release/Shop.Api.dll", "--urls", "http://127.0.0.1:0",
                 # It watches every file below its content root, which must not be where the traces go.
                 "--contentRoot", TOOLS / "shop/release"]


@dataclass
class Row:
    what: str
    ours: str
    peer: str
    result: str
    met: bool


def print_rows(rows: list[Row], peer: str = "Peer") -> None:
    print(f"| | eventpiped | {peer} | Result | Met |\n|---|---|---|---|---|")
    for row in rows:
        print(f"| {row.what} | {row.ours} | {row.peer} | {row.result} | {'yes' if row.met else 'NO'} |")


def output_of(command: Command) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.05)


def figure(file: Path, name: str) -> int:
    """From a file such as /proc/PID/status."""
    return int(file.read_text().split(f"\n{name}:")[1].split()[0])


def cpu_seconds_of(pid: int) -> float:
    """Of all its threads, from the clock that clock_getcpuclockid() would give; /proc counts only whole ticks."""
    return time.clock_gettime(~pid << 3 | 2)


class Program:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def line(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline().strip() or sys.exit(f"{self.process.args!r} ended early")

    def ask(self, command: str) -> str:
        print(command, file=self.process.stdin, flush=True)
        return self.line().removeprefix("ok ")

    def children(self) -> list[int]:
        """The daemon has one, the standby."""
        pid = self.process.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def interrupt(self) -> float:
        """Waits for its end, and gives the CPU seconds that it and its children used."""
        of_children = sum(map(cpu_seconds_of, self.children()))
        self.process.send_signal(signal.SIGINT)
        return self.wait() + of_children

    def wait(self) -> float:
        """Gives the CPU seconds that it used."""
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        if self.process.returncode != 0:
            sys.exit(f"{self.process.args!r} failed")
        return usage.ru_utime + usage.ru_stime


@contextmanager
def started(folder: Path, command: Command, variables: dict[str, str] | None = None,
            quiet: bool = False) -> Iterator[Program]:
    """Runs it with `folder` as its TMPDIR, and kills it at the end."""
    environment = {**os.environ, "TMPDIR": str(folder), "DOTNET_ROOT": str(TOOLS / "sdk"), **(variables or {})}
    with subprocess.Popen(command, env=environment, cwd=folder, text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL if quiet else subprocess.PIPE) as process:
        try:
            yield Program(process)
        finally:
            process.kill()


@contextmanager
def new_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


class DaemonBench:
    """Runs daemons that keep their state in the folder that they are given."""

    def __init__(self, binary: Path) -> None:
        for needed in (binary, DOTNET):
            if not needed.exists():
                sys.exit(f"{needed} is missing; build it, and run scripts/prepare-tests")
        if Path("/etc/eventpiped").exists():
            sys.exit("/etc/eventpiped would take the place of the built-in policies; measure on a machine without it")
        self.binary = binary.resolve()

    def status(self, folder: Path) -> Any:
        return json.loads(output_of([self.binary, "status", "--json", "--state-directory", folder / "state"]))

    def streaming(self, folder: Path) -> int:
        return sum(recording["state"] == "streaming" and recording["policy"] not in OCCASIONAL_POLICIES
                   for recording in self.status(folder)["recordings"])

    @contextmanager
    def daemon(self, folder: Path, *options: str) -> Iterator[Program]:
        command: Command = [self.binary, "run", "--log-level", "warning", "--state-directory", "state", *options]
        with started(folder, command) as daemon:
            wait_for("the daemon", (folder / "state/control.sock").exists)
            yield daemon


def shop_url(shop: Program) -> str:
    while not (url := re.search(r"http://127\.0\.0\.1:\d+", shop.line())):
        pass
    return url[0]
