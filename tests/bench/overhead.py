#!/usr/bin/env python3
"""Measures what the built-in default costs an app, and exits 1 if a goal is missed.

Two copies of the app run at once on one core, so that both suffer the same noise, and one of them is traced. The cost is
the traced copy's CPU time for a unit of work, plus the tracer's, against the other's. Then the roles are swapped, which
cancels any difference between the copies. Needs root, scripts/prepare-tests and a release build.
"""

import argparse
import json
import math
import os
import queue
import re
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from harness import ROOT, SHOP, TARGET, TOOLS, Command, DaemonBench, Program, cpu_seconds_of, new_folder, shop_url, started
from programs import (Stepped, build_library, compiler_server, fetch_garnet, find_compiler, garnet_server, library_load,
                      library_server)

STORMS = ("exceptions", "locks", "allocations")
# The two-sided 95% points of Student's t, by degrees of freedom.
T_POINTS = {2: 4.30, 4: 2.78, 6: 2.45, 8: 2.31, 10: 2.23, 20: 2.09, 60: 2.0}


@dataclass
class Copy:
    folder: Path
    pid: int
    progress: Callable[[], tuple[int, float]]  # units of work, and the CPU seconds used by the end of the last one
    set_storm: Callable[[bool], object] = lambda on: None


@dataclass
class Estimate:
    """Takes one ratio for each turn, of the traced copy to the untraced. The copies take turns."""
    logarithms: list[float] = field(default_factory=list)

    def add(self, ratio: float) -> None:
        self.logarithms.append(math.log(ratio))

    def percent(self) -> float:
        return 100 * math.expm1(statistics.fmean(self.logarithms))

    def __str__(self) -> str:
        count = len(self.logarithms)
        if count < 4:
            return f"{self.percent():.1f}%"
        variance = statistics.fmean(statistics.variance(self.logarithms[copy::2]) for copy in (0, 1))
        point = T_POINTS[max(freedom for freedom in T_POINTS if freedom <= count - 2)]
        return f"{self.percent():.2f}% ±{100 * point * math.sqrt(variance / count):.2f}"


@dataclass
class Cost:
    workload: str
    tracer: str
    goal: float | None
    steady: Estimate = field(default_factory=Estimate)
    of_tracer: Estimate = field(default_factory=Estimate)
    attaching: Estimate = field(default_factory=Estimate)

    def is_met(self) -> bool:
        return self.goal is None or self.steady.percent() <= self.goal


@contextmanager
def stepped_copy(folder: Path, server: Stepped) -> Iterator[Copy]:
    pid = server.program.process.pid
    latest = (0, 0.0)
    stopping = threading.Event()

    def keep_stepping() -> None:
        nonlocal latest
        while not stopping.is_set():
            server.step()
            latest = (latest[0] + 1, cpu_seconds_of(pid))

    stepper = threading.Thread(target=keep_stepping)
    stepper.start()
    try:
        yield Copy(folder, pid, lambda: latest)
    finally:
        stopping.set()
        stepper.join()


@contextmanager
def loaded_copy(folder: Path, app: Program, load: Command) -> Iterator[Copy]:
    with started(folder, load, quiet=True) as wrk:
        # wrk reports only at its end, but it makes one write for each request.
        counters = Path(f"/proc/{wrk.process.pid}/io")
        yield Copy(folder, app.process.pid,
                   lambda: (int(re.findall(r"syscw: (\d+)", counters.read_text())[0]), cpu_seconds_of(app.process.pid)))


def start_copy(workload: str, folder: Path, stack: ExitStack) -> Copy:
    folder.mkdir()
    enter = stack.enter_context
    if workload == "garnet":
        return enter(stepped_copy(folder, enter(garnet_server(fetch_garnet(), folder))))
    if workload == "compiler":
        return enter(stepped_copy(folder, enter(compiler_server(find_compiler(), folder, {"DOTNET_EnableDiagnostics": "0"}))))
    if workload == "ef-core":
        library, url = enter(library_server(build_library(), folder))
        return enter(loaded_copy(folder, library, library_load(url, 8, 1e6, 0)))
    if workload == "minimal":
        shop = enter(started(folder, SHOP))
        return enter(loaded_copy(folder, shop, ["wrk", "-t1", "-c16", "-d1000000s", shop_url(shop) + "/products/17"]))
    app = enter(started(folder, TARGET))
    app.line()
    app.ask("grind")
    return Copy(folder, app.process.pid, lambda: (int(app.ask("progress")), cpu_seconds_of(app.process.pid)),
                lambda on: app.ask(f"grind kind={workload if on else 'none'}"))


