"""The official MCP SDK as the client, on real chains and candles, in both protocol eras."""

import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters

import perpetual_agent

ERAS = {"legacy": "2025-11-25", "auto": "2026-07-28"}


def server(lastword, chain, home):
    return StdioServerParameters(
        command=lastword, args=["mcp", "--chain", str(chain)], env={"LASTWORD_HOME": str(home)}
    )


async def whole_life(client):
    async def call(tool, **arguments):
        result = await client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        assert len(result.content[0].text) < 12_000
        return json.loads(result.content[0].text)

    async def trade(**arguments):
        proposal = await call("trade", **arguments)
        order = await call("trade", action="confirm", proposal_id=proposal["id"])
        (order,) = (await call("get_orders", order_id=order["id"]))["orders"]
        assert (order["proposal_id"], order["status"]) == (proposal["id"], "filled")
        return order

    assert len((await client.list_tools()).tools) == 11
    run = await call("optimize_iron_condors", ticker="SPY")
    strategy = (await call("save_strategy", run_id=run["run_id"], rank=2, name="monthly"))["saved_strategy_id"]
    scan = await call("find_iron_condors", ticker="SPY", saved_strategy_id=strategy)
    candidate = scan["candidates"][0]
    entry = await trade(action="propose_entry", ticker="SPY", candidate=candidate, qty=2, saved_strategy_id=strategy)
    position = entry["position_id"]
    assert entry["fills"][0]["net_credit"] == candidate["net_credit"]

    for intent in ["spread_roll", "full_roll"]:
        roll = (await call("find_roll_candidates", position_id=position, intent=intent))["candidates"][0]
        await trade(action="propose_roll", position_id=position, intent=intent, candidate_id=roll["candidate_id"])
        (held,) = (await call("get_positions"))["positions"]
        assert (held["status"], held["max_loss"]) == ("open", roll["new_max_loss"])
    closing = await trade(action="propose_exit", position_id=position, reason="done")

    (held,) = (await call("get_positions", position_id=position))["positions"]
    assert held["status"] == "closed"
    assert (await call("get_account"))["equity"] == pytest.approx(100_000 + held["pnl"])
    listed = await client.call_tool("trade", {"action": "list"})
    assert [item["type"] for item in listed.structured_content["proposals"]] == ["exit", "roll", "roll", "entry"]

    trail = (await call("get_audit_trail", id=closing["id"]))["trail"]
    assert trail == (await call("get_audit_trail", id=run["run_id"]))["trail"]
    assert [link["id"] for link in trail[:3]] == [run["run_id"], strategy, scan["scan_id"]]
    assert [link["event"] for link in trail if link["kind"] == "position"] == [
        "position_opened",
        "rolled",
        "roll_half_done",
        "rolled",
        "position_closed",
    ]


@pytest.mark.parametrize("mode", ERAS)
def test_from_optimiser_run_to_exit_and_back(lastword, snapshots, tmp_path, mode):
    async def session():
        async with Client(
            server(lastword, snapshots / "cboe-table-SPY-2023-09-14.csv.gz", tmp_path), mode=mode
        ) as client:
            assert client.protocol_version == ERAS[mode]
            await whole_life(client)

    asyncio.run(session())


def test_a_chain_with_no_quotes_is_a_tool_error(lastword, snapshots, tmp_path):
    async def session():
        async with Client(
            server(lastword, snapshots / "cboe-table-SPX-2022-12-12-no-quotes.csv.gz", tmp_path)
        ) as client:
            return await client.call_tool("find_iron_condors", {"ticker": "SPX"})

    result = asyncio.run(session())
    assert result.is_error
    assert result.content[0].text.startswith("MARKET_CLOSED: the SPX chain has no usable quotes")


def test_from_get_market_to_a_closed_perpetual_on_a_candle_file(lastword, snapshots, tmp_path):
    candles = snapshots.parents[1] / "candles/bybit-ethusdt-perp-15m.csv.gz"
    parameters = StdioServerParameters(
        command=lastword, args=["mcp", "--candles", str(candles)], env={"LASTWORD_HOME": str(tmp_path)}
    )

    async def session():
        async with Client(parameters) as client:

            async def confirm(proposal):
                await perpetual_agent.call(client, "trade", action="confirm", proposal_id=proposal)

            return await perpetual_agent.whole_life(client, confirm)

    assert asyncio.run(session()) == ["agent"] * 3
