"""A sweep of 1,000 variants beside vectorbt's simulation of as many stop and target pairs."""

import itertools
import time
from pathlib import Path

import numpy as np
import pandas as pd
import vectorbt as vbt

from measure import process

BYBIT_ETH = "candles/bybit-ethusdt-perp-15m.csv.gz"
VARIANTS = 1_000
# vectorbt holds several arrays of every candle for every pair, so it is given this many at a time.
PAIRS_AT_A_TIME = 250
GRIDS = {
    "stops, zones and waits": [
        "setups.stop_buffer_percent=0,0.05,0.1,0.15,0.2,0.25,0.3,0.4,0.5,0.6",
        "setups.min_zone_atr=0,0.05,0.1,0.15,0.2,0.25,0.3,0.4,0.5,0.6",
        "setups.entry_candles=2,4,6,8,12,16,24,32,48,64",
    ],
    "every variant with other prices": [
        "setups.stop_buffer_percent=0,0.05,0.1,0.15,0.2,0.25,0.3,0.4,0.5,0.6",
        "setups.min_stop_atr=0.1,0.2,0.3,0.4,0.5,0.6,0.8,1,1.2,1.5",
        "setups.max_target_daily_ranges=0.5,0.75,1,1.25,1.5,2,2.5,3,4,5",
    ],
    "every variant with other POIs": [
        "setups.approach_percent=0.1,0.2,0.3,0.4,0.5,0.6,0.8,1,1.5,2",
        "setups.min_zone_atr=0,0.05,0.1,0.15,0.2,0.25,0.3,0.4,0.5,0.6",
        "setups.confirmation_candles=4,6,8,12,16,20,24,32,48,64",
    ],
}


def vectorbt_seconds(candles: pd.DataFrame, pairs: list[tuple[float, float]]) -> float:
    """Enters at each upward cross of two moving averages, and leaves at the pair's stop or target."""
    is_above = candles.close.rolling(20).mean() > candles.close.rolling(100).mean()
    entries = is_above & ~is_above.shift(1, fill_value=False)
    started = time.perf_counter()
    for first in range(0, len(pairs), PAIRS_AT_A_TIME):
        stops, targets = np.array(pairs[first : first + PAIRS_AT_A_TIME]).T
        portfolio = vbt.Portfolio.from_signals(
            candles.close,
            entries,
            open=candles.open,
            high=candles.high,
            low=candles.low,
            sl_stop=stops[None, :],
            tp_stop=targets[None, :],
            fees=0.00055,
        )
        portfolio.total_profit()
    return time.perf_counter() - started


def thousand_variants(lastword: Path, data: Path) -> None:
    candles = pd.read_csv(data / BYBIT_ETH, index_col=0, parse_dates=True)
    pairs = list(itertools.product(np.linspace(0.002, 0.03, 25), np.linspace(0.004, 0.06, 40)))
    # The first call compiles it.
    vectorbt_seconds(candles, pairs[:2])
    peer = vectorbt_seconds(candles, pairs)
    millions = len(candles) * VARIANTS / 1e6
    print(f"vectorbt, {len(pairs):,} pairs: {peer:.1f} s, {millions / peer:.1f} million candle-variants a second")
    for label, axes in GRIDS.items():
        cost = process(lastword, "sweep", data / BYBIT_ETH, *(f"--vary={axis}" for axis in axes))
        speed = f"{millions / cost.seconds:.0f} million a second, {peer / cost.seconds:.1f} times as fast"
        print(f"  sweep, {label}: {cost.seconds:.2f} s, {speed}, {cost.megabytes:.0f} MB")