def cpu_seconds_with_children(program: Program) -> float:
    """The children that have ended are counted in whole ticks."""
    fields = Path(f"/proc/{program.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    ended = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    return ended + sum(map(cpu_seconds_of, [program.process.pid, *program.children()]))


def policy_for(tracer: str) -> str:
    """The package's default, which a test holds equal to the built-in one, without its search of the whole host."""
    policies = (ROOT / "packaging/etc/eventpiped/default.yaml").read_text().split("\npolicies:")[1]
    policies = "policies:" + policies.replace("/var/lib/eventpiped/", "")
    if tracer != "requests":
        return policies.replace("cpu: true", f"cpu: {{sampler: {tracer}}}")
    return "policies:\n" + re.findall(r"  requests:\n(?:    .*\n)+", policies)[0] + policies[policies.index("\nsinks:"):]


class Bench(DaemonBench):
    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__(options.binary)
        self.options = options

    @contextmanager
    def tracing(self, tracer: str, folder: Path, pid: int) -> Iterator[Callable[[], float]]:
        """Gives a function for the tracer's CPU seconds."""
        if tracer == "control":
            yield lambda: 0
        elif tracer == "dotnet-trace":
            with started(folder, [TOOLS / "bin/dotnet-trace", "collect", "-p", str(pid), "-o", "peer.nettrace"], quiet=True) as peer:
                yield lambda: cpu_seconds_of(peer.process.pid)
                peer.interrupt()
        else:
            (folder / "policy.yaml").write_text(self.options.policy.read_text() if tracer == "policy" else policy_for(tracer))
            with self.daemon(folder, "-c", "policy.yaml") as daemon:
                yield lambda: cpu_seconds_with_children(daemon)
                recordings = self.status(folder)["recordings"]
                if not any(one["events"] for one in recordings) or any(one["state"] == "failed" for one in recordings):
                    sys.exit(f"the daemon did not record as it should: {json.dumps(recordings)}")
                daemon.interrupt()

    def take_turn(self, cost: Cost, traced: Copy, other: Copy, window: float) -> None:
        def ratios_over(seconds: float, tracer_cpu: Callable[[], float]) -> tuple[float, float]:
            """Of all the time, and of the tracer's own time alone."""
            before = (*traced.progress(), *other.progress(), tracer_cpu())
            time.sleep(seconds)
            after = (*traced.progress(), *other.progress(), tracer_cpu())
            units, cpu, other_units, other_cpu, tracer = (end - start for start, end in zip(before, after))
            untraced = units * other_cpu / other_units
            return (cpu + tracer) / untraced, 1 + tracer / untraced

        with self.tracing(cost.tracer, traced.folder, traced.pid) as tracer_cpu:
            # Only the built-in default needs long, to learn which symptoms are the app's habits.
            needs_long = cost.tracer in ("kernel", "runtime", "policy") and cost.workload not in STORMS
            settle = self.options.settle if needs_long else min(self.options.settle, 12)
            cost.attaching.add(ratios_over(settle, tracer_cpu)[0])
            # A storm begins only now, so that the window holds the daemon's reaction to it.
            for copy in (traced, other):
                copy.set_storm(True)
            whole, of_tracer = ratios_over(window, tracer_cpu)
            for copy in (traced, other):
                copy.set_storm(False)
        cost.steady.add(whole)
        cost.of_tracer.add(of_tracer)

    def costs_of(self, workload: str) -> list[Cost]:
        goal = 3 if workload in STORMS else 1
        costs = [Cost(workload, "control", None), Cost(workload, "kernel", goal), Cost(workload, "runtime", goal),
                 Cost(workload, "dotnet-trace", None)]
        if workload in STORMS:
            costs = costs[1:3]
        if workload == "minimal":
            costs = [costs[0], Cost(workload, "requests", 0.5)]
        costs = [Cost(workload, "policy", goal)] if self.options.policy else [
            cost for cost in costs if re.search(self.options.tracers, cost.tracer)]
        with new_folder() as folder, ExitStack() as stack:
            copies = [start_copy(workload, folder / name, stack) for name in ("first", "second")]
            # The runtime compiles the app, and at the first attach its own tracing code.
            with self.tracing("kernel", copies[0].folder, 0), self.tracing("kernel", copies[1].folder, 0):
                time.sleep(self.options.warm_up)
            for cost in costs:
                is_large = cost.tracer == "dotnet-trace"
                for _ in range(1 if is_large else self.options.swaps):
                    for traced, other in (copies, copies[::-1]):
                        self.take_turn(cost, traced, other, min(self.options.window, 10) if is_large else self.options.window)
                print(row_of(cost), file=sys.stderr, flush=True)
        return costs

    def latency_rows(self) -> Iterator[tuple[str, bool]]:
        """Here each copy has a core of its own, because a shared one would add the other's delays to its tail."""
        cores = sorted(os.sched_getaffinity(0))[:2]
        with new_folder() as folder, ExitStack() as stack:
            copies = []
            for core in cores:
                (folder / str(core)).mkdir()
                with on_core(core):
                    copies.append((core, *stack.enter_context(library_server(build_library(), folder / str(core)))))

            def load_both(seconds: float, connections: int, pause_ms: int) -> list[Latency]:
                loads = [subprocess.Popen(["taskset", "-c", str(core), *library_load(url, connections, seconds, pause_ms)],
                                          stdout=subprocess.PIPE, text=True) for core, _, url in copies]
                return [Latency.read(load.communicate()[0]) for load in loads]

            load_both(self.options.warm_up, 8, 0)
            connections = 16
            pause_ms = round(1000 * connections / (load_both(5, 8, 0)[0].rate / 2))
            for tracer in filter(re.compile(self.options.tracers).search, ("control", "kernel", "runtime")):
                mean, tail = Estimate(), Estimate()
                for turn in range(2 * self.options.swaps):
                    core, app, _ = copies[turn % 2]
                    with on_core(core), self.tracing(tracer, folder / str(core), app.process.pid):
                        load_both(self.options.settle, connections, pause_ms)
                        both = load_both(self.options.window, connections, pause_ms)
                    mean.add(both[turn % 2].mean / both[1 - turn % 2].mean)
                    tail.add(both[turn % 2].p99 / both[1 - turn % 2].p99)
                yield f"| {tracer} | {mean} | {tail} | {1000 * both[0].p99:.1f} ms |", tracer == "control" or tail.percent() <= 2


@dataclass
class Latency:
    mean: float
    p99: float
    rate: float

    @staticmethod
    def read(summary: str) -> "Latency":
        def seconds_after(label: str) -> float:
            number, unit = re.findall(label + r"\s+([\d.]+)(us|ms|s)", summary)[0]
            return float(number) * {"us": 1e-6, "ms": 1e-3, "s": 1}[unit]
        return Latency(seconds_after("Latency"), seconds_after("99%"), float(re.findall(r"Requests/sec:\s+(\S+)", summary)[0]))


@contextmanager
def on_core(core: int) -> Iterator[None]:
    """The threads and programs that are started meanwhile stay on that core."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def row_of(cost: Cost) -> str:
    verdict = "" if cost.goal is None else f"{cost.goal}%: {'yes' if cost.is_met() else 'NO'}"
    return f"| {cost.workload} | {cost.tracer} | {cost.steady} | {cost.of_tracer} | {cost.attaching} | {verdict} |"


def measure_on_a_free_core(bench: Bench, workload: str, free_cores: "queue.Queue[int]") -> list[Cost]:
    core = free_cores.get()
    try:
        with on_core(core):
            return bench.costs_of(workload)
    finally:
        free_cores.put(core)


def main() -> int:
    workloads = ["ef-core", "garnet", "compiler", "minimal", *STORMS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "build/release/eventpiped")
    parser.add_argument("--only", action="append", choices=[*workloads, "latency"], help="may be repeated")
    parser.add_argument("--tracers", default="", help="a regular expression that chooses among the rows")
    parser.add_argument("--policy", type=Path, help="measure this policy file instead")
    parser.add_argument("--swaps", type=int, default=4, help="each is two turns")
    parser.add_argument("--warm-up", type=float, default=120, help="seconds before the first turn")
    parser.add_argument("--settle", type=float, default=90, help="seconds of each turn that count as attaching")
    parser.add_argument("--window", type=float, default=600, help="seconds measured in each turn; 600 holds all that recurs")
    options = parser.parse_args()

    # With a share of one core, the runtime would otherwise go on recompiling the app for many minutes.
    os.environ |= {"DOTNET_TieredPGO": "0", "DOTNET_TC_DelaySingleProcMultiplier": "1"}
    bench = Bench(options)
    cores = sorted(os.sched_getaffinity(0))
    free_cores: "queue.Queue[int]" = queue.Queue()
    for core in cores:
        free_cores.put(core)
    chosen = [workload for workload in workloads if not options.only or workload in options.only]
    with ThreadPoolExecutor(len(cores)) as pool:
        costs = [cost for some in pool.map(lambda name: measure_on_a_free_core(bench, name, free_cores), chosen) for cost in some]
    print("| Workload | Tracer | Cost | Of which in the tracer | While attaching | Goal |\n|---|---|---|---|---|---|")
    print(*map(row_of, costs), sep="\n", flush=True)
    met = all(cost.is_met() for cost in costs)
    for peer in (cost for cost in costs if cost.tracer == "dotnet-trace"):
        for ours in (cost for cost in costs if cost.workload == peer.workload and cost.goal):
            share = ours.steady.percent() / peer.steady.percent()
            print(f"{ours.workload}, {ours.tracer}: {share:.3f} of dotnet-trace's cost; the goal is 0.05")
            met = met and share <= 0.05
    if not options.only or "latency" in options.only:
        print("\n| ef-core at half load | Mean latency | p99; the goal is 2% | A p99 |\n|---|---|---|---|")
        for row, is_met in bench.latency_rows():
            print(row, flush=True)
            met = met and is_met
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
