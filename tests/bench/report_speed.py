#!/usr/bin/env python3
"""Times `report` against `info` on a trace of a real program, and on one with ten times the events.
Then measures its memory on the traces of thousands of short processes.

Usage: tests/bench/report_speed.py [BINARY] [--rounds N] [--processes N]     Run scripts/prepare-tests first.
Exits with 1 if `report` takes more than 4 times as long as `info`, does not scale, or needs 64 MiB for the processes.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "build/test-tools"
# GC, allocations, JIT, locks, exceptions, the thread pool, waits and the sampler, all with stacks.
PROVIDERS = "Microsoft-Windows-DotNETRuntime:0x4000001c011:5,Microsoft-DotNETCore-SampleProfiler:0:4"
ROUND = ["throw count=5000", "allocate megabytes=300", "convoy rounds=20 hold=1", "split seconds=0.5"]
REPEATS = 7
TARGET = [str(TOOLS / "runtimes/10/dotnet"), str(TOOLS / "target/release_net6.0/Target.dll")]
MOST_FLEET_MIB = 64


@dataclass
class Reading:
    events: int
    info_seconds: float
    report_seconds: float
    memory_kib: int
    page_bytes: int


def record(path: Path, rounds: int) -> None:
    environment = os.environ | {
        "TMPDIR": str(path.parent),
        "DOTNET_EnableEventPipe": "1",
        "DOTNET_EventPipeConfig": PROVIDERS,
        "DOTNET_EventPipeOutputPath": str(path),
    }
    commands = ["sleepers count=50", *ROUND * rounds]
    subprocess.run(TARGET + commands, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)


def median_seconds(command: list[str]) -> float:
    times: list[float] = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def memory_and_page_size(command: list[str]) -> tuple[int, int]:
    """The page is written last and overfills a small pipe, so the peak can be read while the program waits."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0, pipesize=4096) as child:
        assert child.stdout is not None
        first = child.stdout.read(1)
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())[0]
        return int(peak), len(first) + len(child.stdout.read())


def measure(binary: str, trace: Path) -> Reading:
    info = [binary, "info", str(trace), "--json"]
    report = [binary, "report", str(trace), "--format", "html"]
    events: int = json.loads(subprocess.check_output(info))["events"]
    return Reading(events, median_seconds(info), median_seconds(report), *memory_and_page_size(report))


def make_fleet(binary: str, folder: Path, processes: int) -> Path:
    """Records one short process, and copies its trace under other instance ids."""
    trace = folder / "one.nettrace"
    subprocess.run([binary, "record", "-o", str(trace), "--cpu", "--preset", "gc,exceptions", "--",
                    *TARGET, "throw count=20", "allocate megabytes=20"], env=os.environ | {"TMPDIR": str(folder)},
                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    report = subprocess.check_output([binary, "report", str(trace), "--format", "json"])
    instance: str = json.loads(report)["processes"][0]["instance"]
    original = trace.read_bytes()
    fleet = folder / "fleet"
    fleet.mkdir()
    for index in range(processes):
        other = str(uuid.uuid4())[:len(instance)]
        (fleet / f"{index}.nettrace").write_bytes(original.replace(instance.encode("utf-16-le"), other.encode("utf-16-le")))
    return fleet


def peak_mib(command: list[str]) -> float:
    """The kernel's figure includes what this script held at the fork, which is less than the report needs."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        sys.exit(f"{command} failed")
    return usage.ru_maxrss / 1024


def fleet_fits(binary: str, processes: int) -> bool:
    peaks: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        fleet = make_fleet(binary, Path(folder), processes)
        for form in ("text", "json", "html"):
            peaks.append(peak_mib([binary, "report", str(fleet), "--format", form]))
            print(f"{processes} processes as {form}: {peaks[-1]:.1f} MiB")
    return max(peaks) < MOST_FLEET_MIB


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", default=str(ROOT / "build/release/eventpiped"))
    parser.add_argument("--rounds", type=int, default=6, help="of work in the smaller trace, about a second each")
    parser.add_argument("--processes", type=int, default=5249, help="short ones, in one report")
    arguments = parser.parse_args()

    readings: list[Reading] = []
    print(f"{'events':>10} {'info':>8} {'report':>8} {'ratio':>6} {'memory':>10} {'page':>9}")
    with tempfile.TemporaryDirectory() as folder:
        for rounds in (arguments.rounds, 10 * arguments.rounds):
            trace = Path(folder) / f"{rounds}.nettrace"
            record(trace, rounds)
            one = measure(arguments.binary, trace)
            readings.append(one)
            print(
                f"{one.events:>10} {one.info_seconds:>7.3f}s {one.report_seconds:>7.3f}s "
                f"{one.report_seconds / one.info_seconds:>6.1f} {one.memory_kib / 1024:>6.1f} MiB "
                f"{one.page_bytes / 1e6:>6.2f} MB"
            )

    small, large = readings
    events = large.events / small.events
    seconds = large.report_seconds / small.report_seconds
    memory = large.memory_kib / small.memory_kib
    print(f"{events:.1f} times the events took {seconds:.1f} times as long and {memory:.2f} times the memory")
    quick = all(one.report_seconds <= 4 * one.info_seconds for one in readings)
    fits = fleet_fits(arguments.binary, arguments.processes)
    return 0 if quick and fits and seconds <= 1.3 * events and memory <= 2 else 1


if __name__ == "__main__":
    sys.exit(main())
