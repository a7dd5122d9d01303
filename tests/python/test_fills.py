"""backtesting.py and lastword trade the same seeded signals, and every difference must be of a known kind.

Each signal has a stretch of candles to itself, which a `flat` ends, so one difference cannot cause another. Both sides
pay one fee on every fill, with no slippage or funding, which backtesting.py does not have in the same form.
"""

import json
import os
import random
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from backtesting import Backtest, Strategy

CANDLE = pd.Timedelta(minutes=15)
SIGNALS = 400
STRETCH = 64
FLAT_AFTER = 60
LIMIT_WAITS = 24
FEE = 0.0005
SETTINGS = f"""
[setups]
entry_candles = {LIMIT_WAITS}
min_stop_atr = 0
min_stop_fee_multiple = 0
[costs]
maker_percent = {FEE * 100}
taker_percent = {FEE * 100}
stop_slippage_percent = 0
funding_percent_per_8h = 0
[[replay_accounts]]
name = "paper"
limits = {{ risk_percent = 0.1, min_rr_ratio = 0 }}
"""


@dataclass
class Signal:
    candle: int  # It is sent at this candle's close.
    sign: int
    limit: float | None
    stop: float
    target: float


@dataclass
class Trade:
    entry_candle: int
    entry: float
    exit_candle: int
    exit: float
    profit_per_unit: float

    def is_like(self, other):
        return list(vars(self).values()) == pytest.approx(list(vars(other).values()), abs=1e-5)


def seeded_signals(candles):
    dice = random.Random(7)
    for number in range(SIGNALS):
        candle = STRETCH * (number + 1)
        sign = dice.choice([1, -1])
        close = candles.Close.iloc[candle]
        limit = dice.choice([None, round(close * (1 - sign * dice.uniform(0.0005, 0.006)), 2)])
        entry = limit or close
        stop = round(entry * (1 - sign * dice.uniform(0.003, 0.02)), 2)
        target = round(close * (1 + sign * dice.uniform(0.002, 0.03)), 2)
        yield Signal(candle, sign, limit, stop, target)


def trades_by_backtesting(candles, signals):
    due = {signal.candle: signal for signal in signals}

    class Follower(Strategy):
        def init(self):
            pass

        def next(self):
            now = len(self.data) - 1
            if signal := due.get(now):
                send = self.buy if signal.sign > 0 else self.sell
                send(size=1, limit=signal.limit, sl=signal.stop, tp=signal.target, tag=now)
            for order in self.orders:
                if not order.is_contingent and now - order.tag >= LIMIT_WAITS:
                    order.cancel()
            if now - FLAT_AFTER in due:
                self.position.close()

    trades = Backtest(candles, Follower, cash=1e7, commission=FEE).run()["_trades"]
    return {
        row.Tag: Trade(row.EntryBar, row.EntryPrice, row.ExitBar, row.ExitPrice, row.PnL) for row in trades.itertuples()
    }


def trades_by_lastword(lastword, folder, candles, signals):
    rows = ["time,symbol,side,entry,stop_loss,take_profit,id"]
    for signal in signals:
        sent = candles.index[signal.candle] + CANDLE
        side = "long" if signal.sign > 0 else "short"
        rows.append(f"{sent},ETHUSDT,{side},{signal.limit or ''},{signal.stop},{signal.target},{signal.candle}")
        rows.append(f"{sent + CANDLE * FLAT_AFTER},ETHUSDT,flat,,,,")
    (folder / "signals.csv").write_text("\n".join(rows) + "\n")
    (folder / "settings.toml").write_text(SETTINGS)
    candles.to_csv(folder / "bybit-ETHUSDT.csv")
    command = "replay bybit-ETHUSDT.csv --tick 0.01 --signals signals.csv --config settings.toml --json"
    output = subprocess.check_output([lastword, *command.split()], cwd=folder, env={"LASTWORD_HOME": str(folder)})
    report = json.loads(output)
    assert len(report["evaluations"]) == 2 * SIGNALS
    assert report["summary"]["funnel"]["orders"] == SIGNALS

    limits = {signal.candle: signal.limit for signal in signals}
    sent_at = {row["id"]: int(row["signal_id"]) for row in report["evaluations"] if row["signal_id"]}
    trades = {}
    for trade in report["trades"]:
        sent = sent_at[trade["evaluation_id"]]
        # A market entry is dated at its candle's open, and any other fill at its close.
        opened = pd.Timestamp(trade["opened_at"]) - (CANDLE if limits[sent] else pd.Timedelta(0))
        closed = pd.Timestamp(trade["closed_at"]) - CANDLE
        trades[sent] = Trade(
            entry_candle=candles.index.get_loc(opened),
            entry=float(trade["entry_price"]),
            exit_candle=candles.index.get_loc(closed),
            exit=float(trade["exit_price"]),
            profit_per_unit=float(trade["pnl"]) / float(trade["qty"]),
        )
    return trades


def compare(candles, signal, ours, theirs):
    """Names the kind of outcome. A kind of difference counts only if the candles show its cause."""
    if ours is None and theirs is None:
        return "neither fills"
    if ours and theirs and ours.is_like(theirs):
        return "the same trade"
    if theirs is None:
        return "unexplained"

    sign = signal.sign
    best = candles.High if sign > 0 else candles.Low
    worst = candles.Low if sign > 0 else candles.High
    if ours is None:
        waited = best.iloc[signal.candle + 1 : theirs.entry_candle]
        has_target_traded = signal.limit and (sign * (waited - signal.target) >= 0).any()
        return "the target traded first, so we cancel" if has_target_traded else "unexplained"
    if (ours.entry_candle, ours.entry) != (theirs.entry_candle, theirs.entry):
        return "unexplained"

    is_stopped_at_once = sign * (worst.iloc[ours.entry_candle] - signal.stop) <= 0
    if signal.limit and is_stopped_at_once and (ours.exit_candle, ours.exit) == (ours.entry_candle, signal.stop):
        return "the candle that fills a limit stops only ours"
    flat = signal.candle + FLAT_AFTER
    at_the_close = (flat, candles.Close.iloc[flat])
    at_the_next_open = (flat + 1, candles.Open.iloc[flat + 1])
    if (ours.exit_candle, ours.exit) == at_the_close and (theirs.exit_candle, theirs.exit) == at_the_next_open:
        return "flat closes ours at the close, and theirs at the next open"
    return "unexplained"


@pytest.mark.filterwarnings("ignore:.*contingent SL/TP order")
def test_replay_agrees_with_backtesting_py(lastword, tmp_path):
    path = Path(os.environ["LASTWORD_REFERENCE"], "data/candles/bybit-ethusdt-perp-15m.csv.gz")
    candles = pd.read_csv(path, index_col=0, nrows=STRETCH * (SIGNALS + 2)).rename(columns=str.title)
    candles.index = pd.to_datetime(candles.index, utc=True)
    signals = list(seeded_signals(candles))
    ours = trades_by_lastword(lastword, tmp_path, candles, signals)
    theirs = trades_by_backtesting(candles, signals)

    kinds = Counter()
    for signal in signals:
        pair = ours.get(signal.candle), theirs.get(signal.candle)
        kind = compare(candles, signal, *pair)
        assert kind != "unexplained", (signal, pair)
        kinds[kind] += 1
    print(kinds)
    assert kinds["the same trade"] > SIGNALS / 2
