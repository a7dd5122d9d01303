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
LONGEST_WAIT_SECONDS = 900


def venue(candles: list[list[str]]) -> type[BaseHTTPRequestHandler]:
    """Each market plays the same real candles, from a different point and at whatever timeframe is asked for."""
    started = int(time.time() * 1_000)

    def candle(symbol: str, opened: int, length: int) -> list[str]:
        return candles[(opened - started) // length + 12_000 + 400 * MARKETS.index(symbol)]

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
                    "lastPrice": candle(symbol, now // 60_000 * 60_000, 60_000)[0],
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
                length = int(query["interval"]) * 60_000
                times = range(min(int(query["end"]), now) // length * length, int(query["start"]) - 1, -length)
                rows = [[str(at), *candle(symbol, at, length), "1", "1"] for at in times[: int(query["limit"])]]
            body = json.dumps({"retCode": 0, "time": now, "result": {"symbol": symbol, "list": rows}}).encode()
            self.send_response(200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    return Handler


@contextmanager
def serving(lastword: Path, data: Path, settings: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The service's process id, and its environment."""
    candles = pd.read_csv(data / BYBIT_ETH, dtype=str)[["open", "high", "low", "close"]].to_numpy().tolist()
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
    with serving(lastword, data, "") as (process, environment):
        wait_for(lastword, environment, "last_close", len(MARKETS))
        time.sleep(30)
        (kilobytes,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
        print(f"serve, 50 markets with 90 days of 15m candles each: {int(kilobytes) / 1024:.0f} MB at its peak")
    with serving(lastword, data, "timeframe = '1m'\nwarm_up_days = 6") as (_, environment):
        delays = wait_for(lastword, environment, "first_order_ms", 1)
        print(f"  candle close to first order, as 50 markets close at once: {delays} ms, with the 1,000 ms wait")
