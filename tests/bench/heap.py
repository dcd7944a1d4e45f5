#!/usr/bin/env python3
"""Times `heap` against dotnet-gcdump, from the command to the answer, and measures its memory.

Usage: tests/bench/heap.py [BINARY] [--objects N]     Run scripts/prepare-tests first.
The heaps are linked lists of N and of 5 N objects. By default that needs 8 GiB of memory and 3 GiB of disk.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, TARGET, TOOLS, Command, DaemonBench, Row, figure, new_folder, print_rows, started, wait_for

GCDUMP = TOOLS / "bin/dotnet-gcdump"


@dataclass
class Run:
    seconds: float
    peak_bytes: int
    output: str


def measure(folder: Path, command: Command) -> Run:
    environment = {**os.environ, "TMPDIR": str(folder), "DOTNET_ROOT": str(TOOLS / "sdk")}
    began = time.monotonic()
    with subprocess.Popen(command, env=environment, cwd=folder, text=True, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{command!r} failed")
    return Run(time.monotonic() - began, usage.ru_maxrss * 1024, output)


def our_heap(bench: DaemonBench, folder: Path, pid: int, links: int) -> Run:
    run = measure(folder, [bench.binary, "heap", "-p", str(pid), "--json", "--state-directory", "state"])
    counted = next(row["count"] for row in json.loads(run.output)["types"] if row["type"] == "Target.Link")
    if counted != links:
        sys.exit(f"counted {counted} objects of {links}")
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", type=Path, default=ROOT / "build/release/eventpiped")
    parser.add_argument("--objects", type=int, default=10_000_000)
    arguments = parser.parse_args()
    bench = DaemonBench(arguments.binary)
    count: int = arguments.objects

    with new_folder() as folder, started(folder, TARGET) as target:
        pid = int(target.line().split()[1])
        target.ask(f"leak-chain count={count} both=true")
        ours = our_heap(bench, folder, pid, count)
        collect = measure(folder, [GCDUMP, "collect", "-p", str(pid), "-t", "600", "-o", "theirs.gcdump"])
        report = measure(folder, [GCDUMP, "report", "theirs.gcdump"])
        target.ask(f"leak-chain count={4 * count} both=true")
        with bench.daemon(folder) as daemon:
            wait_for("the recordings", lambda: bench.streaming(folder) > 0)
            large = our_heap(bench, folder, pid, 5 * count)
            daemon_kib = figure(Path(f"/proc/{daemon.process.pid}/status"), "VmHWM")

    their_seconds = collect.seconds + report.seconds
    their_bytes = max(collect.peak_bytes, report.peak_bytes)
    growth = large.seconds / ours.seconds
    rows = [
        Row(f"Time for {count:,} objects", f"{ours.seconds:.1f} s", f"{their_seconds:.1f} s",
            f"{their_seconds / ours.seconds:.1f} times as fast", their_seconds >= 3 * ours.seconds),
        Row("Memory for each object", f"{ours.peak_bytes / count:.0f} bytes", f"{their_bytes / count:.0f} bytes",
            "at most 48", ours.peak_bytes <= 48 * count),
        Row(f"Time for {5 * count:,} objects", f"{large.seconds:.1f} s", "", f"{growth:.1f} times as long", growth <= 6.5),
        Row("Memory for each of those", f"{large.peak_bytes / (5 * count):.0f} bytes", "", "at most 48",
            large.peak_bytes <= 48 * 5 * count),
        Row("The daemon's peak meanwhile", f"{daemon_kib / 1024:.0f} MiB", "", "under 32 MiB", daemon_kib < 32 * 1024),
    ]
    print_rows(rows, "dotnet-gcdump")
    sys.exit(0 if all(row.met for row in rows) else 1)


if __name__ == "__main__":
    main()
