"""A seller's month on the 2019 history, through the official MCP client, against books kept from the quotes alone."""

import asyncio
import csv
import gzip
import json
from collections import defaultdict
from datetime import date
from decimal import Decimal

from mcp import Client, StdioServerParameters

HISTORY = "history/cboe-daily-SPX-2019-04-25_2019-07-22.csv.gz"
FIRST_DAY, LAST_DAY = date(2019, 4, 30), date(2019, 5, 31)
FEE = Decimal("0.65")


def day_of(text):
    month, day, year = map(int, text.split("/"))
    return date(year, month, day)


def daily_files(path):
    """Each day's file, as it would have been saved."""
    days = defaultdict(list)
    with gzip.open(path, "rt") as lines:
        header = next(lines)
        for line in lines:
            day = day_of(line.split(",")[6])
            if day > LAST_DAY:
                break
            if day >= FIRST_DAY:
                days[day].append(line)
    return {day: header + "".join(lines) for day, lines in days.items()}


class Books:
    """Sells at the bid and buys at the ask. It is told only which contracts to trade."""

    def __init__(self):
        self.cash = Decimal(0)
        self.held = defaultdict(int)

    def turn_to(self, text):
        self.rows = {row["optionroot"]: row for row in csv.DictReader(text.splitlines())}
        self.spot = Decimal(next(iter(self.rows.values()))["underlying_last"])

    def sell(self, expiry, right, short, long, qty):
        """A negative qty buys the spread back."""
        for strike, change in [(short, -qty), (long, qty)]:
            symbol = f"SPXW{expiry:%y%m%d}{right}{strike * 1000:08}"
            self.cash -= change * 100 * Decimal(self.rows[symbol]["ask" if change > 0 else "bid"]) + FEE * abs(change)
            self.held[right, strike, expiry] += change

    def settle(self, day):
        for (right, strike, expiry), qty in self.held.items():
            if qty:
                assert expiry == day
                self.cash += qty * 100 * max(strike - self.spot if right == "P" else self.spot - strike, 0)


class Seller:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        assert len(result.content[0].text) < 12_000
        return json.loads(result.content[0].text)

    async def trade(self, **arguments):
        proposal = await self.call("trade", **arguments)
        order = await self.call("trade", action="confirm", proposal_id=proposal["id"])
        (order,) = (await self.call("get_orders", order_id=order["id"]))["orders"]
        return order

    async def position(self, id):
        return next(held for held in (await self.call("get_positions"))["positions"] if held["id"] == id)


async def trade_the_month(seller, days, chain):
    books = Books()
    done = []
    for day, text in days.items():
        chain.write_text(text)
        books.turn_to(text)
        if day == FIRST_DAY:
            wanted = {"put_delta": 0.16, "call_delta": 0.16, "width": 5, "expiry": "2019-05-24"}
            strategy = (await seller.call("save_strategy", name="16 delta", **wanted))["saved_strategy_id"]
            (found,) = (await seller.call("find_iron_condors", ticker="SPX", saved_strategy_id=strategy))["candidates"]
            id = (await seller.trade(action="propose_entry", ticker="SPX", candidate=found, qty=3))["position_id"]
            puts = (date(2019, 5, 24), "P", found["short_put"], found["long_put"])
            calls = (date(2019, 5, 24), "C", found["short_call"], found["long_call"])
            books.sell(*puts, 3)
            books.sell(*calls, 3)
            continue

        held = await seller.position(id)
        if day == date(2019, 5, 2):
            # Far under the market, so it waits, and ends with its day.
            resting = await seller.trade(action="propose_exit", position_id=id, limit_price=0.05)
            assert resting["status"] == "working"
        elif day == date(2019, 5, 3):
            assert (await seller.call("get_orders", order_id=resting["id"]))["orders"][0]["status"] == "cancelled"
            await seller.trade(action="propose_exit", position_id=id, qty=1)
            books.sell(*puts, -1)
            books.sell(*calls, -1)
            done.append("part")
        elif done == ["part"] and books.spot <= puts[2]:
            assert "The price is at or through the short put." in held["needs_attention"]
            aims = {"roll_side": "put", "keep_strikes": True, "target_dte": (LAST_DAY - day).days}
            # On two expiries each side can lose in turn, and two of them would be over the limit for one trade.
            refused = await seller.call("find_roll_candidates", position_id=id, **aims)
            assert refused["candidates"] == [] and "first close the other side" in refused["over_the_limits"]
            await seller.trade(action="propose_exit", position_id=id, qty=1)
            books.sell(*puts, -1)
            books.sell(*calls, -1)
            (roll,) = (await seller.call("find_roll_candidates", position_id=id, **aims))["candidates"]
            await seller.trade(
                action="propose_roll", position_id=id, intent=roll["intent"], candidate_id=roll["candidate_id"]
            )
            books.sell(*puts, -1)
            puts = (LAST_DAY, *puts[1:])
            books.sell(*puts, 1)
            done.append("roll")
        elif done == ["part", "roll"]:
            await seller.trade(action="propose_exit", position_id=id, side="call")
            books.sell(*calls, -1)
            done.append("side")
        elif len(done) == 3 and day < LAST_DAY:
            assert (held["status"], held["structure"], held["qty"]) == ("open", "put_spread", 1)

    books.settle(LAST_DAY)
    assert done == ["part", "roll", "side"]
    assert (held["closed_by"], held["opening_credit"], held["rolls"]) == ("expiry", found["net_credit"], 1)
    return books.cash


def test_a_month_of_files_saved_over_each_other_makes_what_the_quotes_say(lastword, snapshots, tmp_path):
    days = daily_files(snapshots.parent / HISTORY)
    chain = tmp_path / "chain.csv"
    chain.write_text(days[FIRST_DAY])
    server = StdioServerParameters(
        command=lastword, args=["mcp", "--chain", str(chain)], env={"LASTWORD_HOME": str(tmp_path / "home")}
    )

    async def session():
        async with Client(server) as client:
            seller = Seller(client)
            expected = await trade_the_month(seller, days, chain)
            return expected, await seller.call("get_performance"), await seller.call("get_account")

    expected, performance, account = asyncio.run(session())
    print(f"{len(days)} days, P&L {expected}")
    (strategy,) = performance["by_strategy"]
    assert (strategy["name"], strategy["trades"], Decimal(str(strategy["pnl"]))) == ("16 delta", 3, expected)
    assert Decimal(str(account["equity"])) == 100_000 + expected
