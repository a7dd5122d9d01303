"""The gate and fan-out, which are measured from inside the process."""

import subprocess
from pathlib import Path


def gate_and_fan_out(_lastword: Path, _data: Path) -> None:
    command = ["cargo", "bench", "--quiet", "--locked", "--workspace", "--bench", "desk", "--bench", "accounts"]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
