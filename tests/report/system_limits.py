"""Puts an incident's app under the limit that it is to run into."""
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

# For each incident: the controller, then the file and its value in cgroup version 1 and in version 2.
CGROUP_LIMITS: dict[str, tuple[str, tuple[str, str], tuple[str, str]]] = {
    "oom": ("memory", ("memory.limit_in_bytes", "256M"), ("memory.max", "256M")),
    "throttled": ("cpu", ("cpu.cfs_quota_us", "40000"), ("cpu.max", "40000 100000")),
    "under-quota": ("cpu", ("cpu.cfs_quota_us", "40000"), ("cpu.max", "40000 100000")),
}


class NoCgroup(Exception):
    pass


def own_cgroup(controller: str) -> tuple[Path, bool]:
    """Gives its folder, and whether it is of version 1."""
    paths = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    for names, path in paths.items():
        if controller in names.split(","):
            return Path(f"/sys/fs/cgroup/{names}{path}"), True
    return Path(f"/sys/fs/cgroup{paths.get('', '/')}"), False


@contextmanager
def limited(incident: str) -> Iterator[list[str]]:
    """Gives the words that go before the app's command. The app must have ended when the block does."""
    if incident not in CGROUP_LIMITS:
        yield ["prlimit", "--nofile=1024"] if incident == "descriptors" else []
        return
    controller, old, new = CGROUP_LIMITS[incident]
    parent, is_version_1 = own_cgroup(controller)
    folder = parent / f"eventpiped-test-{uuid4().hex[:8]}"
    name, value = old if is_version_1 else new
    try:
        try:
            folder.mkdir()
            (folder / name).write_text(value)
        except OSError as error:
            raise NoCgroup(f"no cgroup with a {controller} limit can be made: {error}") from error
        yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(folder / "cgroup.procs")]
    finally:
        if folder.exists():
            folder.rmdir()
