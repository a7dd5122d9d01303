"""Places the order described on standard input with a venue's official SDK, at a fake, and reads it back."""

import json
import sys

KEY, SECRET, PASSPHRASE = "fake-key", "fake-secret", "fake-passphrase"


def bybit(url, id, qty, bracket):
    from pybit.unified_trading import HTTP

    session = HTTP(api_key=KEY, api_secret=SECRET)
    session.endpoint = url
    session.place_order(
        category="linear",
        symbol="SIMUSDT",
        side="Buy" if bracket["side"] == "LONG" else "Sell",
        orderType="Limit",
        qty=qty,
        price=bracket["entry"],
        timeInForce="GTC",
        positionIdx=0,
        orderLinkId=id,
        tpslMode="Full",
        stopLoss=bracket["stop_loss"],
        slTriggerBy="MarkPrice",
        takeProfit=bracket["take_profit"],
        tpTriggerBy="LastPrice",
    )
    [order] = session.get_open_orders(category="linear", symbol="SIMUSDT", orderLinkId=id)["result"]["list"]
    return order["orderLinkId"], order["orderStatus"] == "New"


def okx(url, id, qty, bracket):
    from decimal import Decimal

    from okx.PublicData import PublicAPI
    from okx.Trade import TradeAPI

    [instrument] = PublicAPI(flag="1", domain=url).get_instruments("SWAP", instId="SIM-USDT-SWAP")["data"]
    trade = TradeAPI(KEY, SECRET, PASSPHRASE, flag="1", domain=url)
    exits = {
        "attachAlgoClOrdId": f"lws{id}"[:32],
        "slTriggerPx": bracket["stop_loss"],
        "slOrdPx": "-1",
        "slTriggerPxType": "mark",
        "tpTriggerPx": bracket["take_profit"],
        "tpOrdPx": "-1",
        "tpTriggerPxType": "last",
    }
    trade.place_order(
        instId="SIM-USDT-SWAP",
        tdMode="cross",
        side="buy" if bracket["side"] == "LONG" else "sell",
        ordType="limit",
        px=bracket["entry"],
        sz=str(Decimal(qty) / Decimal(instrument["ctVal"])),
        clOrdId=id,
        attachAlgoOrds=[exits],
    )
    [order] = trade.get_order("SIM-USDT-SWAP", clOrdId=id)["data"]
    return order["clOrdId"], order["state"] == "live"


def submit_to_alpaca(url, **terms):
    from alpaca.trading.client import TradingClient
    from alpaca.trading.requests import LimitOrderRequest

    client = TradingClient(KEY, SECRET, url_override=url)
    client.submit_order(LimitOrderRequest(**terms))
    order = client.get_order_by_client_id(terms["client_order_id"])
    return order.client_order_id, order.status == "new"


def alpaca(url, id, qty, bracket):
    return submit_to_alpaca(
        url,
        client_order_id=id,
        symbol="SIM",
        side="buy" if bracket["side"] == "LONG" else "sell",
        qty=qty,
        limit_price=bracket["entry"],
        time_in_force="gtc",
        order_class="bracket",
        take_profit={"limit_price": bracket["take_profit"]},
        stop_loss={"stop_price": bracket["stop_loss"]},
    )


def leg_request(symbol, action):
    from alpaca.trading.requests import OptionLegRequest

    return OptionLegRequest(symbol=symbol, ratio_qty=1, side=action.split("_")[0], position_intent=action)


def condor(url, id, qty, credit, legs):
    return submit_to_alpaca(
        url,
        client_order_id=id,
        qty=qty,
        limit_price=-float(credit),
        time_in_force="day",
        order_class="mleg",
        legs=[leg_request(**leg) for leg in legs],
    )


terms = json.load(sys.stdin)
place = {"bybit": bybit, "okx": okx, "alpaca": alpaca, "condor": condor}[terms.pop("kind")]
client_id, is_resting = place(**terms)
json.dump({"id": client_id, "is_resting": is_resting}, sys.stdout)
