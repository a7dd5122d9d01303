"""The running service on 50 markets, from a stand-in for Bybit's public data on loopback."""

import json
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import pandas as pd

from perpetuals import BYBIT_ETH

MARKETS = ["BTCUSDT"] + [f"M{number}USDT" for number in range(1, 50)]
LONGEST_WAIT_SECONDS = 300
MINUTE_MS, DAY_MS = 60_000, 86_400_000

# Open, high, low and close, by open time in milliseconds.
Candles = dict[int, list[str]]


def traded_setups(lastword: Path, candles: Candles) -> list[int]:
    """When each of them confirmed."""
    with tempfile.TemporaryDirectory() as home:
        rows = [",".join([str(at), *prices]) for at, prices in candles.items()]
        Path(home, "sim.csv").write_text("\n".join(["timestamp,open,high,low,close", *rows, ""]))
        command = [str(lastword), "replay", "sim.csv", "--mode", "active", "--tick", "0.01", "--json"]
        ran = subprocess.run(command, cwd=home, env={"LASTWORD_HOME": home}, capture_output=True, check=True)
    setups = json.loads(ran.stdout)["evaluations"]
    return [pd.Timestamp(setup["at"]).value // 1_000_000 for setup in setups if not setup["skipped"]]


def ending_in_a_setup(lastword: Path, prices: list[list[str]], close: int) -> Candles:
    """Minute candles, moved by whole days, and with the one that confirms a setup moved to end at `close`."""
    candles = {20_000 * DAY_MS + index * MINUTE_MS: row for index, row in enumerate(prices)}
    for confirmed in traded_setups(lastword, candles):
        last, shift = confirmed - MINUTE_MS, (close - confirmed) // DAY_MS * DAY_MS
        moved = {at + shift: row for at, row in candles.items() if last - 4 * DAY_MS <= at < last}
        moved[close - MINUTE_MS] = candles[last]
        if close in traded_setups(lastword, moved):
            return moved
    raise SystemExit("no setup survives being moved")


def venue(candles: Candles) -> type[BaseHTTPRequestHandler]:
    """Every market has the same candles."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1

        def do_GET(self) -> None:
            url, now = urlsplit(self.path), int(time.time() * 1_000)
            query = dict(parse_qsl(url.query))
            symbol = query["symbol"]
            rows: list[Any] = [
                {
                    "symbol": symbol,
                    "lastPrice": candles[max(candles)][-1],
                    "contractType": "LinearPerpetual",
                    "settleCoin": "USDT",
                    "status": "Trading",
                    "priceFilter": {"tickSize": "0.01"},
                    "leverageFilter": {"maxLeverage": "100"},
                    "lotSizeFilter": dict.fromkeys(["qtyStep", "minOrderQty", "minNotionalValue"], "0.01")
                    | dict.fromkeys(["maxOrderQty", "maxMktOrderQty"], "1000"),
                }
            ]
            if url.path.endswith("kline"):
                span = range(int(query["start"]), min(int(query["end"]), now) + 1)
                rows = [[str(at), *candles[at], "1", "1"] for at in reversed(candles) if at in span]
            body = json.dumps({"retCode": 0, "time": now, "result": {"symbol": symbol, "list": rows}}).encode()
            self.send_response(200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    return Handler


@contextmanager
def serving(lastword: Path, candles: Candles, settings: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The service's process id, and its environment."""
    ThreadingHTTPServer.request_queue_size = 200
    with ThreadingHTTPServer(("127.0.0.1", 0), venue(candles)) as server, tempfile.TemporaryDirectory() as home:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        markets, url = [f"bybit:{symbol}" for symbol in MARKETS], f"http://127.0.0.1:{server.server_port}"
        file = f"mode = 'active'\nmarkets = {markets}\n[data_urls]\nbybit = '{url}'\n[service]\n{settings}"
        Path(home, "lastword.toml").write_text(file)
        environment, command = {"LASTWORD_HOME": home}, [str(lastword), "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as node:
            try:
                yield node.pid, environment
            finally:
                node.terminate()
        server.shutdown()


def wait_for(lastword: Path, environment: dict[str, str], field: str, count: int) -> list[Any]:
    """Until that many feeds have the field."""
    for _ in range(LONGEST_WAIT_SECONDS // 7):
        time.sleep(7)
        status = json.loads(subprocess.check_output([lastword, "status", "--json"], env=environment))
        if len(values := [feed[field] for feed in status["feeds"] if feed[field]]) >= count:
            return values
    raise SystemExit(f"the service got no further than: {status['attention']}")


def fifty_markets(lastword: Path, data: Path) -> None:
    prices = pd.read_csv(data / BYBIT_ETH, dtype=str)[["open", "high", "low", "close"]].to_numpy().tolist()
    quarter = int(time.time()) // 900 * 900_000
    history = {quarter + (index - 9_000) * 900_000: row for index, row in enumerate(prices[:9_002])}
    with serving(lastword, history, "") as (process, environment):
        wait_for(lastword, environment, "last_close", len(MARKETS))
        time.sleep(30)
        (kilobytes,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
        print(f"serve, 50 markets with 90 days of 15m candles each: {int(kilobytes) / 1024:.0f} MB at its peak")
    minutes = ending_in_a_setup(lastword, prices, (int(time.time()) // 60 + 2) * MINUTE_MS)
    with serving(lastword, minutes, "timeframe = '1m'\nwarm_up_days = 6") as (_, environment):
        delays = wait_for(lastword, environment, "first_order_ms", 1)
        print(f"  candle close to first order, with a setup in all 50 at once: {min(delays)} ms, the 1 s wait included")
