"""Runs the named benchmarks, or all of them."""

import argparse
from pathlib import Path

import condors
import desk
import files
import pages
import perpetuals
import service
import sweep

BENCHMARKS = {
    "levels": perpetuals.levels,
    "replay": perpetuals.replay,
    "sweep": sweep.thousand_variants,
    "condors": condors.search,
    "containers": files.containers,
    "long-history": files.long_history,
    "most-candles": files.most_candles,
    "desk": desk.gate_and_fan_out,
    "webhook": desk.webhook,
    "pages": pages.growth,
    "service": service.fifty_markets,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lastword", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help=", ".join(BENCHMARKS))
    arguments = parser.parse_args()
    for name in arguments.names or BENCHMARKS:
        BENCHMARKS[name](arguments.lastword, arguments.data)


if __name__ == "__main__":
    main()
