#!/usr/bin/env python3
"""Runs each incident of tests/dotnet/Incidents under the built-in default, and checks the first finding.

Each run has 10 s of health and 20 s of trouble. Traces that are already in FOLDER are judged again without a new run.
"""
import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from system_limits import NoCgroup, limited

TOOLS = Path(__file__).resolve().parents[2] / "build/test-tools"
STYLES = ("async", "threads")

# The kinds that may come first, and the method of each style. A healthy app has no kind.
EXPECTED: dict[str, tuple[str, str, str]] = {
    "cpu": ("cpu_spike", "QuoteAsync", "Checksum"),
    "spin": ("spinning_thread cpu_spike", "PollAsync", "AwaitFlag"),
    "regex": ("runaway_regex", "ValidateAsync", "ScanLine"),
    "heap": ("memory_growth", "RememberAsync", "Append"),
    "native": ("memory_growth", "ResizeImageAsync", "Decode"),
    "timers": ("timer_leak", "RemindAsync", "Watch"),
    "assemblies": ("assembly_leak", "CompileRuleAsync", "LoadPlugin"),
    "threads": ("thread_leak", "SubscribeAsync", "Connect"),
    "forced-gc": ("forced_gc", "TidyAsync", "Compact"),
    "allocation": ("allocation_storm", "RenderAsync", "Tokenize"),
    "large-objects": ("large_object_churn", "DownloadAsync", "Snapshot"),
    "pauses": ("long_gc_pause allocation_storm", "IndexAsync", "Chain"),
    "deadlock": ("deadlock", "RefundAsync", "Receive"),
    "convoy": ("hot_lock", "RepriceAsync", "Publish"),
    "starvation": ("thread_pool_starvation", "LookUpAsync", "Fetch"),
    "exceptions": ("exception_storm", "ParseAsync", "Read"),
    "crash": ("abnormal_exit", "SettleAsync", "Commit"),
    "early-deadlock": ("deadlock", "Ship", "Restock"),
    "early-transfer": ("deadlock", "Transfer", "Transfer"),
    "lock-deadlock": ("deadlock", "Debit", "Credit"),
    "rw-deadlock": ("deadlock", "Debit", "Credit"),
    "semaphore-deadlock": ("deadlock", "Debit", "Credit"),
    "finalizer": ("blocked_finalizer", "Release", "Release"),
    "event-hang": ("hang", "Approve", "Approve"),
    "task-hang": ("hang", "Ask", "Ask"),
    "socket-hang": ("hang", "Query", "Query"),
    "io-convoy": ("hot_lock", "ReadFeed", "ReadFeed"),
    "sleep-starvation": ("thread_pool_starvation", "Nap", "Nap"),
    "io-starvation": ("thread_pool_starvation", "Query", "Query"),
    "quiet-threads": ("thread_leak", "Listen", "Listen"),
    "waiters": ("", "", ""),
    "load-ends": ("", "", ""),
    "unhandled": ("abnormal_exit", "DeliverAsync", "Import"),
    "fail-fast": ("abnormal_exit", "AuditAsync", "Verify"),
    "stack-overflow": ("abnormal_exit", "Visit", "Descend"),
    "segfault": ("abnormal_exit", "MeasureAsync", "Measure"),
    "abort": ("abnormal_exit", "EncodeAsync", "Encode"),
    "descriptors": ("descriptor_leak", "CallAsync", "Spill"),
    "oom": ("oom_kill", "CacheAsync", "Buffer"),
    "throttled": ("cpu_throttling cpu_spike", "RankAsync", "Rank"),
    "under-quota": ("", "", ""),
    "throw-then-exit": ("", "", ""),
    "throw-then-sigterm": ("", "", ""),
    "idle": ("", "", ""),
    "steady-cpu": ("", "", ""),
    "warm-cache": ("", "", ""),
    "short-threads": ("", "", ""),
    "more-traffic": ("", "", ""),
}


def record(binary: Path, runtime: str, incident: str, style: str, folder: Path) -> None:
    with limited(incident) as launcher:
        folder.mkdir(parents=True)
        record_under(launcher, binary, runtime, incident, style, folder)


def record_under(launcher: list[str], binary: Path, runtime: str, incident: str, style: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as sockets, open(folder / "log", "w") as log:
        crash_reports = {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_EnableCrashReportOnly": "1",
                         "DOTNET_DbgMiniDumpName": f"{sockets}/app"}
        options = {"cwd": folder, "env": {**crash_reports, **os.environ, "TMPDIR": sockets}, "stdout": log, "stderr": log}
        app = subprocess.Popen(
            [*launcher, TOOLS / f"runtimes/{runtime}/dotnet", TOOLS / "incidents/release/Incidents.dll", style, incident],
            stdin=subprocess.PIPE, bufsize=0, **options)
        if incident.startswith("early-"):  # it begins before the daemon
            app.stdin.write(b"\n")
            time.sleep(5)
        daemon = subprocess.Popen([binary, "run", "--state-directory", f"{sockets}/state"], **options)
        try:
            time.sleep(10)
            app.stdin.write(b"\n")
            with suppress(subprocess.TimeoutExpired):
                app.wait(300 if EXPECTED[incident][0] in ("abnormal_exit", "oom_kill") else 20)
                time.sleep(1)
        finally:
            daemon.terminate()
            daemon.wait()
            app.kill()
            app.wait()


def judge(binary: Path, incident: str, style: str, folder: Path) -> tuple[str, str]:
    """Gives "ok", "unnamed" for the right kind without a culprit, or "WRONG"; and what the report said."""
    report = subprocess.run([binary, "report", folder / "traces", "--format", "json"], capture_output=True, check=True)
    findings = json.loads(report.stdout)["processes"][0]["findings"]
    kinds, *methods = EXPECTED[incident]
    if not findings:
        return "WRONG" if kinds else "ok", "no finding"
    first = findings[0]
    said = " ".join([first["text"], *(f"[{finding['kind']}]" for finding in findings)])
    if first["kind"] not in kinds.split():
        return "WRONG", said
    if "." + methods[STYLES.index(style)] in first["text"]:
        return "ok", said
    return "WRONG" if first["culprit"] else "unnamed", said


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("incidents", nargs="*", default=list(EXPECTED))
    parser.add_argument("--binary", type=Path, default=Path("build/release/eventpiped"))
    parser.add_argument("--runtime", default="10")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time; some take a whole core")
    arguments = parser.parse_intermixed_args()
    binary = arguments.binary.resolve()

    def run(case: tuple[str, str]) -> str:
        incident, style = case
        folder = arguments.folder / f"{incident}-{style}-{arguments.runtime}"
        try:
            if not folder.exists():
                record(binary, arguments.runtime, incident, style, folder)
        except NoCgroup as reason:
            print(f"skipped {folder.name}: {reason}", flush=True)
            return "skipped"
        verdict, said = judge(binary, incident, style, folder)
        print(f"{verdict:8}{folder.name}: {said}", flush=True)
        return verdict

    with ThreadPoolExecutor(arguments.jobs) as pool:
        verdicts = list(pool.map(run, [(incident, style) for incident in arguments.incidents for style in STYLES]))
    return int("WRONG" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
