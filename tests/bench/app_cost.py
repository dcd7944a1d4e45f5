#!/usr/bin/env python3
"""Measures what tracing takes inside an app, against an untraced copy; exits 1 if a goal is missed.

Needs scripts/prepare-tests and a release build, on a machine with nothing else to do.
"""

import argparse
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, TARGET, DaemonBench, Program, Row, figure, new_folder, print_rows, started, wait_for

POLICY = """
policies:
  only: {%s, sinks: [disk]}
sinks:
  disk: {type: file, directory: traces}
"""
BUILT_IN = ""
CHURNS = (("write an event, one session", "providers: [{name: Test-Numbers}]", "churn"),
          ("throw, the built-in default", BUILT_IN, "churn-throw"))
SOURCES = {"one session (`gc`)": "presets: [gc]", "`counters`": "presets: [counters]",
           "the runtime's sampler": "cpu: {sampler: runtime}"}
IDLE_GOAL_THREADS = 3
IDLE_GOAL_MIB = 6
CHURN_GOAL_MIB = 25
SHORT_GOAL_MS = 10
EXIT_GOAL_SECONDS = 5


@dataclass
class Usage:
    threads: int
    descriptors: int
    mib: float

    def __str__(self) -> str:
        return f"{self.threads} threads, {self.descriptors} descriptors, {self.mib:.1f} MiB"


def usage_of(app: Program) -> Usage:
    proc = Path(f"/proc/{app.process.pid}")
    return Usage(figure(proc / "status", "Threads"), len(os.listdir(proc / "fd")), figure(proc / "status", "VmRSS") / 1024)


def highest(samples: list[Usage]) -> Usage:
    return Usage(max(one.threads for one in samples), max(one.descriptors for one in samples),
                 max(one.mib for one in samples))


def run(app: Program, command: str) -> None:
    if (answer := app.ask(command)).startswith("error"):
        sys.exit(f"'{command}' gave: {answer}")


def one_life(folder: Path, milliseconds: int) -> tuple[float, float]:
    """The milliseconds from its start to its end, and those of CPU."""
    began = time.perf_counter()
    with started(folder, [*TARGET, f"sleep ms={milliseconds}", "exit"], quiet=True) as app:
        cpu = app.wait()
        return 1000 * (time.perf_counter() - began), 1000 * cpu


def seconds_to_exit(app: Program) -> float:
    began = time.perf_counter()
    print("exit", file=app.process.stdin, flush=True)
    try:
        app.process.communicate(timeout=4 * EXIT_GOAL_SECONDS)
    except subprocess.TimeoutExpired:
        return float("inf")
    if app.process.returncode != 0:
        sys.exit(f"the app ended with status {app.process.returncode}")
    return time.perf_counter() - began


@dataclass
class Pair:
    traced: Program
    untraced: Program
    daemon: Program


