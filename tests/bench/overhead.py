#!/usr/bin/env python3
"""Measures what tracing costs an app's throughput, and exits 1 if a goal is missed.

One app runs throughout. Each traced window stands between two untraced ones and is divided by their mean, in
shuffled order, with an untraced control treated in the same way. Needs root, scripts/prepare-tests and a release
build, on a machine with nothing else to do.
"""

import argparse
import json
import math
import random
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import OCCASIONAL_POLICIES, ROOT, SHOP, TARGET, TOOLS, Command, Program, output_of, shop_url, started, wait_for

# The built-in default, which `check` must confirm, with room to name a sampler.
DEFAULT_POLICY = """
policies:
  runtime: {presets: [gc, thread-pool, jit, counters], budget: 1%%, min_age: 2s, sinks: [disk]}
  stacks: {presets: [contention, exceptions], stacks: true, budget: 1%%, min_age: 2s, sinks: [disk]}
  requests: {presets: [requests], budget: 0.5%%, min_age: 2s, sinks: [disk]}
  cpu: {cpu: {sampler: %s}, budget: 1%%, min_age: 2s, sinks: [disk]}
  threads: {snapshot: threads, every: 10s, min_age: 2s, sinks: [disk]}
  allocations: {presets: [allocations], stacks: true, budget: 1%%, duration: 3s, every: 10m, min_age: 5s, sinks: [disk]}
  origins: {presets: [origins], stacks: true, budget: 1%%, start: trigger, duration: 3s, sinks: [disk]}
  waits: {presets: [waits], stacks: true, budget: 1%%, start: trigger, duration: 3s, sinks: [disk]}
triggers:
  who-allocates: {when: {symptom: [allocation, memory, gc, descriptors]}, start: allocations, cooldown: 15s, max_per_hour: 600}
  who-creates: {when: {symptom: [gc, timers, assemblies, threads]}, start: origins, cooldown: 15s, max_per_hour: 600}
  who-waits: {when: {symptom: pool}, start: waits, cooldown: 15s, max_per_hour: 600}
  where-threads-stand: {when: {symptom: [locks, pool, stall, threads]}, start: threads, cooldown: 5s, max_per_hour: 600}
sinks:
  disk: {type: file, directory: ./traces}
"""
FLOOD_POLICY = """
policies:
  flood: {providers: ["Test-Numbers:0x1:4"], stacks: %s, rundown: false, buffer: 256MiB, sinks: [disk]}
sinks:
  disk: {type: file, directory: ./traces, retain: {size: 256MiB}}
"""
# Without these the kernel allows events only on the threads of the same user.
UNPRIVILEGED: Command = ["setpriv", "--bounding-set=-perfmon,-sys_admin", "--inh-caps=-all"]
GOAL = 0.99


@dataclass
class Workload:
    pid: int
    progress: Callable[[], int]

    def rate(self, seconds: float) -> float:
        before, began = self.progress(), time.perf_counter()
        time.sleep(seconds)
        return (self.progress() - before) / (time.perf_counter() - began)


@dataclass
class Arm:
    name: str
    tracing: Callable[[], AbstractContextManager[object]]
    every: int = 1  # rounds; a large effect needs few pairs
    has_goal: bool = False
    ratios: list[float] = field(default_factory=list)

    def estimate(self) -> tuple[float, float]:
        """The ratios' geometric mean, which noise does not raise as it does the plain one, and half its 95% interval."""
        spread = statistics.stdev(self.ratios) if len(self.ratios) > 1 else math.inf
        return statistics.geometric_mean(self.ratios), 1.96 * spread / math.sqrt(len(self.ratios))


