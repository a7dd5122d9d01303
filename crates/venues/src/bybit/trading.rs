//! Orders, positions and fills.

use std::collections::HashSet;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    account::{Balance, Instrument, Quote},
    fills::{FillHistory, FillOrigin, VenueFill},
    ids::{OrderId, Symbol},
    names::{Side, Venue},
    order::{EntryOrder, ExitReason, Fill},
    risk::ApprovedOrder,
    units::Qty,
};
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::{
    Bybit, CREATE_ORDER,
    account::position_mode,
    market::{LINEAR, terms},
};
use crate::{
    Broker, Exits, Guarded, Holding, OrderReport, Pause, Turn, VenueError,
    http::{Fields, MAX_PAGES, retrying, unreadable},
};

const LONGEST_HISTORY_QUERY: SignedDuration = SignedDuration::from_hours(7 * 24 - 1);

#[async_trait]
impl Broker for Bybit {
    fn venue(&self) -> Venue {
        Venue::Bybit
    }

    fn pause(&self) -> Option<Pause> {
        self.transport.pause()
    }

    async fn entry_turn(&self) -> Turn {
        self.transport.entry_turn().await
    }

    async fn identities(&self) -> Result<Vec<String>, VenueError> {
        self.transport.identities(self.venue(), self.account_id()).await
    }

    async fn balance(&self) -> Result<Balance, VenueError> {
        self.wallet().await
    }

    async fn market(&self, symbol: &Symbol) -> Result<(Instrument, Quote), VenueError> {
        Ok((self.open_instrument(symbol).await?, self.quote(symbol).await?))
    }

    async fn instrument(&self, symbol: &Symbol) -> Result<Option<Instrument>, VenueError> {
        self.listing(symbol).await?.as_ref().map(terms).transpose()
    }

    async fn resting_entries(&self) -> Result<Vec<(Symbol, OrderId)>, VenueError> {
        let pairs = [LINEAR, ("settleCoin", "USDT"), ("orderFilter", "Order"), ("limit", "50")];
        let mut entries = Vec::new();
        for row in self.get_all("/v5/order/realtime", &pairs).await? {
            if let Some(id) = OrderId::recognised_as_entry(row.text("orderLinkId")) {
                entries.push((row.required("symbol")?, id));
            }
        }
        Ok(entries)
    }

    async fn holdings(&self) -> Result<Vec<Holding>, VenueError> {
        let rows = self.get_all("/v5/position/list", &[LINEAR, ("settleCoin", "USDT"), ("limit", "200")]).await?;
        rows.iter().filter_map(|row| holding(row).transpose()).collect()
    }

    async fn prepare(&self, order: &EntryOrder) -> Result<(), VenueError> {
        let symbol = order.symbol.canonical();
        if self.transport.access.is_live {
            self.permissions().await?.require()?;
        }
        let rows = self.position_rows(&symbol).await?;
        position_mode(&symbol, &rows)?.require()?;
        let leverage = Decimal::from(order.leverage.get());
        if rows.iter().any(|row| row.maybe("leverage") == Ok(Some(leverage))) {
            return Ok(());
        }
        let body = json!({"category": "linear", "symbol": symbol, "buyLeverage": leverage, "sellLeverage": leverage});
        let set = retrying(|| self.post("/v5/position/set-leverage", body.clone())).await;
        if matches!(set, Err(VenueError::Refused(_)))
            && let Ok(mode) = self.margin_mode().await
        {
            // Where the mode is the cause, this says how to mend it.
            mode.require()?;
        }
        set
    }

    async fn place(&self, approved: ApprovedOrder) -> Result<(), VenueError> {
        let order = approved.order();
        let mut body = exits(order);
        body["side"] = side_name(order.bracket.side).into();
        body["orderType"] = "Limit".into();
        body["timeInForce"] = if order.entry_kind.is_market() { "IOC" } else { "GTC" }.into();
        body["qty"] = json!(order.qty);
        body["price"] = json!(order.bracket.entry);
        body["orderLinkId"] = json!(order.id);
        self.post(CREATE_ORDER, body).await
    }

    /// A restart at the venue wipes the first list, and the second can lag.
    async fn look_up(&self, symbol: &Symbol, id: &OrderId) -> Result<Option<OrderReport>, VenueError> {
        for path in ["/v5/order/realtime", "/v5/order/history"] {
            let envelope =
                self.get(path, &[LINEAR, ("symbol", &symbol.canonical()), ("orderLinkId", id.as_str())]).await?;
            if let Some(row) =
                envelope["result"].list("list")?.iter().find(|row| row.text("orderLinkId") == id.as_str())
            {
                return report(row).map(Some);
            }
        }
        Ok(None)
    }

    async fn cancel(&self, symbol: &Symbol, id: &OrderId) -> Result<(), VenueError> {
        self.post("/v5/order/cancel", json!({"category": "linear", "symbol": symbol.canonical(), "orderLinkId": id}))
            .await
    }

    async fn position(&self, order: &EntryOrder) -> Result<Option<Guarded>, VenueError> {
        // Flat rows are listed too, and in hedge mode one of them can come first.
        for row in &self.position_rows(&order.symbol.canonical()).await? {
            if let Some(holding) = holding(row)?.filter(|holding| holding.side == order.bracket.side) {
                return Ok(Some(Guarded { holding, exits: exits_held(row) }));
            }
        }
        Ok(None)
    }

