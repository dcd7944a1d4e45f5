#!/usr/bin/env python3
"""Times info, convert and record beside TraceEvent and dotnet-trace, and exits 1 if a goal is missed.

Needs scripts/prepare-tests and a release build, on a machine with nothing else to do.
"""

import argparse
import json
import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import DOTNET, ROOT, SHOP, TARGET, TOOLS, Command, Row, output_of, print_rows, shop_url, started, wait_for

NO_STACKS = {"DOTNET_EventPipeEnableStackwalk": "0"}
# Copying bytes is much of our time and little of the peer's, so the size of the events matters.
WEB_PROVIDERS = {
    "requests": "Microsoft.AspNetCore.Hosting:0xFFFFFFFFFFFF:5,Microsoft-AspNetCore-Server-Kestrel:0xFFFFFFFFFFFF:5,"
                "Microsoft-Windows-DotNETRuntime:0x1C01D:5",
    "thread-pool": "Microsoft-Windows-DotNETRuntime:0x8001C01D:5,System.Diagnostics.Eventing.FrameworkEventSource:0x12:5",
}
FLOOD_OPTIONS = ["--providers", "Test-Numbers:0x1:4"]
DEFAULT_BUFFER_MIB = 32
INFO_GOALS = {"requests": 6, "thread-pool": 10}


@dataclass
class Flood:
    written: int
    missing: int
    cpu_seconds: float


