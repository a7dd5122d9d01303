"""The dashboard of a running service, on a stand-in for Bybit's public data: its controls, and its staleness."""

import csv
import gzip
import json
import signal
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from itertools import islice
from subprocess import Popen
from urllib.parse import parse_qsl, urljoin, urlsplit

import pytest
from playwright.sync_api import expect

from browsing import SECTIONS, api, figure, go, href, inspect, inspect_all, is_told, press, rounded, set_up, visit

QUARTER_MS = 900_000
CANDLES = 1_200
INSTRUMENT = {
    "contractType": "LinearPerpetual",
    "settleCoin": "USDT",
    "status": "Trading",
    "priceFilter": {"tickSize": "0.01"},
    "leverageFilter": {"maxLeverage": "100"},
    "lotSizeFilter": dict.fromkeys(["qtyStep", "minOrderQty", "minNotionalValue"], "0.01")
    | dict.fromkeys(["maxOrderQty", "maxMktOrderQty"], "1000"),
}


@dataclass
class Market:
    """Real candles, moved to end now. From then on it trades at `price`."""

    history: dict[int, list[str]]
    price: float
    is_down: bool = False
    service: Popen | None = None

    def at(self, factor):
        return f"{self.price * factor:.2f}"

    def candles(self, query, now):
        length = int(query["interval"]) * 60_000
        first = -(-max(int(query["start"]), min(self.history)) // length) * length
        known = self.history if length == QUARTER_MS else {}
        times = range(first, min(int(query["end"]), now) + 1, length)
        return [[str(at), *known.get(at, [self.at(1)] * 4), "1", "1"] for at in reversed(times)]


def handler_of(market):
    class Bybit(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            query = dict(parse_qsl(url.query))
            now = int(time.time() * 1_000)
            rows = [INSTRUMENT | {"symbol": query["symbol"], "lastPrice": market.at(1)}]
            if url.path.endswith("kline"):
                rows = market.candles(query, now)
            elif "funding" in url.path:
                rows = []
            self.send_response(503 if market.is_down else 200)
            self.end_headers()
            reply = {"retCode": 0, "time": now, "result": {"symbol": query["symbol"], "list": rows}}
            self.wfile.write(b"" if market.is_down else json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    return Bybit


@pytest.fixture
def market(page, run, listen, snapshots, tmp_path):
    """A service that watches it, with `page` signed in and on the Markets page."""
    with gzip.open(snapshots.parents[1] / "candles/bybit-btcusdt-perp-15m.csv.gz", "rt") as file:
        prices = [row[1:5] for row in islice(csv.reader(file), 1, CANDLES + 1)]
    first = (int(time.time() * 1_000) // QUARTER_MS - CANDLES) * QUARTER_MS
    market = Market({first + place * QUARTER_MS: row for place, row in enumerate(prices)}, float(prices[-1][3]))
    (tmp_path / "home").mkdir()
    (tmp_path / "home/lastword.toml").write_text(
        f"markets = ['bybit:BTCUSDT']\n[data_urls]\nbybit = '{listen(handler_of(market))}'\n"
        "[service]\nwarm_up_days = 14\npoll_seconds = 1\n[setups]\nenabled = false\n[entry_agent]\nagent = 'none'\n"
    )
    market.service = run("serve", "--listen", "127.0.0.1:0")
    set_up(page, next(line.strip() for line in market.service.stdout if "token=" in line))
    go(page, "Markets")
    expect(page.locator("#chart .candle").first).to_be_attached()
    return market


def send_long(page, market, entry=""):
    visit(page, "/markets")
    page.get_by_label("Entry").fill(entry)
    page.get_by_label("Stop", exact=True).fill(market.at(0.97))
    page.get_by_label("Target").fill(market.at(1.06))
    press(page, "Send")
    is_told(page, "Sent: long BTCUSDT")
    expect(page.locator("#positions tbody tr")).to_have_count(1)


def test_each_control_does_what_it_says_and_says_what_it_did(screen, market):
    page = screen

    def held():
        return api(page, "/v1/status")["accounts"][0]

    page.get_by_label("Stop", exact=True).fill("soon")
    press(page, "Send")
    expect(page.locator(".faulty + .fault")).to_contain_text("not a price")
    expect(page.get_by_label("Stop", exact=True)).to_have_value("soon")
    send_long(page, market)
    expect(page.locator("#chart .label.stop")).to_have_text(f"stop {market.at(0.97)}")

    opened_at = market.price
    market.price *= 1.005
    go(page, "Overview")
    expect(page.locator("#positions [data-label=Last]")).to_have_text(market.at(1))
    assert figure(page.locator("#positions"), "Perpetuals, paper") == rounded(held()["open_pnl"]) > 0
    for first_screen in ["#halt button", "#attention", "#positions .figures"]:
        expect(page.locator(first_screen).last).to_be_in_viewport(ratio=1)

    page.locator("#positions tbody a").first.click()
    page.get_by_label("For the journal").fill("Half typed")
    page.get_by_label("New stop").fill(f"{opened_at * 0.9:.2f}")
    press(page, "Tighten")
    expect(page.locator(".faulty + .fault")).to_contain_text("never loosens")
    page.get_by_label("New stop").fill(market.at(0.98))
    press(page, "Tighten")
    is_told(page, f"Done. BTCUSDT on paper: move the stop to {market.at(0.98)}")
    page.get_by_label("New target").fill(market.at(1.1))
    press(page, "Move")
    is_told(page, "move the target")
    (before,) = held()["orders"]
    assert (before["confirmed_stop"], before["take_profit"]) == (market.at(0.98), market.at(1.1))
    page.get_by_label("Percent").fill("50%")
    press(page, "Reduce")
    is_told(page, "at market")
    assert float(held()["orders"][0]["held_qty"]) == pytest.approx(float(before["held_qty"]) / 2, rel=0.01)

    # Three other forms have been sent since it was typed.
    expect(page.get_by_label("For the journal")).to_have_value("Half typed")
    press(page, "Save the note")
    is_told(page, "The note is saved")
    press(page, "Close")
    is_told(page, "close it all at market")
    go(page, "Journal")
    expect(page.locator("#trades")).to_contain_text("Half typed")
    assert figure(page.locator("#totals"), "P&L") == rounded(held()["realised_today"])

    send_long(page, market, entry=market.at(0.99))
    press(page, "Cancel")
    is_told(page, "cancel the entry")
    assert held()["orders"] == []

    send_long(page, market)
    go(page, "Overview")
    press(page, "Halt my accounts")
    is_told(page, "Halted: paper. No entry is working")
    assert held()["halted"] and len(held()["orders"]) == 1
    press(page, "Flatten all")
    is_told(page, "Nothing of ours is open")
    assert held()["orders"] == []
    press(page, "Halt every user")
    is_told(page, "every user's accounts")
    press(page, "Resume")
    is_told(page, "the service's still stands")
    press(page, "Lift the service's halt")
    is_told(page, "The service's halt is lifted.")
    assert held()["halted"] is None


def test_every_page_goes_stale_when_the_feed_or_the_service_stops(page, market):
    send_long(page, market)
    details = [href(page, "#positions tbody a"), href(page, "#signals a"), "/accounts/paper"]
    inspect_all(page, "live", ["/markets", "/", details[0], "/signals"])
    tabs = [page.context.new_page() for _ in SECTIONS + details]
    for tab, path in zip(tabs, SECTIONS + details, strict=True):
        tab.goto(urljoin(page.url, path))

    def every_page_says(banner, text):
        for tab in tabs:
            for width in [390, 1280]:
                tab.set_viewport_size({"width": width, "height": 700})
                tab.evaluate("scrollTo(0, document.body.scrollHeight)")
                expect(tab.locator(banner)).to_be_in_viewport()
            expect(tab.locator(banner)).to_contain_text(text)
        expect(all_is_well).to_be_hidden()

    all_is_well = tabs[0].get_by_text("Nothing needs attention")
    expect(all_is_well).to_be_visible()
    market.is_down = True
    every_page_says("#stale", "bybit:BTCUSDT is not being read")
    inspect(tabs[0], "feed stopped")
    market.is_down = False
    expect(all_is_well).to_be_visible()

    # A service that hangs refuses nothing, so only its silence shows it.
    market.service.send_signal(signal.SIGSTOP)
    every_page_says("#unheard", "the service does not answer")
    market.service.send_signal(signal.SIGCONT)
    for tab in tabs:
        expect(tab.locator("#unheard")).to_be_hidden()
    market.service.kill()
    every_page_says("#unheard", "the service does not answer")
    inspect(tabs[0], "service stopped")
