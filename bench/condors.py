"""The exact condor search beside a vectorised brute force."""

import json
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from measure import process

SPX = "chains/snapshots/cboe-table-SPX-2023-09-14.csv.gz"
SPOT, QUOTE_DATE = 4505.1001, "2023-09-14"
# Small enough for a block of the comparison to stay in the processor's cache.
BLOCK = 32


def spreads(rows: pd.DataFrame, bid: str, ask: str, outward: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The credit and width of every valid spread on one side, in cents."""
    rows = rows[(outward * (rows["Strike"] - SPOT) > 0) & (rows[ask] > 0) & (rows[bid] <= rows[ask])]
    strikes, bids, asks = (np.rint(100 * rows[name].to_numpy()).astype(np.float32) for name in ["Strike", bid, ask])
    widths = outward * (strikes[None, :] - strikes[:, None])
    valid = (widths > 0) & (bids[:, None] > 0)
    return (bids[:, None] - asks[None, :])[valid], widths[valid]


def brute_force(path: Path) -> tuple[int, float]:
    """How many condors are valid, and the best return on risk."""
    table = pd.read_csv(path, skiprows=3)
    table = table[pd.to_datetime(table["Expiration Date"], format="%a %b %d %Y") > QUOTE_DATE]
    count, best = 0, 0.0
    for _, rows in table.groupby(table["Calls"].str[:-9]):
        put_credit, put_width = spreads(rows, "Bid.1", "Ask.1", -1)
        call_credit, call_width = spreads(rows, "Bid", "Ask", 1)
        for start in range(0, len(put_credit), BLOCK):
            credit = put_credit[start : start + BLOCK, None] + call_credit
            share = credit / np.maximum(put_width[start : start + BLOCK, None], call_width)
            valid = (share > 0) & (share < 1)
            count += int(np.count_nonzero(valid))
            best = max(best, float(share.max(where=valid, initial=0)))
    return count, best / (1 - best)


def search(lastword: Path, data: Path) -> None:
    scan: list[str | Path] = [lastword, "condors", "scan", "--chain", data / SPX]
    scan += ["--unfiltered", "--min-dte", "1", "--top", "20", "--json"]
    started = time.perf_counter()
    count, best = brute_force(data / SPX)
    peer = time.perf_counter() - started
    found = json.loads(subprocess.check_output(scan))["candidates"][0]["return_on_risk"]
    if abs(found - best) > 1e-4:
        raise SystemExit(f"the search found {found}, and the brute force {best}")
    print(f"numpy brute force, best of {count:,} condors: {peer:.1f} s")
    for options in ["", "--min-pop 0.7", "--rank-by expected_value", "--rank-by expected_value --min-pop 0.7"]:
        ours = process(*scan, *options.split())
        print(
            f"  scan {options}: {ours.seconds:.3f} s, {ours.megabytes:.0f} MB, {peer / ours.seconds:.0f} times as fast"
        )
