#!/usr/bin/env python3
"""Runs real, healthy programs under the built-in default; exits 1 if any of them gets a finding.

Needs scripts/prepare-tests and wrk. The programs are fetched and built on first use.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "bench"))
from harness import ROOT, Command, DaemonBench, Program, cpu_seconds_of, output_of, started, wait_for
from programs import (build_library, compiler_server, fetch_garnet, find_compiler, garnet_server, library_load,
                      library_server)


@dataclass
class Load:
    seconds: float
    light: bool

    def repeat(self, step: Callable[[], object], light_pause: float) -> None:
        end = time.monotonic() + self.seconds
        while time.monotonic() < end:
            step()
            if self.light:
                time.sleep(light_pause)


@dataclass
class Subject:
    fetch: Callable[[], Path]
    # It starts what was fetched in a folder, loads it, and then yields with the program still running.
    exercise: Callable[[Path, Path, Load], AbstractContextManager[Program]]


@contextmanager
def exercise_compiler(compiler: Path, folder: Path, load: Load) -> Iterator[Program]:
    with compiler_server(compiler, folder) as server:
        load.repeat(server.step, light_pause=4)
        yield server.program


@contextmanager
def exercise_garnet(garnet: Path, folder: Path, load: Load) -> Iterator[Program]:
    with garnet_server(garnet, folder) as server:
        load.repeat(server.step, light_pause=0.01)
        yield server.program


@contextmanager
def exercise_library(app: Path, folder: Path, load: Load) -> Iterator[Program]:
    connections, pause_ms = (2, 50) if load.light else (16, 0)
    with library_server(app, folder) as (library, url):
        summary = output_of(library_load(url, connections, load.seconds, pause_ms, write_percent=1))
        if "Non-2xx" in summary or "Socket errors" in summary or " 0 requests in" in summary:
            sys.exit(f"the web app was not healthy:\n{summary}")
        yield library


SUBJECTS = {"compiler": Subject(find_compiler, exercise_compiler), "garnet": Subject(fetch_garnet, exercise_garnet),
            "ef-core": Subject(build_library, exercise_library)}


def count_findings(bench: DaemonBench, name: str, fetched: Path, folder: Path, load: Load) -> int:
    """Records one program, and prints its findings."""
    folder.mkdir()
    command: Command = ["sh", "-c", 'exec "$0" run --state-directory state 2>daemon.log', bench.binary]
    with started(folder, command, quiet=True) as daemon:
        wait_for("the daemon", (folder / "state/control.sock").exists)
        began = time.monotonic()
        with SUBJECTS[name].exercise(fetched, folder, load) as program:
            if program.process.poll() is not None:
                sys.exit(f"{name} ended early")
            cores = cpu_seconds_of(program.process.pid) / (time.monotonic() - began)
            # The daemon stops first, as it would rightly report that the program was killed.
            daemon.interrupt()

    report = subprocess.run([bench.binary, "report", "traces", "--format", "json"], cwd=folder, check=True,
                            stdout=subprocess.PIPE, text=True)
    processes = json.loads(report.stdout)["processes"]
    if not any(process["pid"] == program.process.pid for process in processes):
        sys.exit(f"{name} is not in the report, so nothing was judged")
    findings = [finding["text"] for process in processes for finding in process["findings"]]
    findings += (line for line in (folder / "daemon.log").read_text().splitlines() if " finding " in line)
    print("\n  ".join([f"{name}: {load.seconds:.0f} s at {cores:.2f} cores, findings: {len(findings)}", *findings]),
          flush=True)
    return len(findings)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "build/release/eventpiped")
    parser.add_argument("--minutes", type=float, default=60, help="for all programs together; default 60")
    parser.add_argument("--only", choices=SUBJECTS)
    parser.add_argument("--at-once", action="store_true", help="run the programs side by side, each for the whole time")
    parser.add_argument("--light", action="store_true", help="load each with about a tenth of a core, not fully")
    parser.add_argument("--keep", action="store_true", help="keep the traces and logs even if there is no finding")
    options = parser.parse_args()
    if not options.minutes > 0:
        parser.error("--minutes must be above 0")

    bench = DaemonBench(options.binary)
    fetched = {name: subject.fetch() for name, subject in SUBJECTS.items() if options.only in (None, name)}
    load = Load(60 * options.minutes / (1 if options.at_once else len(fetched)), options.light)
    work = Path(tempfile.mkdtemp(prefix="healthy-"))
    print(f"Traces and logs go to {work}, which stays after a finding or a failure.", flush=True)

    def run(name: str) -> int:
        return count_findings(bench, name, fetched[name], work / name, load)

    with ThreadPoolExecutor(len(fetched)) as pool:
        findings = sum(pool.map(run, fetched) if options.at_once else map(run, fetched))
    if not findings and not options.keep:
        shutil.rmtree(work)
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
