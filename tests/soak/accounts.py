"""What must be true after a soak.

Every event has a number of its own, and belongs to one life of the daemon. The sink `disk` never fails, and
must hold every number exactly once, except for two kinds:

- Untraced: written before `status` showed that life tracing the target.
- In flight at a SIGKILL of the target or the daemon: an unbroken run of that target's last numbers, of at
  most KILL_WINDOW seconds of its writing.

The other sinks fail. For a life that was killed, each holds at least what `status` last counted as delivered or
spooled: only its queue is lost. For the life that ended well, what it holds plus what `status` counted as
dropped is exactly what `disk` holds. Only the socket may deliver a number twice.
"""

import json
import os
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from actors import TOOLS, Failure

BURSTS_PER_SECOND = 10
KILL_WINDOW = 3
MEMORY_GROWTH_KIB = 2048
DESCRIPTOR_GROWTH = 16  # they come and go with the policy of the moment


@dataclass
class Tally:
    kept: int
    dropped: int


@dataclass
class Stretch:
    """What one target wrote while one life of the daemon traced it."""

    bursts: list[range]
    killed: bool


@dataclass
class Life:
    first_number: int
    end_number: int = 0
    killed: bool = False
    inherited: int = 0  # events that earlier lives left in the spool, which `status` counts too
    tallies: dict[str, Tally] = field(default_factory=dict)

    def count(self, numbers: set[int]) -> int:
        return sum(self.first_number <= number < self.end_number for number in numbers)


def judge(files: list[Path]) -> list[int]:
    """The numbers that TraceEvent finds in the files, repeats included."""
    numbers: list[int] = []
    for start in range(0, len(files), 200):
        batch = files[start:start + 200]
        verdicts = subprocess.run([TOOLS / "sdk/dotnet", TOOLS / "judge/release/Judge.dll", *batch], check=True,
                                  stdout=subprocess.PIPE, env={**os.environ, "DOTNET_EnableDiagnostics": "0"})
        for path, line in zip(batch, verdicts.stdout.splitlines(), strict=True):
            verdict = json.loads(line)
            if problem := verdict.get("error") or verdict["duplicates"] and "it holds a number twice":
                raise Failure(f"TraceEvent on {path}: {problem}")
            for run in verdict["numbers"]:
                numbers += range(run["first"], run["last"] + 1)
    return numbers


def check_disk(stretches: list[Stretch], found: set[int]) -> Iterator[str]:
    traced = in_flight = 0
    for stretch in stretches:
        numbers = [number for burst in stretch.bursts for number in burst]
        missing = [number for number in numbers if number not in found]
        window = sum(map(len, stretch.bursts[-KILL_WINDOW * BURSTS_PER_SECOND:])) if stretch.killed else 0
        if missing and (len(missing) > window or missing != numbers[-len(missing):]):
            yield (f"disk lacks {len(missing)} numbers, from {missing[0]} to {missing[-1]}, of a target that wrote "
                   f"{numbers[0]} to {numbers[-1]}; only its last {window} may be missing")
        traced += len(numbers)
        in_flight += len(missing)
    print(f"{traced} events were written while traced; disk lacks {in_flight}")
    if traced == 0:
        yield "nothing was traced"


def check_sinks(lives: list[Life], delivered: dict[str, list[int]]) -> Iterator[str]:
    on_disk = set(delivered["disk"])
    for sink, numbers in delivered.items():
        found = set(numbers)
        print(f"{sink}: holds {len(found)}, dropped {sum(life.tallies[sink].dropped for life in lives)}")
        if len(found) != len(numbers) and sink != "collector":
            yield f"{sink} holds {len(numbers) - len(found)} numbers twice"
        for index, life in enumerate(lives, 1):
            held, tally = life.count(found), life.tallies[sink]
            if held < tally.kept:
                yield f"{sink} holds {held} events of life {index}, but status had counted {tally.kept}"
            if not life.killed and held + tally.dropped != life.count(on_disk):
                yield f"{sink} holds {held} and dropped {tally.dropped} of life {index}'s {life.count(on_disk)} events"


def check_flat(what: str, samples: list[int], allowed_growth: int) -> Iterator[str]:
    """Compares the last third of the samples with the middle one. The first is the warm-up."""
    third = len(samples) // 3
    middle, last = statistics.median(samples[third:-third]), statistics.median(samples[-third:])
    print(f"{what}: {middle:.0f}, then {last:.0f}; at most {max(samples)}")
    if last - middle > allowed_growth:
        yield f"{what} grew by more than {allowed_growth}"