class Bench(DaemonBench):
    @contextmanager
    def pair(self, policy: str, preparation: str = "ping") -> Iterator[Pair]:
        """Two copies of an app, once each recording of the first is streaming."""
        with ExitStack() as stack:
            watched, unwatched = (stack.enter_context(new_folder()) for _ in range(2))
            traced, untraced = (stack.enter_context(started(folder, TARGET)) for folder in (watched, unwatched))
            for app in (traced, untraced):
                app.line()
                run(app, preparation)
            (watched / "policy.yaml").write_text(POLICY % policy)
            daemon = stack.enter_context(self.daemon(watched, *(["-c", "policy.yaml"] if policy else [])))
            wait_for("the recordings", lambda: self.streaming(watched) == (1 if policy else 4))
            yield Pair(traced, untraced, daemon)

    def idle_row(self, what: str, policy: str, seconds: float, sleepers: int = 0) -> Row:
        """The most that is seen after the app has settled, as the runtime's sampler comes and goes."""
        with self.pair(policy, f"sleepers count={sleepers}") as pair:
            time.sleep(seconds / 2)
            samples = []
            end = time.monotonic() + seconds / 2
            while time.monotonic() < end:
                samples.append((usage_of(pair.traced), usage_of(pair.untraced)))
                time.sleep(0.002)
        ours, plain = highest([one for one, _ in samples]), highest([one for _, one in samples])
        return Row(f"{what}, in an idle app" + (f" with {sleepers} more threads" if sleepers else ""), str(ours),
                   str(plain), f"{ours.threads - plain.threads:+} threads, {ours.descriptors - plain.descriptors:+} "
                   f"descriptors, {ours.mib - plain.mib:+.1f} MiB; "
                   + ("no goal" if policy else f"goal {IDLE_GOAL_THREADS} threads and {IDLE_GOAL_MIB} MiB"),
                   bool(policy) or (ours.threads - plain.threads <= IDLE_GOAL_THREADS and ours.mib - plain.mib <= IDLE_GOAL_MIB))

    def churn_row(self, what: str, policy: str, command: str, count: int) -> Row:
        """The untraced copy ends a tenth as many, to save time. That can only make the goal harder."""
        with self.pair(policy) as pair:
            run(pair.untraced, f"{command} count={count // 10}")
            run(pair.traced, f"{command} count={count}")
            ours, plain = usage_of(pair.traced).mib, usage_of(pair.untraced).mib
        return Row(f"resident memory after {count} ended threads that each {what}", f"{ours:.1f} MiB",
                   f"{plain:.1f} MiB after {count // 10}", f"{ours - plain:+.1f} MiB; goal {CHURN_GOAL_MIB} at most",
                   ours - plain <= CHURN_GOAL_MIB)

    def short_rows(self, rounds: int) -> Iterator[Row]:
        with new_folder() as watched, new_folder() as unwatched, self.daemon(watched):
            one_life(unwatched, 0)  # fills the page cache
            for milliseconds in (0, 100, 1000):
                lives = [(*one_life(watched, milliseconds), *one_life(unwatched, milliseconds)) for _ in range(rounds)]
                ours, our_cpu, plain, plain_cpu = map(statistics.median, zip(*lives))
                folders = sum(path.is_dir() for path in watched.glob("traces/[!.]*"))
                yield Row(f"a process that lives {milliseconds} ms, the built-in default",
                          f"{ours:.0f} ms, {our_cpu:.0f} ms of CPU", f"{plain:.0f} ms, {plain_cpu:.0f} ms of CPU",
                          f"{ours - plain:+.0f} ms, {our_cpu - plain_cpu:+.0f} ms of CPU, {folders} folders; "
                          f"goal {SHORT_GOAL_MS} ms at most, and no folder",
                          max(ours - plain, our_cpu - plain_cpu) <= SHORT_GOAL_MS and folders == 0)

    def exit_row(self, stopped_for: float) -> Row:
        with self.pair(BUILT_IN) as pair:
            pair.daemon.process.send_signal(signal.SIGSTOP)
            time.sleep(stopped_for)
            run(pair.traced, "throw count=2000")  # more than a socket holds
            ours, plain = seconds_to_exit(pair.traced), seconds_to_exit(pair.untraced)
        return Row(f"time to exit, {stopped_for:.0f} s after SIGSTOP of the daemon", f"{ours:.2f} s", f"{plain:.2f} s",
                   f"goal {EXIT_GOAL_SECONDS} s at most", ours <= EXIT_GOAL_SECONDS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "build/release/eventpiped")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs; no goal applies")
    parser.add_argument("--only", choices=["idle", "sources", "churn", "short", "exit"])
    parser.add_argument("--ended-threads", type=int, default=500_000)
    options = parser.parse_args()
    seconds, sleepers, ended, rounds = (1, 20, 500, 1) if options.quick else (10, 2000, options.ended_threads, 9)

    bench = Bench(options.binary)
    rows: list[Row] = []
    if options.only in (None, "idle"):
        rows += (bench.idle_row("the built-in default", BUILT_IN, seconds, count) for count in (0, sleepers))
    if options.only in (None, "sources"):
        rows += (bench.idle_row(what, policy, seconds) for what, policy in SOURCES.items())
    if options.only in (None, "churn"):
        with ThreadPoolExecutor() as pool:
            rows += pool.map(lambda kind: bench.churn_row(*kind, ended), CHURNS)
    if options.only in (None, "short"):
        rows += bench.short_rows(rounds)
    if options.only in (None, "exit"):
        rows += map(bench.exit_row, (0, 3))
    print_rows(rows, peer="Untraced")
    return 0 if options.quick or all(row.met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
