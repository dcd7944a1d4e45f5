"""The incidents that incidents.py plants, and the right answer to each."""
import subprocess
from dataclasses import dataclass
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / "build/test-tools"
# The first two are of tests/dotnet/Incidents. The third, tests/dotnet/Fieldwork, was written without sight of the rules.
STYLES = ("async", "threads", "fieldwork")

# The kinds that may come first, and the method of each of the first two styles. A healthy app has no kind.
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
    "unhandled": ("abnormal_exit", "DeliverAsync", "Import"),
    "fail-fast": ("abnormal_exit", "AuditAsync", "Verify"),
    "stack-overflow": ("abnormal_exit", "Visit", "Descend"),
    "segfault": ("abnormal_exit", "MeasureAsync", "Measure"),
    "abort": ("abnormal_exit", "EncodeAsync", "Encode"),
    "descriptors": ("descriptor_leak", "CallAsync", "Spill"),
    "oom": ("oom_kill", "CacheAsync", "Buffer"),
    "throttled": ("cpu_throttling cpu_spike", "RankAsync", "Rank"),
    "waiters": ("", "", ""),
    "load-ends": ("", "", ""),
    "under-quota": ("", "", ""),
    "throw-then-exit": ("", "", ""),
    "throw-then-sigterm": ("", "", ""),
    "idle": ("", "", ""),
    "steady-cpu": ("", "", ""),
    "warm-cache": ("", "", ""),
    "short-threads": ("", "", ""),
    "more-traffic": ("", "", ""),
}
# Fieldwork lists its own methods. Its names for these rows differ.
FIELDWORK_ROWS = {"hang": "event-hang", "native-crash": "segfault"}


@dataclass(frozen=True)
class Incident:
    name: str
    style: str
    kinds: tuple[str, ...]
    methods: tuple[str, ...]  # the sentence must name one of these

    @property
    def begins_before_daemon(self) -> bool:
        return self.name.startswith("early-")

    @property
    def ends_the_app(self) -> bool:
        return self.kinds[:1] in (("abnormal_exit",), ("oom_kill",))

    def command(self, runtime: str) -> list[str | Path]:
        if self.style == "fieldwork":
            return [*fieldwork(runtime), self.name]
        return [TOOLS / f"runtimes/{runtime}/dotnet", TOOLS / "incidents/release/Incidents.dll", self.style, self.name]


def fieldwork(runtime: str) -> list[str | Path]:
    root = TOOLS / ("aspnet-8" if runtime == "8" else f"runtimes/{runtime}")
    return [root / "dotnet", TOOLS / "fieldwork/release/Fieldwork.dll"]


def all_incidents() -> list[Incident]:
    incidents = [Incident(name, style, tuple(kinds.split()), (f".{method}",))
                 for name, (kinds, *methods) in EXPECTED.items() for style, method in zip(STYLES, methods)]
    listing = subprocess.run([*fieldwork("10"), "--list"], capture_output=True, text=True, check=True).stdout
    for name, culprits in (line.split("\t") for line in listing.splitlines()):
        kinds = EXPECTED[FIELDWORK_ROWS.get(name, name)][0].split() if culprits else []
        incidents.append(Incident(name, "fieldwork", tuple(kinds), tuple(culprits.split(","))))
    return incidents