class Bench:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary = binary
        self.folder = folder
        self.locations: Command = ["-c", folder / "policy.yaml", "--state-directory", folder / "state"]

    def check_default_policy(self) -> None:
        (self.folder / "policy.yaml").write_text(DEFAULT_POLICY % "auto")
        if output_of([self.binary, "check", *self.locations]) != output_of([self.binary, "check"]):
            sys.exit("DEFAULT_POLICY differs from the built-in default, or /etc/eventpiped hides that")

    def recordings(self) -> Any:
        if not (self.folder / "state/control.sock").exists():
            return []
        return json.loads(output_of([self.binary, "status", "--json", *self.locations]))["recordings"]

    def is_streaming(self) -> bool:
        return {recording["state"] for recording in self.recordings()
                if recording["policy"] not in OCCASIONAL_POLICIES} == {"streaming"}

    @contextmanager
    def daemon(self, policy: str, launcher: Command, expected: str = "") -> Iterator[None]:
        (self.folder / "policy.yaml").write_text(policy)
        with started(self.folder, [*launcher, self.binary, "run", "--log-level", "error", *self.locations]) as daemon:
            wait_for("the recordings", self.is_streaming)
            yield
            if expected not in (recordings := json.dumps(self.recordings())):
                sys.exit(f"expected '{expected}' in {recordings}")
            daemon.interrupt()

    @contextmanager
    def dotnet_trace(self, pid: int) -> Iterator[None]:
        trace = self.folder / "peer.nettrace"
        with started(self.folder, [TOOLS / "bin/dotnet-trace", "collect", "-p", str(pid), "-o", trace], quiet=True) as peer:
            wait_for("dotnet-trace", lambda: trace.exists() and trace.stat().st_size > 0)
            yield
            peer.interrupt()
        trace.unlink()

    def arms(self, pid: int) -> list[Arm]:
        kernel, runtime = DEFAULT_POLICY % "kernel", DEFAULT_POLICY % "runtime"
        return [
            Arm("control: untraced", nullcontext),
            Arm("kernel sampler, per CPU", lambda: self.daemon(kernel, [], "each CPU"), has_goal=True),
            Arm("kernel sampler, per thread", lambda: self.daemon(kernel, UNPRIVILEGED, "events on"), has_goal=True),
            Arm("runtime sampler", lambda: self.daemon(runtime, [], "in bursts"), has_goal=True),
            Arm("dotnet-trace collect", lambda: self.dotnet_trace(pid), every=12),
        ]

    @contextmanager
    def busy_thread(self) -> Iterator[Workload]:
        with started(self.folder, TARGET) as app:
            app.line()
            app.ask("sleepers count=100")
            app.ask("work")
            yield Workload(app.process.pid, lambda: number_in(app, "progress"))

    @contextmanager
    def web_app(self, seconds: float) -> Iterator[Workload]:
        with started(self.folder, SHOP) as app:
            load: Command = ["wrk", "-t1", "-c64", f"-d{seconds + 300:.0f}s", shop_url(app) + "/products/17"]
            with started(self.folder, load, quiet=True) as wrk:
                # wrk reports only at its end, but it makes one write for each request.
                counters = Path(f"/proc/{wrk.process.pid}/io")
                yield Workload(app.process.pid, lambda: int(re.findall(r"syscw: (\d+)", counters.read_text())[0]))

    def stacks_ratio(self, rounds: int) -> tuple[float, float]:
        """Events a second from one thread, 25 frames deep, without stacks and with them."""
        rates: dict[str, list[float]] = {"false": [], "true": []}
        with started(self.folder, TARGET) as app:
            app.line()
            for stacks in ["false", "true"] * (rounds + 1):
                with self.daemon(FLOOD_POLICY % stacks, [], '"lost": 0'):
                    rates[stacks].append(number_in(app, "flood seconds=1 depth=25"))
        return statistics.median(rates["false"][1:]), statistics.median(rates["true"][1:])


def number_in(app: Program, command: str) -> int:
    return int(app.ask(command).split()[-1])


def compare(workload: Workload, arms: list[Arm], seconds: float, window: float, generator: random.Random) -> None:
    def untraced() -> float:
        time.sleep(0.1)
        return workload.rate(window / 2)

    # The first attach compiles the app's own tracing code, and its first seconds compile everything else.
    for arm in arms:
        with arm.tracing():
            time.sleep(min(3, seconds / 20))
    end = time.monotonic() + seconds
    before = untraced()
    round_number = 0
    while time.monotonic() < end:
        for arm in generator.sample(arms, len(arms)):
            if round_number % arm.every != 0:
                continue
            with arm.tracing():
                # Past the snapshot that attaching takes, and at no fixed phase of the sampler's windows.
                time.sleep(generator.uniform(0.4, 1.0) if arm.tracing is not nullcontext else 0.1)
                during = workload.rate(window)
            after = untraced()
            arm.ratios.append(during / statistics.fmean([before, after]))
            before = after
        round_number += 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "build/release/eventpiped")
    parser.add_argument("--only", choices=["busy", "web", "stacks"])
    parser.add_argument("--arms", default="", help="a regular expression that chooses among the rows")
    parser.add_argument("--seconds", type=float, default=900, help="for each workload")
    parser.add_argument("--window", type=float, default=1, help="seconds in a traced window")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    met = True
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.binary.resolve(), Path(folder))
        bench.check_default_policy()
        workloads = {"busy": bench.busy_thread, "web": lambda: bench.web_app(options.seconds)}
        print("| Workload | Tracing | Throughput [95% interval] | Pairs |\n|---|---|---|---|")
        for name, start in workloads.items():
            if options.only not in (None, name):
                continue
            with start() as workload:
                arms = [arm for arm in bench.arms(workload.pid) if re.search(options.arms, arm.name)]
                compare(workload, arms, options.seconds, options.window, random.Random(options.seed))
                print(f"{name}: {workload.rate(1):.0f} units of work a second, untraced", file=sys.stderr)
            for arm in arms:
                mean, margin = arm.estimate()
                print(f"| {name} | {arm.name} | {mean:.3f} [{mean - margin:.3f}, {mean + margin:.3f}] | {len(arm.ratios)} |",
                      flush=True)
                met = met and (mean >= GOAL or not arm.has_goal)
        if options.only in (None, "stacks"):
            without, with_stacks = bench.stacks_ratio(rounds=3)
            print(f"\nEvents a second: {without:.0f} without stacks, {with_stacks:.0f} with: "
                  f"{without / with_stacks:.1f} times; goal 10")
            met = met and without >= 10 * with_stacks
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
