"""Level detection beside smartmoneyconcepts, and replay beside nautilus_trader."""

import tempfile
import time
from pathlib import Path

import pandas as pd
from smartmoneyconcepts import smc

from measure import process
from nautilus import ema_cross

OKX_BTC = "candles/okx-btcusdt-perp-15m.csv.gz"
BYBIT_ETH = "candles/bybit-ethusdt-perp-15m.csv.gz"


def seven_indicators(candles: pd.DataFrame, swing_length: int) -> float:
    started = time.perf_counter()
    swings = smc.swing_highs_lows(candles, swing_length=swing_length)
    smc.fvg(candles)
    smc.bos_choch(candles, swings)
    smc.ob(candles, swings)
    smc.liquidity(candles, swings)
    smc.previous_high_low(candles, time_frame="1D")
    smc.sessions(candles, "London")
    return time.perf_counter() - started


def levels(lastword: Path, data: Path) -> None:
    candles = pd.read_csv(data / OKX_BTC, index_col=0, parse_dates=True).tz_localize(None)
    ours = process(lastword, "levels", data / OKX_BTC)
    print(f"levels, {len(candles):,} candles: {ours.seconds:.3f} s, {ours.megabytes:.0f} MB")
    for swing_length, label in [(50, "its default swings"), (3, "the same swings as ours")]:
        peer = seven_indicators(candles.copy(), swing_length)
        print(f"  smartmoneyconcepts with {label}: {peer:.1f} s, {peer / ours.seconds:.0f} times as long")

    with tempfile.TemporaryDirectory() as folder:
        # Alternate copies run backward, so that price is continuous at each join.
        backward = candles.iloc[::-1].rename(columns={"open": "close", "close": "open"})
        longer = pd.concat([candles, backward] * 5)
        longer.index = pd.date_range(candles.index[0], periods=len(longer), freq="15min", name="timestamp")
        path = Path(folder, "longer.csv.gz")
        longer.to_csv(path, date_format="%Y-%m-%dT%H:%M:%SZ")
        tenfold = process(lastword, "levels", path)
    print(f"  ten times the candles: {tenfold.seconds / ours.seconds:.1f} times as long, {tenfold.megabytes:.0f} MB")


def replay(lastword: Path, data: Path) -> None:
    candles = pd.read_csv(data / BYBIT_ETH, index_col=0, parse_dates=True)
    count, (peer, orders) = len(candles), ema_cross(candles)
    print(f"nautilus_trader's EMA cross, {orders:,} orders: {peer:.2f} s, {count / peer:,.0f} candles a second")
    alone = process(lastword, "levels", data / BYBIT_ETH).seconds
    print(f"  levels alone: {alone:.3f} s")
    with tempfile.TemporaryDirectory() as folder:
        for options, label in [
            ([], "deterministic"),
            (["--mode", "active"], "active"),
            (["--mode", "active", "--db", f"{folder}/run.db", "--overwrite"], "active, with --db"),
        ]:
            cost = process(lastword, "replay", data / BYBIT_ETH, *options)
            speed = f"{count / cost.seconds:,.0f} candles a second, {peer / cost.seconds:.1f} times as fast"
            print(f"  replay, {label}: {cost.seconds:.3f} s, {cost.seconds / alone:.1f} times levels, {speed}")
