"""Runs the daemon under load, rotation, a reload every second and faults; accounts.py says what must then hold.

Start it with scripts/soak. The daemon is killed only in the first two fifths of the run, so that its last life
is long enough to show a leak. Meanwhile strain.py runs apps at their limits, under a daemon of their own.
"""

import argparse
import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import accounts
from accounts import BURSTS_PER_SECOND, Life, Stretch, Tally
from actors import ROOT, TARGET, TOOLS, Archive, Collector, Daemon, Failure, Target, wait_for
from strain import StrainedApps

TARGETS = 3
BURST = 25
NUMBERED_SINKS = ("disk", "small", "archive", "collector")
POLICY = """
state_directory: state
discovery: {{directories: ['{folder}/sockets']}}
policies:
  numbers:
    providers: [{{name: Test-Numbers, events: {{include: [4]}}}}]
    stacks: true
    sinks: [disk, small, archive, collector]
  changing: {{{changing}, revision: {revision}, sinks: [other]}}
sinks:
  disk: {{type: file, directory: disk, rotate: {{size: 256KiB, age: 5s}}}}
  small: {{type: file, directory: small/traces, rotate: {{age: 3s}}}}
  archive: {{type: http, url: 'http://127.0.0.1:{port}/{{file}}', rotate: {{age: 3s}}, spool: {{directory: spool}}}}
  collector: {{type: socket, address: 'unix://{folder}/collector.sock', format: jsonl, queue: 256KiB}}
  other: {{type: file, directory: other, retain: {{size: {retained}MiB}}}}
"""
BAD_CHANGE = "presets: [no-such-preset]"
CHANGES = ("presets: [gc, counters]", "presets: [exceptions], stacks: true", "presets: [jit], duration: 300ms",
           "cpu: true", "cpu: {sampler: runtime}", "presets: [gc], enabled: false", BAD_CHANGE)

# Brings a fault about, and ends it when it is resumed.
Fault = Iterator[None]


