"""Apps near their limits and with thread churn, under a daemon that is frozen as they start and as they exit.

Each app must end with the status that the same commands give untraced, and while the daemon is still frozen.
Each number that the trace lacks must fall in a gap, or be among the events that the gaps count.
"""

import itertools
import json
import os
import random
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import accounts
from actors import PATIENCE, TARGET, Daemon, Failure, Target, wait_for

# The built-in policies, and the numbers.
POLICY = """
state_directory: state
discovery: {{directories: ['{folder}/sockets']}}
policies:
  runtime: {{presets: [gc, thread-pool, jit, counters], sinks: [other]}}
  stacks: {{presets: [contention, exceptions], stacks: true, sinks: [other]}}
  cpu: {{cpu: true, sinks: [other]}}
  numbers: {{providers: [{{name: Test-Numbers}}], buffer: 256MiB, sinks: [disk]}}
sinks:
  disk: {{type: file, directory: disk}}
  other: {{type: file, directory: other, retain: {{size: 64MiB}}}}
"""
ENDED_THREADS = 2000  # each session counts them, and past 10,000 in all their policies would be held back
GAP_SLACK = 3  # seconds; a gap begins when the daemon sees its session end, which is after the app's last event
ROUNDS_TO_SHOW_A_LEAK = 9


@dataclass(frozen=True)
class Strain:
    name: str
    launcher: tuple[str, ...] = ()
    command: str = "ping"  # takes the app near its limit
    warning: str = ""  # what `status` then says, until the app gives back what it took
    # In place of `command`, before the daemon attaches. Without the GC's events the daemon goes by resident memory,
    # which .NET 6 does not give back, so a heap that is full by then would never be traced.
    first_command: str = ""


THREADS = Strain("threads", ("prlimit", "--nproc=60"), "use-up what=threads spare=4", "60 threads")
CHURN = Strain("churn")
FULL_HEAP = Strain("full heap", ("env", "DOTNET_GCHeapHardLimit=0x2000000"), "fill-heap milliseconds=300",
                   first_command="ping")
STRAINS = (THREADS, CHURN, FULL_HEAP,
           Strain("descriptors", ("prlimit", "--nofile=200"), "use-up what=files spare=4", "200 open files"),
           Strain("heap", ("env", "DOTNET_GCHeapHardLimit=0x10000000"), "hoard megabytes=210", "of managed heap",
                  first_command="hoard megabytes=170"))


@dataclass
class Burst:
    numbers: range
    began: float
    ended: float
    must_arrive: bool


@dataclass
class Gap:
    reason: str
    events: int
    began: float
    ended: float

    def covers(self, burst: Burst) -> bool:
        return self.events == 0 and self.began - GAP_SLACK <= burst.ended and burst.began <= self.ended


class App:
    def __init__(self, strain: Strain, command: list[str | Path], sockets: Path, serial: int) -> None:
        self.strain = strain
        self.command = command
        self.target = Target(command, sockets, serial)
        self.pid = self.target.process.pid
        self.next_number = serial * 1_000_000
        self.bursts: list[Burst] = []

    def __str__(self) -> str:
        return f"the app '{self.strain.name}' ({self.pid}, {self.command[-2]})"

    def write(self, command: str = "emit count=100", must_arrive: bool = False) -> None:
        first, began = self.next_number, time.time()
        self.next_number = int(self.target.command(f"{command} start={first}"))
        self.bursts.append(Burst(range(first, self.next_number), began, time.time(), must_arrive))

    def begin_to_exit(self) -> None:
        """Half of the apps return from Main."""
        assert self.target.process.stdin
        if STRAINS.index(self.strain) % 2 == 0:
            self.target.send("exit code=3")
        self.target.process.stdin.close()

    def exit_status(self) -> int:
        try:
            return self.target.process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            raise Failure(f"{self} does not exit") from None

    def check_numbers(self, found: set[int], gaps: list[Gap]) -> Iterator[str]:
        outside_gaps: list[int] = []
        for burst in self.bursts:
            missing = [number for number in burst.numbers if number not in found]
            if missing and burst.must_arrive:
                yield f"{self} had room, but {len(missing)} of its numbers from {missing[0]} on are missing"
            elif not any(gap.covers(burst) for gap in gaps):
                outside_gaps += missing
        if len(outside_gaps) > (counted := sum(gap.events for gap in gaps)):
            yield (f"{self} lacks {len(outside_gaps)} numbers outside any gap, from {outside_gaps[0]} to "
                   f"{outside_gaps[-1]}, and only {counted} were counted as lost")


