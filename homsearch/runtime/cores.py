"""How many cores this process may use. This module imports nothing heavy, so it can be asked first."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
# Where versions 2 and 1 of Linux's control groups keep a quota and its period.
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


def _quotas() -> Iterator[int]:
    """The limits, in cores, of this process's control group and of the groups above it."""
    for line in os.fsdecode(MEMBERSHIP.read_bytes()).splitlines():
        _, controllers, path = line.split(":", 2)
        group = PurePosixPath(path.lstrip("/"))
        for controller in _QUOTA_FILES.keys() & controllers.split(","):
            for level in (group, *group.parents):
                # A group without a limit has no such file, or "max" or -1 in it.
                with suppress(OSError, ValueError):
                    texts = [(CGROUPS / controller / level / n).read_text() for n in _QUOTA_FILES[controller]]
                    quota, period = map(int, " ".join(texts).split())
                    if quota > 0:
                        yield math.ceil(quota / period)


def usable_cores() -> int:
    """A container sees all of its host's cores, but is throttled if it uses more than its quota."""
    return min([os.process_cpu_count() or 1, *(_quotas() if MEMBERSHIP.exists() else ())])
