"""Reading files: each container beside CSV, and the memory of a long history and of the most candles allowed."""

import gzip
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from measure import process

OKX_BTC = "candles/okx-btcusdt-perp-15m.csv.gz"
SPX_2019 = "chains/history/cboe-daily-SPX-2019-04-25_2019-07-22.csv.gz"
MOST_CANDLES = 10_000_000
MEMORY_CAP = 2 * 10**9


def containers(lastword: Path, data: Path) -> None:
    candles = pd.read_csv(data / OKX_BTC, parse_dates=["timestamp"])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "a.csv").write_bytes(gzip.decompress((data / OKX_BTC).read_bytes()))
        candles.to_csv(folder / "a.zip", index=False, date_format="%Y-%m-%dT%H:%M:%SZ")
        candles.to_feather(folder / "a.feather")
        candles.to_parquet(folder / "a.parquet")
        candles.to_json(folder / "a.json", orient="records", date_format="iso")
        candles.assign(timestamp=candles["timestamp"].dt.tz_localize(None)).to_excel(folder / "a.xlsx", index=False)
        plain = process(lastword, "levels", folder / "a.csv").seconds
        print(f"levels on CSV, {len(candles):,} candles: {plain:.3f} s")
        for ending in ["zip", "feather", "parquet", "json", "xlsx"]:
            cost = process(lastword, "levels", folder / f"a.{ending}")
            print(f"  {ending}: {cost.seconds / plain:.1f} times as long, {cost.megabytes:.0f} MB")


def write_moved(quotes: pd.DataFrame, weeks: int, path: Path) -> None:
    """The same quotes some weeks later, as contracts that expire as much later."""
    moved = quotes[["underlying_last", "type", "strike", "bid", "ask", "openinterest"]].assign(
        root=quotes["optionroot"].str[:-15],
        quotedate=quotes["quotedate"] + pd.Timedelta(weeks=weeks),
        expiration=quotes["expiration"] + pd.Timedelta(weeks=weeks),
    )
    moved.to_parquet(path)


def long_history(lastword: Path, data: Path) -> None:
    quotes = pd.read_csv(data / SPX_2019, parse_dates=["quotedate", "expiration"])
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{copy}.parquet") for copy in range(10)]
        for copy, path in enumerate(paths):
            write_moved(quotes, 13 * copy, path)
        once = process(lastword, "condors", "replay", "--history", paths[0], runs=1)
        tenfold = process(lastword, "condors", "replay", "--history", *paths, runs=1)
    print(f"condors replay, {len(quotes):,} quotes: {once.seconds:.1f} s, {once.megabytes:.0f} MB")
    print(f"  ten times the history: {tenfold.seconds / once.seconds:.1f} times as long, {tenfold.megabytes:.0f} MB")


def most_candles(lastword: Path, _: Path) -> None:
    prices = 1000 + np.arange(MOST_CANDLES) % 50
    times = 1_000_000_020 + 60 * np.arange(MOST_CANDLES)
    candles = pd.DataFrame({"time": times, "open": prices, "high": prices + 1, "low": prices - 1, "close": prices})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "most.parquet")
        candles.to_parquet(path)
        try:
            cost = process("prlimit", f"--as={MEMORY_CAP}", lastword, "levels", path, runs=1)
        except subprocess.CalledProcessError as error:
            raise SystemExit("the most candles allowed do not fit under the cap") from error
    print(f"levels, {MOST_CANDLES:,} candles under a 2 GB cap: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB")