class Bench:
    def __init__(self, binary: Path, folder: Path, runs: int) -> None:
        self.binary = binary
        self.folder = folder
        self.runs = runs

    def info(self, trace: Path) -> Any:
        return json.loads(output_of([self.binary, "info", "--json", trace]))

    def record_web_app(self, kind: str, events: int, stacks: bool) -> Path:
        trace = self.folder / f"{kind}.nettrace"
        with started(self.folder, SHOP, {} if stacks else NO_STACKS) as app:
            url = shop_url(app)
            load: Command = ["wrk", "-t1", "-c8", "-d1s", url + "/products/17"]
            for _ in range(self.runs):  # so that the trace's first tenth is as dense as the rest
                output_of(load)
            collect: Command = [TOOLS / "bin/dotnet-trace", "collect", "-p", str(app.process.pid), "-o", trace]
            with started(self.folder, [*collect, "--providers", WEB_PROVIDERS[kind]], {}, quiet=True) as recorder:
                wait_for("dotnet-trace", trace.exists)
                while trace.stat().st_size < 1000 or self.info(trace)["events"] < events:
                    if recorder.process.poll() is not None:
                        sys.exit("dotnet-trace ended early")
                    output_of(load)
                recorder.interrupt()
        return trace

    def against_trace_event(self, what: str, ours: Command, peer: Command, events: int, goal: int) -> Row:
        """Our time includes starting the program; the peer's is its second pass in one process."""
        our_times: list[float] = []
        peer_times: list[float] = []
        for _ in range(self.runs):
            warm = json.loads(output_of([DOTNET, TOOLS / "judge/release/Judge.dll", *peer]))
            if warm["events"] != events:
                sys.exit(f"TraceEvent saw {warm['events']} events, and we saw {events}")
            peer_times.append(warm["seconds"])
            start = time.perf_counter()
            subprocess.run([self.binary, *ours], check=True, stdout=subprocess.DEVNULL)
            our_times.append(time.perf_counter() - start)
        our_time, peer_time = statistics.median(our_times), statistics.median(peer_times)
        return Row(what, f"{our_time:.3f} s", f"{peer_time:.3f} s",
                   f"{peer_time / our_time:.1f} times as fast; goal {goal}", peer_time >= goal * our_time)

    def peak_kibibytes(self, arguments: Command) -> int:
        # A child of Python would begin with Python's own peak.
        figure = self.folder / "peak"
        subprocess.run(["time", "-f", "%M", "-o", figure, self.binary, *arguments], check=True,
                       stdout=subprocess.DEVNULL)
        return int(figure.read_text())

    def memory(self, command: list[str], short: Path, long: Path) -> Row:
        on_short, on_long = (self.peak_kibibytes([*command, trace]) for trace in (short, long))
        times = self.info(long)["events"] / self.info(short)["events"]
        return Row(f"memory of {' '.join(command)}", f"{on_short} KiB, then {on_long} KiB", "",
                   f"{on_long / on_short:.2f} times for {times:.1f} times the events; goal 1.1 at most",
                   on_long <= 1.1 * on_short)

    def flood(self, recorder_command: Command, seconds: float, buffer_mib: int = 256) -> Flood:
        trace = self.folder / "flood.nettrace"
        with started(self.folder, TARGET, NO_STACKS) as app:
            app.line()
            command = [*recorder_command, *FLOOD_OPTIONS, "--buffersize", str(buffer_mib), "-p", str(app.process.pid), "-o", trace]
            with started(self.folder, command, {}, quiet=True) as recorder:
                wait_for("the session", lambda: app.ask("enabled") == "true")
                written = int(app.ask(f"flood seconds={seconds}"))
                cpu_seconds = recorder.interrupt()
        kept = self.numbers_in(trace)
        trace.unlink()
        return Flood(written, written - kept, cpu_seconds)

    def against_dotnet_trace(self, seconds: float) -> Row:
        ours: list[Flood] = []
        peer: list[Flood] = []
        for _ in range(self.runs):
            ours.append(self.flood([self.binary, "record", "--no-stacks"], seconds))
            peer.append(self.flood([TOOLS / "bin/dotnet-trace", "collect"], seconds))

        def cpu(floods: list[Flood]) -> float:
            return statistics.median(flood.cpu_seconds for flood in floods)

        def describe(floods: list[Flood]) -> str:
            rate = statistics.median(flood.written for flood in floods) / seconds / 1e6
            return f"{cpu(floods):.2f} s of CPU, {rate:.1f} million/s, {sum(f.missing for f in floods)} lost"

        return Row(f"record a flood of {seconds} s", describe(ours), describe(peer),
                   f"{cpu(ours) / cpu(peer):.2f} of the CPU; goal 1 at most, and none lost",
                   cpu(ours) <= cpu(peer) and not any(flood.missing for flood in ours))

    def discarded_flood(self, seconds: float) -> Flood:
        """The runtime itself writes to a file in memory, so no reader can hold it up."""
        variables = {**NO_STACKS, "DOTNET_EnableEventPipe": "1", "DOTNET_EventPipeOutputStreaming": "1",
                     "DOTNET_EventPipeConfig": FLOOD_OPTIONS[1], "DOTNET_EventPipeCircularMB": f"{DEFAULT_BUFFER_MIB:x}",
                     "DOTNET_EventPipeRundown": "0"}
        with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
            trace = Path(memory, "flood.nettrace")
            with started(self.folder, TARGET, {**variables, "DOTNET_EventPipeOutputPath": str(trace)}) as app:
                app.line()
                written = int(app.ask(f"flood seconds={seconds}"))
                print("exit", file=app.process.stdin, flush=True)
                cpu_seconds = app.wait()
            return Flood(written, written - self.numbers_in(trace), cpu_seconds)

    def numbers_in(self, trace: Path) -> int:
        return sum(entry["count"] for entry in self.info(trace)["types"] if entry["provider"] == "Test-Numbers")

    def default_buffer_row(self, seconds: float) -> Row:
        ours = [self.flood([self.binary, "record", "--no-stacks"], seconds, DEFAULT_BUFFER_MIB) for _ in range(self.runs)]
        alone = [self.discarded_flood(seconds) for _ in range(self.runs)]

        def describe(floods: list[Flood]) -> str:
            shares = sorted(100 * flood.missing / flood.written for flood in floods)
            rate = statistics.median(flood.written for flood in floods) / seconds / 1e6
            return f"{shares[0]:.0f}% to {shares[-1]:.0f}% lost at {rate:.1f} million/s"

        return Row(f"a flood through a buffer of {DEFAULT_BUFFER_MIB} MiB", describe(ours),
                   f"with no reader at all: {describe(alone)}", "goal none lost", not any(flood.missing for flood in ours))

    def last_minutes_row(self, trace: Path, copies: int) -> Row:
        """A day's folder is made of copies of one trace, each with an earlier date in its header, name and file time."""
        day = self.folder / "day"
        day.mkdir()
        content = bytearray(trace.read_bytes())
        date_offset = content.index(b"Trace\x06") + 6
        for number in range(copies):
            begun = time.time() - 300 * number
            date = time.gmtime(begun)
            struct.pack_into("<8h", content, date_offset, *date[:2], 0, *date[2:6], 0)
            path = day / f"all-{time.strftime('%Y%m%dT%H%M%SZ', date)}-{copies - number}.nettrace"
            path.write_bytes(content)
            os.utime(path, (begun + 60, begun + 60))
        last = sorted(day.iterdir())[-1:]

        def seconds_for(paths: list[Path]) -> float:
            start = time.perf_counter()
            output_of([self.binary, "report", "--since", "-4m", *paths])
            return time.perf_counter() - start

        whole, alone = map(statistics.median, zip(*((seconds_for([day]), seconds_for(last)) for _ in range(3 * self.runs))))
        return Row(f"report --since on the last of {copies} files", f"{whole:.3f} s", f"{alone:.3f} s on that file alone",
                   f"{whole / alone:.2f} times as long; goal 1.1 at most", whole <= 1.1 * alone)

    def reading_rows(self, kind: str, events: int, stacks: bool) -> Iterator[Row]:
        long = self.record_web_app(kind, events, stacks)
        summary = self.info(long)
        count = summary["events"]
        print(f"The trace of {kind}: {count} events in {long.stat().st_size / 2**20:.0f} MiB", file=sys.stderr)
        yield self.against_trace_event(f"info, {kind}", ["info", long], ["--time-count", long], count, INFO_GOALS[kind])
        yield self.against_trace_event(f"convert --to jsonl, {kind}", ["convert", long, "--to", "jsonl"],
                                       ["--time-jsonl", long, os.devnull], count, 5)
        if stacks:
            return  # their names are at the end, so a part of the trace would need less memory
        # A copy of the first tenth has the same blocks as the whole, which a trimmed one would not.
        short = self.folder / "tenth.nettrace"
        with long.open("rb") as whole:
            short.write_bytes(whole.read(long.stat().st_size // 10))
        if kind == "thread-pool":
            yield self.last_minutes_row(short, 288)
        yield self.memory(["info"], short, long)
        yield self.memory(["convert", "--to", "jsonl"], short, long)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "build/release/eventpiped")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs; no goal applies")
    parser.add_argument("--only", choices=["reading", "flood"])
    parser.add_argument("--stacks", action="store_true", help="a trace with stacks, which only we then write out")
    options = parser.parse_args()
    for needed in (options.binary, DOTNET):
        if not needed.exists():
            sys.exit(f"{needed} is missing; build it, and run scripts/prepare-tests")

    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.binary.resolve(), Path(folder), runs=1 if options.quick else 5)
        if options.only != "flood":
            for kind in WEB_PROVIDERS:
                rows += bench.reading_rows(kind, 10_000 if options.quick else 2_000_000, options.stacks)
        if options.only != "reading":
            rows.append(bench.against_dotnet_trace(0.3 if options.quick else 5))
            rows.append(bench.default_buffer_row(0.3 if options.quick else 3))

    print_rows(rows)
    return 0 if options.quick or all(row.met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
