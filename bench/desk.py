"""The gate, fan-out and webhooks, which need the fake venues and so are written in Rust."""

import subprocess
from pathlib import Path


def gate_and_fan_out(_lastword: Path, _data: Path) -> None:
    cargo_bench("desk")
    cargo_bench("accounts")


def webhook(_lastword: Path, _data: Path) -> None:
    cargo_bench("webhook")


def cargo_bench(name: str) -> None:
    command = ["cargo", "bench", "--quiet", "--locked", "--workspace", "--bench", name]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
