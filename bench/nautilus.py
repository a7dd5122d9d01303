"""nautilus_trader's bundled EMA-cross strategy, as a peer for replay."""

import time
from decimal import Decimal

import pandas as pd
from nautilus_trader.backtest.engine import BacktestEngine, BacktestEngineConfig
from nautilus_trader.config import LoggingConfig
from nautilus_trader.examples.strategies.ema_cross import EMACross, EMACrossConfig
from nautilus_trader.model.currencies import USDT
from nautilus_trader.model.data import BarType
from nautilus_trader.model.enums import AccountType, OmsType
from nautilus_trader.model.objects import Money
from nautilus_trader.persistence.wranglers import BarDataWrangler
from nautilus_trader.test_kit.providers import TestInstrumentProvider


def ema_cross(candles: pd.DataFrame) -> tuple[float, int]:
    """The seconds that the backtest itself takes, with its data already loaded, and how many orders it made."""
    instrument = TestInstrumentProvider.ethusdt_perp_binance()
    bars = BarType.from_str(f"{instrument.id}-15-MINUTE-LAST-EXTERNAL")
    engine = BacktestEngine(BacktestEngineConfig(logging=LoggingConfig(bypass_logging=True), run_analysis=False))
    # It is faster with HEDGING than with NETTING.
    engine.add_venue(instrument.id.venue, OmsType.HEDGING, AccountType.MARGIN, [Money(1_000_000, USDT)], USDT)
    engine.add_instrument(instrument)
    engine.add_data(BarDataWrangler(bars, instrument).process(candles))
    config = EMACrossConfig(
        instrument_id=instrument.id,
        bar_type=bars,
        trade_size=Decimal(1),
        subscribe_trade_ticks=False,
        request_bars=False,
    )
    engine.add_strategy(EMACross(config))
    started = time.perf_counter()
    engine.run()
    return time.perf_counter() - started, engine.cache.orders_total_count()