    async fn protect(&self, order: &EntryOrder) -> Result<(), VenueError> {
        self.post("/v5/position/trading-stop", exits(order)).await
    }

    async fn close(&self, order: &EntryOrder, qty: Qty, id: &OrderId) -> Result<(), VenueError> {
        let body = json!({
            "category": "linear", "symbol": order.symbol.canonical(), "side": side_name(order.bracket.side.opposite()),
            "orderType": "Market", "qty": qty, "reduceOnly": true, "positionIdx": 0, "orderLinkId": id,
        });
        self.post(CREATE_ORDER, body).await
    }

    async fn history(&self, order: &EntryOrder, since: Timestamp) -> Result<FillHistory, VenueError> {
        let mut history = FillHistory::default();
        let mut seen = HashSet::new();
        let symbol = order.symbol.canonical();
        let starts = std::iter::successors(Some(since), |start| start.checked_add(LONGEST_HISTORY_QUERY).ok());
        for start in starts.take_while(|start| *start == since || *start <= self.transport.venue_time()).take(MAX_PAGES)
        {
            let [from, to] = [start, start + LONGEST_HISTORY_QUERY].map(|time| time.as_millisecond().to_string());
            let pairs = [LINEAR, ("symbol", &symbol), ("startTime", &from), ("endTime", &to), ("limit", "100")];
            for row in self.get_all("/v5/execution/list", &pairs).await? {
                if seen.insert(row.required::<String>("execId")?) {
                    record(&row, order, &mut history)?;
                }
            }
        }
        Ok(history)
    }

    /// The stop and target belong to the position here, and the venue removes them with it.
    async fn clear_exits(&self, _: &EntryOrder) -> Result<(), VenueError> {
        Ok(())
    }
}

/// Both levels always go together, because setting one alone unpairs them.
fn exits(order: &EntryOrder) -> Value {
    json!({
        "category": "linear",
        "symbol": order.symbol.canonical(),
        "positionIdx": 0,
        "tpslMode": "Full",
        "stopLoss": order.bracket.stop_loss,
        "slTriggerBy": "MarkPrice",
        "takeProfit": order.bracket.take_profit,
        "tpTriggerBy": "LastPrice",
    })
}

fn exits_held(row: &Value) -> Result<Exits, VenueError> {
    Ok(Exits { stop: row.unless_zero("stopLoss")?, target: row.unless_zero("takeProfit")? })
}

fn side_name(side: Side) -> &'static str {
    side.pick("Buy", "Sell")
}

fn side_of(row: &Value) -> Result<Side, VenueError> {
    Side::BOTH.into_iter().find(|side| side_name(*side) == row.text("side")).ok_or_else(|| unreadable("side"))
}

fn holding(row: &Value) -> Result<Option<Holding>, VenueError> {
    match row.required("size")? {
        qty if qty == Qty::ZERO => Ok(None),
        qty => Ok(Some(Holding {
            symbol: row.required("symbol")?,
            side: side_of(row)?,
            qty,
            entry: row.required("avgPrice")?,
        })),
    }
}

fn report(row: &Value) -> Result<OrderReport, VenueError> {
    let is_final = ["Filled", "Cancelled", "Rejected", "Deactivated", "PartiallyFilledCanceled"]
        .contains(&row.text("orderStatus"));
    let fill = match row.required("cumExecQty")? {
        qty if qty == Qty::ZERO => None,
        qty => {
            let fee = row["cumFeeDetail"].maybe("USDT")?.map_or_else(|| row.required("cumExecFee"), Ok)?;
            Some(Fill { at: row.millis("updatedTime")?, price: row.required("avgPrice")?, qty, fee })
        }
    };
    Ok(OrderReport { is_working: !is_final, fill })
}

/// A funding row carries the position's whole size, and is no fill.
fn record(row: &Value, order: &EntryOrder, history: &mut FillHistory) -> Result<(), VenueError> {
    let at = row.millis("execTime")?;
    let fee = row.required("execFee")?;
    let client_id = row.text("orderLinkId");
    let origin = match (row.text("execType"), row.text("stopOrderType")) {
        ("Funding", _) => {
            history.funding.push((at, fee));
            return Ok(());
        }
        ("Trade", "StopLoss" | "PartialStopLoss") => FillOrigin::Other(ExitReason::StopLoss),
        ("Trade", "TakeProfit" | "PartialTakeProfit") => FillOrigin::Other(ExitReason::TakeProfit),
        ("Trade", _) => order.origin_of(client_id),
        ("BustTrade" | "AdlTrade", _) => FillOrigin::Other(ExitReason::Liquidation),
        // A delivery, or a type that is new to us, counts only if the venue says that it closed something.
        _ if row.unless_zero::<Qty>("closedSize")?.is_some() => FillOrigin::Other(ExitReason::ByVenue),
        _ => return Ok(()),
    };
    let fill = Fill { at, price: row.required("execPrice")?, qty: row.required("execQty")?, fee };
    history.fills.push(VenueFill { fill, side: side_of(row)?, origin });
    Ok(())
}
