"""Times whole processes, with their peak memory."""

import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

RUNS = 7


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def process(*command: str | Path, runs: int = RUNS) -> Cost:
    """The median time and the highest memory of several runs, with default settings."""
    seconds, kilobytes = [], []
    with tempfile.TemporaryDirectory() as home:
        memory = Path(home, "memory")
        for _ in range(runs):
            started = time.perf_counter()
            # A child forked from Python would inherit Python's own peak, so GNU time starts it.
            subprocess.run(
                ["/usr/bin/time", "--format=%M", f"--output={memory}", *command],
                check=True,
                stdout=subprocess.DEVNULL,
                env={**os.environ, "LASTWORD_HOME": home},
            )
            seconds.append(time.perf_counter() - started)
            kilobytes.append(int(memory.read_text()))
    return Cost(statistics.median(seconds), max(kilobytes) / 1024)
