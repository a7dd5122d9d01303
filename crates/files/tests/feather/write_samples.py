"""Writes the Feather files beside it, with Arrow's own library: `pip install pyarrow`. The values are made up."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pyarrow as pa
from pyarrow import feather

HERE = Path(__file__).parent
ROWS = range(40)
TIMES = [datetime(2024, 3, 12, tzinfo=UTC) + timedelta(minutes=15 * row) for row in ROWS]


def candles(times: pa.Array, number: pa.DataType, **others: pa.Array) -> pa.Table:
    prices = {"open": 1000.5, "high": 1002.1, "low": 999.25, "close": 1001.0}
    columns = {name: pa.array([price + row for row in ROWS], number) for name, price in prices.items()}
    volume = pa.array([None if row == 9 else row for row in ROWS], pa.int32())
    return pa.table({**others, "date": times, **columns, "volume": volume})


in_utc = pa.array(TIMES, pa.timestamp("ns", "UTC"))
feather.write_feather(candles(in_utc, pa.float64()), HERE / "lz4.feather", compression="lz4", chunksize=32)

with_no_zone = pa.array([time.replace(tzinfo=None) for time in TIMES], pa.timestamp("ms"))
feather.write_feather(candles(with_no_zone, pa.float32()), HERE / "zstd.feather", compression="zstd")

with_extras = candles(
    pa.array([time.isoformat() for time in TIMES]),
    pa.float64(),
    pair=pa.array(["SIM" for _ in ROWS]).dictionary_encode(),
    note=pa.array(["too long to lie in a view" if row == 3 else "" for row in ROWS], pa.string_view()),
    closed=pa.array([True for _ in ROWS]),
    nothing=pa.nulls(len(ROWS)),
    listed=pa.array([date(2020, 1, 1) for _ in ROWS]),
)
feather.write_feather(with_extras, HERE / "plain.feather", compression="uncompressed")
