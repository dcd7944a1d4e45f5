#!/usr/bin/env python3
"""Measures the daemon's memory and idle CPU beside dotnet-trace and dotnet-counters; exits 1 if a goal is missed.

Needs scripts/prepare-tests, wrk and a release build, on a machine with nothing else to do.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import (ROOT, SHOP, TARGET, TOOLS, Command, DaemonBench, Program, Row, cpu_seconds_of, figure, new_folder,
                     output_of, print_rows, shop_url, started, wait_for)

MANY_POLICY = """
policies:
  runtime: {presets: [gc, counters], sinks: [disk]}
sinks:
  disk: {type: file, directory: traces}
"""
RING_MIB = 16
RING_POLICY = f"""
policies:
  flood:
    presets: [exceptions]
    providers: [{{name: Test-Numbers, keywords: 0x1}}]
    stacks: false
    sinks: [ring, disk]
sinks:
  ring: {{type: ring, directory: dumps, keep: {{size: {RING_MIB}MiB}}}}
  disk: {{type: file, directory: traces, retain: {{size: 64MiB}}}}
triggers:
  thrown: {{when: {{exception: System.InvalidOperationException}}, dump: ring}}
"""
GC_START = ("Microsoft-Windows-DotNETRuntime", 1)


@dataclass
class Footprint:
    peak_mib: float
    idle_percent: float


def peak_mib(program: Program) -> float:
    """With the pages that only its children have now."""
    private = sum(figure(Path(f"/proc/{child}/smaps_rollup"), name)
                  for child in program.children() for name in ("Private_Clean", "Private_Dirty"))
    return (figure(Path(f"/proc/{program.process.pid}/status"), "VmHWM") + private) / 1024


def cpu_seconds(program: Program) -> float:
    return sum(map(cpu_seconds_of, [program.process.pid, *program.children()]))


def wake_ups(program: Program) -> int:
    return sum(figure(status, "voluntary_ctxt_switches") for pid in [program.process.pid, *program.children()]
               for status in Path(f"/proc/{pid}/task").glob("*/status"))


class Bench(DaemonBench):
    def __init__(self, binary: Path, seconds: float) -> None:
        super().__init__(binary)
        self.seconds = seconds

    @contextmanager
    def collecting(self, tool: str, folder: Path, app: Program) -> Iterator[Program]:
        """Each tool with its own defaults."""
        if tool == "eventpiped":
            with self.daemon(folder) as daemon:
                wait_for("the default policies", lambda: self.streaming(folder) == 4)
                yield daemon
            return
        command: Command = [TOOLS / "bin" / tool, "collect", "-p", str(app.process.pid), "-o", "collected"]
        with started(folder, command, quiet=True) as peer:
            wait_for(tool, lambda: list(folder.glob("collected*")))
            yield peer

    def beside_shop(self, tool: str) -> Footprint:
        with new_folder() as folder, started(folder, SHOP) as shop:
            url = shop_url(shop)
            with self.collecting(tool, folder, shop) as collector:
                for path in ("/products/17", "/search/number-7", "/checkout/17"):
                    output_of(["wrk", "-t1", "-c16", f"-d{max(1, round(self.seconds / 3))}s", url + path])
                time.sleep(self.seconds / 3)  # for the app's compiler and thread pool to come to rest
                before = cpu_seconds(collector)
                time.sleep(self.seconds)
                return Footprint(peak_mib(collector), 100 * (cpu_seconds(collector) - before) / self.seconds)

    def one_app_rows(self) -> Iterator[Row]:
        ours, trace, counters = map(self.beside_shop, ("eventpiped", "dotnet-trace", "dotnet-counters"))
        share = ours.peak_mib / trace.peak_mib
        yield Row("peak resident memory, one app under load", f"{ours.peak_mib:.1f} MiB",
                  f"dotnet-trace {trace.peak_mib:.1f} MiB, dotnet-counters {counters.peak_mib:.1f} MiB",
                  f"{share:.2f} of dotnet-trace's; goal 16 MiB at most", ours.peak_mib <= 16)
        yield Row("CPU with that app idle", f"{ours.idle_percent:.3f}% of a core",
                  f"dotnet-trace {trace.idle_percent:.3f}%, dotnet-counters {counters.idle_percent:.3f}%",
                  "goal 0.2% at most", ours.idle_percent <= 0.2)

    def no_process_row(self) -> Row:
        with new_folder() as folder, self.daemon(folder) as daemon:
            time.sleep(1)
            before = wake_ups(daemon)
            time.sleep(self.seconds)
            count = wake_ups(daemon) - before
        return Row("wake-ups with no process", f"{count} in {self.seconds:.0f} s", "", "goal one a second at most",
                   count <= self.seconds)

    def many_processes_row(self, count: int) -> Row:
        with new_folder() as folder, ExitStack() as stack:
            targets = []
            for _ in range(count):
                targets.append(stack.enter_context(started(folder, TARGET)))
                targets[-1].line()
            (folder / "policy.yaml").write_text(MANY_POLICY)
            start = time.monotonic()
            daemon = stack.enter_context(self.daemon(folder, "-c", "policy.yaml"))
            wait_for("every process", lambda: self.streaming(folder) == count)
            attach_seconds = time.monotonic() - start

            collections = 0
            while time.monotonic() < start + attach_seconds + self.seconds:
                for target in targets:
                    target.ask("gc")
                collections += count
                time.sleep(1)
            status, peak = self.status(folder), peak_mib(daemon)
            daemon.interrupt()
            files = json.loads(output_of([self.binary, "info", "--json", folder / "traces"]))
        found = sum(entry["count"] for entry in files["types"] if (entry["provider"], entry["id"]) == GC_START)
        lost = files["lost"] + sum(sink["dropped"] for sink in status["sinks"])
        return Row(f"{count} processes, `gc` and `counters` to files",
                   f"{peak:.1f} MiB, attached in {attach_seconds:.2f} s, {lost} lost, "
                   f"{found} collections found of {collections} forced", "one tool for each process",
                   "goal 64 MiB, 5 s and none lost",
                   peak <= 64 and attach_seconds <= 5 and lost == 0 and found >= collections)

    def scale_row(self, count: int) -> Row:
        """The built-in default, on a tenth of the idle processes and then on all."""
        readings: list[tuple[float, float]] = []
        with new_folder() as folder, self.daemon(folder) as daemon, ExitStack() as stack:
            few = max(1, count // 10)
            for running, wanted in ((0, few), (few, count)):
                for _ in range(wanted - running):
                    stack.enter_context(started(folder, TARGET)).line()
                wait_for("every process", lambda: self.streaming(folder) == 4 * wanted)
                time.sleep(self.seconds / 2)
                before = cpu_seconds_of(daemon.process.pid)
                time.sleep(self.seconds)
                readings.append((figure(Path(f"/proc/{daemon.process.pid}/status"), "VmRSS"),
                                 100 * (cpu_seconds_of(daemon.process.pid) - before) / self.seconds))
            daemon.interrupt()
        (few_kib, few_cpu), (all_kib, all_cpu) = readings
        each = (all_kib - few_kib) / (count - few)
        return Row(f"the built-in default on {few} idle processes, and on {count}",
                   f"{few_kib / 1024:.1f} MiB and {few_cpu:.2f}% of a core; {all_kib / 1024:.1f} MiB and {all_cpu:.2f}%", "",
                   f"{each:.0f} KiB each, {all_cpu / few_cpu:.1f} times the CPU; goal 100 KiB, and {count / few:.0f} times",
                   each <= 100 and all_cpu / few_cpu <= count / few)

    def flood_without_ring(self) -> float:
        with new_folder() as folder, started(folder, TARGET) as app:
            app.line()
            policy = RING_POLICY.replace("[ring, disk]", "[disk]").split("triggers:")[0]
            (folder / "policy.yaml").write_text(policy)
            with self.daemon(folder, "-c", "policy.yaml") as daemon:
                wait_for("the session", lambda: self.streaming(folder) == 1 and app.ask("enabled") == "true")
                app.ask(f"flood seconds={self.seconds}")
                return peak_mib(daemon)

    def ring_rows(self) -> Iterator[Row]:
        base = self.flood_without_ring()
        with new_folder() as folder, started(folder, TARGET) as app:
            app.line()
            (folder / "policy.yaml").write_text(RING_POLICY)
            with self.daemon(folder, "-c", "policy.yaml") as daemon:
                wait_for("the session", lambda: self.streaming(folder) == 1 and app.ask("enabled") == "true")
                at_rest = peak_mib(daemon)
                written = int(app.ask(f"flood seconds={self.seconds}"))
                peak = peak_mib(daemon)
                time.sleep(1)  # the app's buffer is full, and would lose the exception
                thrown = time.monotonic()
                app.ask("throw")
                wait_for("the trigger", lambda: self.status(folder)["triggers"][0]["fired"])
                delay = time.monotonic() - thrown
                status = self.status(folder)
        dropped = sum(sink["dropped"] for sink in status["sinks"] if sink["name"] == "disk")
        lost = sum(recording["lost"] for recording in status["recordings"])
        yield Row(f"peak resident memory, a flood into a {RING_MIB} MiB ring and to files",
                  f"{peak:.1f} MiB, from {at_rest:.1f} MiB at rest; of {written} events the file sink dropped {dropped}, "
                  f"and {lost} were lost before it", f"{base:.1f} MiB in that flood without the ring",
                  f"{peak - base - RING_MIB:+.1f} MiB against that plus the ring; goal 0 at most, and none dropped",
                  peak <= base + RING_MIB and dropped == 0)
        yield Row("from an exception after that flood to its trigger in `status`", f"{delay:.2f} s", "",
                  "goal 1 s at most", delay <= 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "build/release/eventpiped")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs; no goal applies")
    parser.add_argument("--seconds", type=float, default=30, help="of each load and each idle spell")
    parser.add_argument("--only", choices=["one", "none", "many", "scale", "ring"],
                        help="how many processes, or a flood into a ring")
    parser.add_argument("--processes", type=int, default=1000, help="for --only scale; each takes about 20 MiB")
    options = parser.parse_args()

    bench = Bench(options.binary, 1 if options.quick else options.seconds)
    rows: list[Row] = []
    if options.only in (None, "one"):
        rows += bench.one_app_rows()
    if options.only in (None, "none"):
        rows.append(bench.no_process_row())
    if options.only in (None, "many"):
        rows.append(bench.many_processes_row(4 if options.quick else 100))
    if options.only in (None, "scale"):
        rows.append(bench.scale_row(4 if options.quick else options.processes))
    if options.only in (None, "ring"):
        rows += bench.ring_rows()
    print_rows(rows)
    return 0 if options.quick or all(row.met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
