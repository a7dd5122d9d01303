"""Writes the files beside it, with the libraries that traders use: `pip install pyarrow openpyxl xlwt`.

The values are made up.
"""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa
import xlwt
from pyarrow import feather, parquet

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
    trades=pa.array([[row, 2] for row in ROWS]),
)
feather.write_feather(with_extras, HERE / "plain.feather", compression="uncompressed")

parquet.write_table(candles(in_utc, pa.float64()), HERE / "snappy.parquet", row_group_size=32)
parquet.write_table(with_extras, HERE / "gzip.parquet", compression="gzip", write_statistics=False)

plain = candles(with_no_zone, pa.float64())
days = pa.array([time.date() for time in TIMES])
in_decimals = candles(days, pa.float64(), time=pa.array([time.time() for time in TIMES]))
in_decimals = in_decimals.set_column(2, "open", plain["open"].cast(pa.decimal128(12, 4)))
parquet.write_table(in_decimals, HERE / "zstd.parquet", compression="zstd", data_page_version="2.0")

# Each is small, and says that it has a row more than is allowed.
endless = pa.table({"open": pa.nulls(10_000_001)})
parquet.write_table(endless, HERE / "endless.parquet", row_group_size=len(endless))
feather.write_feather(endless, HERE / "endless.feather", chunksize=len(endless))

chain = {
    "ticker": pa.array(["XYZ", "XYZ"]).dictionary_encode(),
    "date": pa.array([datetime(2025, 6, 2, 4, tzinfo=UTC)] * 2, pa.timestamp("us", "America/New_York")),
    "spot": [100.5, 100.5],
    "type": pa.array(["put", "call"], pa.string_view()),
    "expiry": [date(2025, 7, 18)] * 2,
    "strike": [95, 95],
    "bid": [1.1, 6.5],
    "ask": [1.25, 6.75],
    "open_interest": [10, 20],
}
feather.write_feather(pa.table(chain), HERE / "chain.feather")
parquet.write_table(pa.table(chain), HERE / "chain.parquet")

CELLS = [plain.column_names, *(list(row.values()) for row in plain.to_pylist())]
SIGNALS = [
    ["Date", "Time", "Symbol", "Side", "Stop loss"],
    [TIMES[2].date(), TIMES[2].time(), "ETHUSDT", "long", 990.5],
    [TIMES[4].date(), TIMES[4].time(), "ETHUSDT", "short"],
]


def write_workbook(name: str, **sheets: Sequence[Any]) -> None:
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(HERE / name)


write_workbook("book.xlsx", Notes=[["Made up"], ["by", "me"]], Prices=[["A title"], [], *CELLS])
write_workbook("two-tables.xlsx", Prices=CELLS, Signals=SIGNALS)

old_book = xlwt.Workbook()
old_sheet = old_book.add_sheet("Prices")
as_time = xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
for row, values in enumerate(CELLS):
    old_sheet.write(row, 0, values[0], as_time)
    for column, value in enumerate(values[1:], start=1):
        old_sheet.write(row, column, value)
old_book.save(HERE / "book.xls")
