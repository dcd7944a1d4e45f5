"""What the benchmarks share: the programs that they start, and their tables."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# A shell's background job ignores SIGINT. Its children would too, and dotnet-trace would then never stop.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "build/test-tools"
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


def print_rows(rows: list[Row]) -> None:
    print("| | eventpiped | Peer | Result | Met |\n|---|---|---|---|---|")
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


class Program:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def line(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline().strip() or sys.exit(f"{self.process.args!r} ended early")

    def ask(self, command: str) -> str:
        print(command, file=self.process.stdin, flush=True)
        return self.line().removeprefix("ok ")

    def interrupt(self) -> float:
        """Waits for its end, and gives the CPU seconds that it used."""
        self.process.send_signal(signal.SIGINT)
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


def shop_url(shop: Program) -> str:
    while not (url := re.search(r"http://127\.0\.0\.1:\d+", shop.line())):
        pass
    return url[0]