class Soak:
    def __init__(self, binary: Path, folder: Path, seed: int) -> None:
        self.binary = binary
        self.folder = folder
        self.random = random.Random(seed)
        self.serials = itertools.count()
        self.runtimes = [path for name in ("10", "8", "6", "9") if (path := TOOLS / "runtimes" / name).exists()]
        self.archive = Archive(folder / "archive")
        self.collector = Collector(folder / "collector.sock")
        self.targets: list[Target] = []
        self.daemon: Daemon
        self.written = 0
        self.stretches: list[Stretch] = []
        self.lives: list[Life] = []
        self.memory: list[int] = []
        self.descriptors: list[int] = []
        self.done: Counter[str] = Counter()

    def write_policy(self, change: str) -> None:
        draft = self.folder / "draft"
        draft.write_text(POLICY.format(folder=self.folder, port=self.archive.port, changing=change,
                                       revision=next(self.serials), retained=self.random.choice((64, 64, 65))))
        draft.rename(self.folder / "policy.yaml")

    def reload(self) -> None:
        change = self.random.choice(CHANGES)
        self.write_policy(change)
        answer = self.daemon.command("reload")
        if (answer.returncode == 0) == (change == BAD_CHANGE):
            raise Failure(f"the reload with '{change}' gave status {answer.returncode}: {answer.stderr}")
        self.done["reloads"] += 1

    def start_daemon(self) -> None:
        self.write_policy(CHANGES[0])
        # A kill can come between the deletion of an uploaded file and that of its record.
        inherited = sum(int(record.read_text() or 0) for record in self.folder.glob("spool/.eventpiped-*/*.own")
                        if any(self.folder.glob(f"spool/{record.stem.replace(',', '/')}*")))
        self.daemon = Daemon(self.binary, self.folder)
        self.lives.append(Life(self.written, inherited=inherited))
        self.memory, self.descriptors = [], []
        wait_for("the daemon's start", lambda: self.daemon.command("status").returncode == 0)

    def start_target(self) -> None:
        host = self.random.choice(self.runtimes) / "dotnet"
        self.targets.append(Target([host, TARGET], self.folder / "sockets", next(self.serials)))

    def end_stretch(self, target: Target, killed: bool) -> None:
        self.stretches.append(Stretch(target.traced or [], killed))
        target.traced = None

    def observe(self) -> None:
        status = self.daemon.status()
        self.lives[-1].tallies = {sink["name"]: Tally(sink["delivered"] + sink["spooled"], sink["dropped"])
                                  for sink in status["sinks"]}
        self.lives[-1].tallies["archive"].kept -= self.lives[-1].inherited
        traced = {one["pid"] for one in status["recordings"] if (one["policy"], one["state"]) == ("numbers", "streaming")}
        for target in self.targets:
            if target.traced is None and target.process.pid in traced:
                target.traced, target.untraced_bursts = [], 0

    def write_events(self) -> None:
        for target in self.targets:
            if target.paused:
                continue
            target.command(f"emit count={BURST} start={self.written} pad=100")
            if target.traced is not None:
                target.traced.append(range(self.written, self.written + BURST))
            else:
                target.untraced_bursts += 1
            if target.untraced_bursts > 15 * BURSTS_PER_SECOND:
                raise Failure(f"target {target.process.pid} is still not traced")
            self.written += BURST

    def rescue_small_files(self) -> None:
        for path in self.folder.glob("small/traces/*/*.nettrace"):
            shutil.move(path, self.folder / "rescued" / f"{next(self.serials)}-{path.name}")

    def kill_daemon(self) -> None:
        self.observe()
        self.daemon.process.kill()
        self.daemon.process.wait()
        self.lives[-1].killed, self.lives[-1].end_number = True, self.written
        for target in self.targets:
            self.end_stretch(target, killed=True)
        self.done["kill_daemon"] += 1
        self.start_daemon()

    def kill_target(self) -> Fault:
        target = self.targets.pop(self.random.randrange(len(self.targets)))
        if target.process.poll() is not None:
            raise Failure(f"target {target.process.pid} ended with status {target.process.returncode}")
        target.process.kill()
        target.process.communicate()
        self.end_stretch(target, killed=True)
        yield
        self.start_target()

    def pause_target(self) -> Fault:
        target = self.random.choice(self.targets)
        target.process.send_signal(signal.SIGSTOP)
        target.paused = True
        yield
        target.process.send_signal(signal.SIGCONT)
        target.paused = False

    def fill_disk(self) -> Fault:
        ballast = self.folder / "small/ballast"
        with suppress(OSError), ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(65536))
        yield
        ballast.unlink()

    def fail_archive(self) -> Fault:
        self.archive.failing = True
        yield
        self.archive.failing = False

    def lose_collector(self) -> Fault:
        self.collector.leave()
        yield
        self.collector.come_back()

    def run(self, seconds: int) -> None:
        """One step for each second; on a busy machine the steps take longer."""
        kinds: list[Callable[[], Fault]] = [self.kill_target, self.pause_target, self.fill_disk, self.fail_archive,
                                            self.lose_collector]
        calm_from = seconds * 2 // 5
        daemon_kills = self.random.sample(range(2, calm_from + 1), max(2, calm_from // 15))
        faults: dict[str, tuple[Fault, int]] = {}
        deck: list[Callable[[], Fault]] = []
        self.start_daemon()
        for _ in range(TARGETS):
            self.start_target()
        for step in range(seconds):
            for name in [name for name, (_, until) in faults.items() if until <= step]:
                next(faults.pop(name)[0], None)
            if step in daemon_kills:
                self.kill_daemon()
            deck = deck or self.random.sample(kinds, len(kinds))
            if step > 0 and deck[-1].__name__ not in faults:
                kind = deck.pop()
                # A few outlast the 5 s in which a runtime must answer a command.
                faults[kind.__name__] = (fault := kind(), step + self.random.choice((1, 2, 2, 3, 3, 7)))
                next(fault)
                self.done[kind.__name__] += 1
            self.run_second()
            if "fill_disk" not in faults:
                self.rescue_small_files()
        for fault, _ in faults.values():
            next(fault, None)

    def run_second(self) -> None:
        start = time.monotonic()
        self.observe()
        self.memory.append(self.daemon.resident_kib())
        self.descriptors.append(self.daemon.descriptors())
        self.reload()
        for burst in range(1, BURSTS_PER_SECOND + 1):
            self.write_events()
            time.sleep(max(0, start + burst / BURSTS_PER_SECOND - time.monotonic()))
        for target in self.targets:
            if not target.paused:
                target.command("gc")
                target.command("throw")

    def is_settled(self) -> bool:
        status = self.daemon.status()
        sinks = [sink for sink in status["sinks"] if sink["name"] in NUMBERED_SINKS]
        inherited = {"archive": self.lives[-1].inherited}
        handled = {sink["delivered"] + sink["dropped"] - inherited.get(sink["name"], 0) for sink in sinks}
        waiting = [*self.folder.glob("spool/**/*.nettrace*"), *self.folder.glob("small/**/*.partial")]
        return not any(one["state"] == "streaming" for one in status["recordings"]) and len(handled) == 1 and not waiting

    def stop(self) -> None:
        for target in self.targets:
            target.exit()
            self.end_stretch(target, killed=False)
        wait_for("the sinks to account for every event, and finish their files", self.is_settled)
        self.observe()
        self.lives[-1].end_number = self.written
        self.daemon.stop()
        wait_for("the collector", lambda: not self.collector.connections)

    def problems(self, seconds: int) -> Iterator[str]:
        self.run(seconds)
        print(", ".join(f"{name}: {count}" for name, count in sorted(self.done.items())))
        if self.daemon.has_sanitizer():
            print("Memory is not checked, as a sanitizer holds on to it.")
        else:
            yield from accounts.check_flat("resident KiB", self.memory, accounts.MEMORY_GROWTH_KIB)
        yield from accounts.check_flat("descriptors", self.descriptors, accounts.DESCRIPTOR_GROWTH)
        self.stop()
        self.rescue_small_files()

        folders = {"disk": "disk", "small": "rescued", "archive": "archive", "other": "other"}
        files = {sink: sorted((self.folder / folder).rglob("*.nettrace")) for sink, folder in folders.items()}
        delivered = {sink: accounts.judge(paths) for sink, paths in files.items()}
        print(f"{sum(map(len, files.values()))} files open in TraceEvent; {self.written} events were written")
        if delivered.pop("other"):
            yield "a policy that did not ask for numbered events has some"
        yield from accounts.check_disk(self.stretches, set(delivered["disk"]))
        yield from accounts.check_sinks(self.lives, {**delivered, "collector": self.collector.numbers})
        yield from (f"{path} was never finished" for path in self.folder.rglob("*.partial")
                    if not path.is_relative_to(self.folder / "strain"))
        yield from (f"the collector got {line!r}" for line in self.collector.bad_lines[:3])

    def kill_all(self) -> None:
        for target in self.targets:
            target.process.kill()
        if self.lives:
            self.daemon.process.kill()


def problems_of(part: Soak | StrainedApps, seconds: int) -> list[str]:
    problems: list[str] = []
    try:
        for problem in part.problems(seconds):
            problems.append(problem)
    except (Failure, subprocess.SubprocessError) as failure:
        problems.append(str(failure))
    finally:
        part.kill_all()
    if problems:
        print(f"The end of {part.folder}/daemon.log:", *(part.folder / "daemon.log").read_text().splitlines()[-20:],
              sep="\n")
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="decides the faults")
    parser.add_argument("--binary", type=Path, default=ROOT / "build/release/eventpiped")
    options = parser.parse_args()
    if options.seconds < 15:
        parser.error("--seconds must be at least 15")
    if not options.binary.is_file():
        parser.error(f"{options.binary} is missing; build it")

    folder = Path(tempfile.mkdtemp(prefix="eventpiped-soak-"))
    print(f"Seed {options.seed}, {options.seconds} s, in {folder}", flush=True)
    for name in ("archive", "rescued", "small", "sockets"):
        (folder / name).mkdir()
    os.environ["TMPDIR"] = str(folder)
    os.environ.pop("EVENTPIPED_STATE_DIRECTORY", None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "none", folder / "small"], check=True)
    soak = Soak(options.binary.resolve(), folder, options.seed)
    folder.chmod(0o711)  # one strained app runs as another user
    strained = StrainedApps(soak.binary, folder / "strain", soak.runtimes, options.seed)
    with ThreadPoolExecutor() as pool:
        try:
            beside = pool.submit(problems_of, strained, options.seconds)
            problems = problems_of(soak, options.seconds)
            strained.is_last_round = True
            problems += beside.result()
        finally:
            strained.kill_all()

    for problem in problems:
        print(f"FAILED: {problem}")
    if problems:
        print(f"The logs and files are in {folder}")
        return 1
    subprocess.run(["umount", folder / "small"], check=True)
    shutil.rmtree(folder)
    print("Passed.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
