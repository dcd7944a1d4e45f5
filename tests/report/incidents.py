#!/usr/bin/env python3
"""Runs real programs with planted incidents under the built-in default, and checks the first finding of each.

Each run has 10 s of health and 20 s of trouble. Traces that are already in FOLDER are judged again without a new run.
"""
import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from incident_list import STYLES, TOOLS, Incident, all_incidents
from system_limits import NoCgroup, limited

# In a PID namespace of its own the daemon has neither the app's /proc nor perf events, and uses the runtime's sampler.
SIDECAR = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child=SIGTERM"]


@dataclass(frozen=True)
class Run:
    incident: Incident
    runtime: str
    in_sidecar: bool

    @property
    def name(self) -> str:
        return f"{self.incident.name}-{self.incident.style}-{self.runtime}{'-sidecar' if self.in_sidecar else ''}"


def record(binary: Path, run: Run, launcher: list[str], folder: Path) -> None:
    incident = run.incident
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as sockets, open(folder / "log", "w") as log:
        environment = {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_EnableCrashReportOnly": "1",
                       "DOTNET_DbgMiniDumpName": f"{sockets}/app", **os.environ, "TMPDIR": sockets}
        app = subprocess.Popen([*launcher, *incident.command(run.runtime)], cwd=folder, env=environment,
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0)
        assert app.stdin and app.stdout
        app.stdout.readline()
        if incident.begins_before_daemon:
            app.stdin.write(b"\n")
            time.sleep(5)
        daemon = subprocess.Popen([*(SIDECAR if run.in_sidecar else []), binary, "run", "--state-directory",
                                   f"{sockets}/state"], cwd=folder, env=environment, stdout=log, stderr=log)
        try:
            time.sleep(10)
            app.stdin.write(b"\n")
            with suppress(subprocess.TimeoutExpired):
                app.wait(120 if incident.ends_the_app else 20)
                time.sleep(3)
        finally:
            # unshare ignores SIGTERM, and sends it to the daemon when it is killed itself.
            daemon.kill() if run.in_sidecar else daemon.terminate()
            daemon.wait()
            deadline = time.monotonic() + 10
            while Path(sockets, "state/control.sock").exists() and time.monotonic() < deadline:
                time.sleep(0.1)
            app.kill()
            app.wait()


def judge(binary: Path, incident: Incident, folder: Path) -> tuple[str, str]:
    """Gives "ok", "unnamed" for the right kind without a culprit, or "WRONG"; and what the report said."""
    report = subprocess.run([binary, "report", folder / "traces", "--brief", "--format", "json"], capture_output=True,
                            check=True)
    findings = json.loads(report.stdout)["processes"][0]["findings"]
    live = [line.split(" finding ")[1].split()[0] for line in (folder / "log").read_text().splitlines()
            if " finding " in line]
    said = " ".join([findings[0]["text"] if findings else "no finding", str([one["kind"] for one in findings]),
                     f"live: {live}"])
    if not incident.kinds:
        return "WRONG" if findings or live else "ok", said
    if not findings or findings[0]["kind"] not in incident.kinds:
        return "WRONG", said
    if any(method in findings[0]["text"] for method in incident.methods):
        return "ok", said
    return "WRONG" if findings[0]["culprit"] else "unnamed", said


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("incidents", nargs="*", help="by default all")
    parser.add_argument("--binary", type=Path, default=TOOLS.parent / "release/eventpiped")
    parser.add_argument("--style", action="append", choices=STYLES, help="by default all")
    parser.add_argument("--runtime", action="append", choices=("8", "10", "11"), help="by default 10")
    parser.add_argument("--sidecar", action="store_true", help="hide the app's /proc, and so use the runtime's sampler")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time; some take a whole core")
    arguments = parser.parse_intermixed_args()
    binary = arguments.binary.resolve()
    incidents = all_incidents()
    if unknown := set(arguments.incidents) - {incident.name for incident in incidents}:
        parser.error(f"unknown incidents: {', '.join(sorted(unknown))}")

    def check(run: Run) -> str:
        folder = arguments.folder / run.name
        try:
            if not folder.exists():
                with limited(run.incident.name) as launcher:
                    record(binary, run, launcher, folder)
            verdict, said = judge(binary, run.incident, folder)
        except NoCgroup as reason:
            verdict, said = "skipped", str(reason)
        print(f"{verdict:8}{run.name}: {said}", flush=True)
        return verdict

    runs = [Run(incident, runtime, arguments.sidecar) for runtime in arguments.runtime or ["10"] for incident in incidents
            if incident.style in (arguments.style or STYLES) and incident.name in (arguments.incidents or [incident.name])]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        verdicts = Counter(pool.map(check, runs))
    print(dict(verdicts))
    return int("WRONG" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
