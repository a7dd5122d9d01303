"""An agent on the perpetuals desk, with the official MCP SDK as its client.

The fake Bybit lives in the Rust tests, so one of those runs this file against `lastword serve`:
    perpetual_agent.py URL AGENT_TOKEN OWNER_TOKEN
"""

import asyncio
import json
import sys
from urllib.request import Request, urlopen

from mcp import Client
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    assert len(result.content[0].text) < 30_000
    return json.loads(result.content[0].text)


async def position_that(client, holds):
    for _ in range(600):
        positions = (await call(client, "get_positions"))["positions"]
        if positions and holds(positions[0]):
            return positions[0]
        await asyncio.sleep(0.2)
    raise AssertionError(positions)


async def whole_life(client, say_yes):
    """From `get_market` to a closed position. Returns who approved each proposal."""
    assert len((await client.list_tools()).tools) == 10
    (listed,) = (await call(client, "get_market"))["markets"]
    symbol = listed["symbol"]
    market = await call(client, "get_market", symbol=symbol)
    price = market["last_price"]
    assert (await call(client, "get_candles", symbol=symbol))["candles"][-1]["close"] == price

    levels = (await call(client, "get_levels", symbol=symbol, type="swing", limit=200))["levels"]
    stop = next(level for level in levels if level["price"] < price * 0.995)
    target = next(level for level in levels if level["price"] > price + 3 * (price - stop["price"]))
    named = {"stop_level_id": stop["id"], "target_level_id": target["id"]}
    proposal = await call(client, "propose_trade", symbol=symbol, side="long", reason="a test", **named)
    payload = proposal["payload"]
    assert payload["stop_loss"] < stop["price"] < payload["entry"] < payload["take_profit"] == target["price"]
    assert payload["rr"] >= market["rules"]["min_rr"]
    await say_yes(proposal["id"])
    held = await position_that(client, lambda held: held["confirmed_stop"] == payload["stop_loss"])
    assert 0 < held["qty"] <= payload["qty"]

    reduction = await call(client, "propose_adjustment", position_id=held["id"], action="reduce", percent=50)
    await say_yes(reduction["id"])
    await position_that(client, lambda now: now["qty"] < held["qty"] and now["confirmed_stop"])
    await say_yes((await call(client, "propose_adjustment", position_id=held["id"], action="close"))["id"])
    await position_that(client, lambda now: now["status"] == "closed")

    assert (await call(client, "get_account"))["perpetuals"]["open_positions"] == 0
    trail = (await call(client, "get_audit_trail", id=held["id"]))["trail"]
    assert trail[0]["reason"] == "a test"
    assert {"filled", "reduced", "closed"} <= {step["event"] for step in trail}
    return [step["approver"] for step in trail if step.get("approver")]


async def with_the_owners_approval(url, agent_token, owner_token):
    async with (
        create_mcp_http_client(headers={"authorization": f"Bearer {agent_token}"}) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
    ):

        async def ask_the_owner(proposal):
            refused = await client.call_tool("trade", {"action": "confirm", "proposal_id": proposal})
            assert refused.is_error and refused.content[0].text.startswith("APPROVAL_REQUIRED")
            headers = {"authorization": f"Bearer {owner_token}"}
            urlopen(Request(f"{url}/v1/proposals/{proposal}/approve", headers=headers, method="POST")).close()

        assert await whole_life(client, ask_the_owner) == ["owner"] * 3


if __name__ == "__main__":
    asyncio.run(with_the_owners_approval(*sys.argv[1:]))
