#!/usr/bin/env python3
"""Times info, convert and record beside TraceEvent and dotnet-trace, and exits 1 if a goal is missed.

Needs scripts/prepare-tests and a release build, on a machine with nothing else to do.
"""

import argparse
import json
import os
import statistics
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
FLOOD_OPTIONS = ["--providers", "Test-Numbers:0x1:4", "--buffersize", "256"]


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

    def flood(self, recorder_command: Command, seconds: float) -> Flood:
        trace = self.folder / "flood.nettrace"
        with started(self.folder, TARGET, NO_STACKS) as app:
            app.line()
            command = [*recorder_command, *FLOOD_OPTIONS, "-p", str(app.process.pid), "-o", trace]
            with started(self.folder, command, {}, quiet=True) as recorder:
                wait_for("the session", lambda: app.ask("enabled") == "true")
                written = int(app.ask(f"flood seconds={seconds}"))
                cpu_seconds = recorder.interrupt()
        kept = sum(entry["count"] for entry in self.info(trace)["types"] if entry["provider"] == "Test-Numbers")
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

    def reading_rows(self, kind: str, events: int, stacks: bool) -> Iterator[Row]:
        long = self.record_web_app(kind, events, stacks)
        summary = self.info(long)
        count = summary["events"]
        print(f"The trace of {kind}: {count} events in {long.stat().st_size / 2**20:.0f} MiB", file=sys.stderr)
        yield self.against_trace_event(f"info, {kind}", ["info", long], ["--time-count", long], count, 8)
        yield self.against_trace_event(f"convert --to jsonl, {kind}", ["convert", long, "--to", "jsonl"],
                                       ["--time-jsonl", long, os.devnull], count, 3)
        if stacks:
            return  # their names are at the end, so a part of the trace would need less memory
        # A copy of the first tenth has the same blocks as the whole, which a trimmed one would not.
        short = self.folder / "tenth.nettrace"
        with long.open("rb") as whole:
            short.write_bytes(whole.read(long.stat().st_size // 10))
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

    print_rows(rows)
    return 0 if options.quick or all(row.met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