class StrainedApps:
    def __init__(self, binary: Path, folder: Path, runtimes: list[Path], seed: int) -> None:
        self.folder = folder
        self.runtimes = runtimes
        self.random = random.Random(seed)
        self.serials = itertools.count()
        self.user = 60000 + os.getpid() % 5000  # the limit on threads counts all of a user's
        self.strains = list(STRAINS)
        self.apps: list[App] = []
        self.untraced_statuses: dict[tuple[str | Path, ...], int] = {}
        self.gap_reasons: Counter[str] = Counter()
        self.is_last_round = False
        for path, mode in ((folder, 0o755), (folder / "sockets", 0o1777), (folder / "unwatched", 0o1777)):
            path.mkdir()
            path.chmod(mode)
        try:
            os.chown(folder / "unwatched", self.user, self.user)
        except OSError:
            print("No app is near its limit of threads, as that needs root.")
            self.strains.remove(THREADS)
        (folder / "policy.yaml").write_text(POLICY.format(folder=folder))
        self.daemon = Daemon(binary, folder)

    def as_other_user(self, runtime: Path) -> list[str | Path]:
        """The kernel does not hold root to a limit on threads. Another user may be unable to read the originals."""
        copy = self.folder / f"runtime-{runtime.name}"
        if not copy.exists():
            for part in ("host", "shared/Microsoft.NETCore.App"):
                shutil.copytree(runtime / part, copy / part)
            shutil.copy(runtime / "dotnet", copy)
            shutil.copytree(TARGET.parent, copy / "app")
            subprocess.run(["chmod", "-R", "a+rX", copy], check=True)
        return ["setpriv", f"--reuid={self.user}", f"--regid={self.user}", "--clear-groups", copy / "dotnet",
                copy / "app" / TARGET.name]

    def start_app(self, strain: Strain, command: list[str | Path], sockets: str) -> App:
        self.apps.append(app := App(strain, command, self.folder / sockets, next(self.serials)))
        app.target.command(strain.first_command or strain.command)
        return app

    def choose_command(self, strain: Strain) -> list[str | Path]:
        """Also learns how the app ends untraced."""
        runtime = self.random.choice(self.runtimes)
        command = [*strain.launcher, *(self.as_other_user(runtime) if strain is THREADS else [runtime / "dotnet", TARGET])]
        if tuple(command) not in self.untraced_statuses:
            app = self.start_app(strain, command, "unwatched")
            for line in ("give-back", strain.command) * 2:
                app.target.command(line)
            app.begin_to_exit()
            self.untraced_statuses[tuple(command)] = app.exit_status()
            self.apps.remove(app)
        return command

    def wait_for_recordings(self, app: App, what: str, condition: Callable[[list[Any]], bool]) -> None:
        def holds() -> bool:
            app.target.command("ping")
            recordings = [one for one in self.daemon.status()["recordings"] if one["pid"] == app.pid]
            return len(recordings) == 4 and condition(recordings)

        wait_for(f"{app} to be {what}", holds)

    def hold_back_and_return(self) -> None:
        for app in self.apps:
            if warning := app.strain.warning:
                self.wait_for_recordings(app, "held back", lambda recordings: warning in json.dumps(recordings))
                if app.bursts or self.is_held_back(app):  # no gap covers the time before a first attach
                    app.write()
            app.target.command("give-back")
        for app in self.apps:
            if app.strain is FULL_HEAP and app.bursts:  # the daemon may still take its heap for full
                app.write()
                continue
            self.wait_for_recordings(app, "traced", lambda recordings: all(
                one["state"] == "streaming" and not (app.strain.warning and "held back" in str(one["warnings"]))
                for one in recordings))
            app.write(must_arrive=True)

    def is_held_back(self, app: App) -> bool:
        return any((one["pid"], one["policy"]) == (app.pid, "numbers") and "held back" in str(one["warnings"])
                   for one in self.daemon.status()["recordings"])

    def run_round(self, overfills_standby: bool) -> Iterator[str]:
        commands = {strain: self.choose_command(strain) for strain in self.strains}
        with self.daemon.frozen():  # so that the daemon first sees each app at its limit
            apps = {strain: self.start_app(strain, command, "sockets") for strain, command in commands.items()}
        self.hold_back_and_return()

        apps[CHURN].write("emit count=1 pad=40000")  # too large for the runtime
        for _ in range(ENDED_THREADS // 500):
            apps[CHURN].write("churn count=500")
        for app in self.apps:
            app.target.command(app.strain.command)
            app.write()
        self.hold_back_and_return()

        with self.daemon.frozen():
            for app in self.apps:
                app.write("emit count=1000 pad=300")  # more than a socket holds
                app.target.command(app.strain.command)
            if overfills_standby:
                apps[CHURN].write("emit count=3000 rate=1000 pad=5000")
            for app in self.apps:
                app.begin_to_exit()
            for app in self.apps:
                if (status := app.exit_status()) != (untraced := self.untraced_statuses[tuple(app.command)]):
                    yield f"{app} ended with status {status}, but with {untraced} untraced"
        wait_for("the strained apps' files",
                 lambda: not self.daemon.status()["recordings"] and not list(self.folder.rglob("*.partial")))
        yield from self.check_traces()

    def gaps_by_pid(self) -> dict[int, list[Gap]]:
        gaps: dict[int, list[Gap]] = {app.pid: [] for app in self.apps}
        converted = subprocess.run([self.daemon.binary, "convert", self.folder / "disk", "--to", "jsonl"],
                                   capture_output=True, text=True, check=False)
        if converted.returncode != 0:
            raise Failure(f"convert failed: {converted.stderr}")
        for line in converted.stdout.splitlines():
            if (event := json.loads(line))["event"] == "Gap":
                fields, ended = event["fields"], datetime.fromisoformat(event["time"]).timestamp()
                gaps[event["pid"]].append(Gap(fields["Reason"], fields["Events"], ended - fields["LengthNs"] / 1e9, ended))
        return gaps

    def check_traces(self) -> Iterator[str]:
        numbers = accounts.judge(sorted(self.folder.glob("disk/**/*.nettrace")))
        found, gaps = set(numbers), self.gaps_by_pid()
        if len(found) != len(numbers):
            yield f"the strained apps' files hold {len(numbers) - len(found)} numbers twice"
        for app in self.apps:
            self.gap_reasons.update(gap.reason for gap in gaps[app.pid])
            yield from app.check_numbers(found, gaps[app.pid])

    def problems(self, seconds: int) -> Iterator[str]:
        end = time.monotonic() + seconds
        memory: list[int] = []
        descriptors: list[int] = []
        wait_for("the daemon's start", lambda: self.daemon.command("status").returncode == 0)
        while True:
            began = time.monotonic()
            if problems := list(self.run_round(overfills_standby=len(memory) % 2 == 0)):
                yield from problems
                return
            self.apps.clear()
            for path in self.folder.glob("disk/**/*.nettrace"):
                path.unlink()
            memory.append(self.daemon.resident_kib())
            descriptors.append(self.daemon.descriptors())
            if self.is_last_round or time.monotonic() + (time.monotonic() - began) > end:
                break
        print(f"strained apps: {len(memory)} rounds of {len(self.strains)}; gaps: {dict(self.gap_reasons)}")
        if len(memory) >= ROUNDS_TO_SHOW_A_LEAK:
            yield from accounts.check_flat("descriptors between rounds", descriptors, accounts.DESCRIPTOR_GROWTH)
            if not self.daemon.has_sanitizer():
                yield from accounts.check_flat("resident KiB between rounds", memory, accounts.MEMORY_GROWTH_KIB)
        self.daemon.stop()

    def kill_all(self) -> None:
        self.daemon.process.kill()
        for app in self.apps:
            app.target.process.kill()
