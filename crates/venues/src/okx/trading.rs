//! Orders, positions and fills.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_gate::{
    account::{Balance, Instrument, Quote},
    fills::{FillHistory, FillOrigin, VenueFill},
    ids::{OrderId, Symbol},
    names::{Side, Venue},
    order::{EntryOrder, ExitReason, Fill},
    risk::ApprovedOrder,
    units::{Money, Price, Qty},
};
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::{
    ORDER, Okx,
    market::{SWAP, instrument_id, symbol_of, terms},
    stops::{levels, stop_id},
};
use crate::{
    Broker, Check, Guarded, Holding, OrderReport, Pause, Turn, VenueError,
    http::{Fields, retrying, unreadable},
};

const FIRED_BY_STOP_OR_TARGET: &str = "7";
const FUNDING_BILL: &str = "8";

#[async_trait]
impl Broker for Okx {
    fn venue(&self) -> Venue {
        Venue::Okx
    }

    fn pause(&self) -> Option<Pause> {
        self.transport.pause()
    }

    async fn entry_turn(&self) -> Turn {
        self.transport.entry_turn().await
    }

    async fn identities(&self) -> Result<Vec<String>, VenueError> {
        let account_id = async { self.get_one("/api/v5/account/config", &[]).await?.required("uid").map(Some) };
        self.transport.identities(self.venue(), account_id).await
    }

    async fn balance(&self) -> Result<Balance, VenueError> {
        self.wallet().await
    }

    async fn market(&self, symbol: &Symbol) -> Result<(Instrument, Quote), VenueError> {
        let id = instrument_id(symbol);
        Ok((self.open_instrument(&id).await?, self.quote(&id).await?))
    }

    async fn instrument(&self, symbol: &Symbol) -> Result<Option<Instrument>, VenueError> {
        self.listing(&instrument_id(symbol)).await?.map(|(row, size)| terms(&row, size)).transpose()
    }

    async fn resting_entries(&self) -> Result<Vec<(Symbol, OrderId)>, VenueError> {
        let mut entries = Vec::new();
        for row in self.get_all("/api/v5/trade/orders-pending", &[SWAP], "ordId").await? {
            if let Some(id) = OrderId::recognised_as_entry(row.text("clOrdId")) {
                entries.extend(symbol_of(row.text("instId"))?.map(|symbol| (symbol, id)));
            }
        }
        Ok(entries)
    }

    async fn holdings(&self) -> Result<Vec<Holding>, VenueError> {
        self.positions(&[SWAP], |_| true).await
    }

    async fn prepare(&self, order: &EntryOrder) -> Result<(), VenueError> {
        self.configuration().await?.into_iter().try_for_each(Check::require)?;
        self.clear_exits(order).await?;
        let body =
            json!({"instId": instrument_id(&order.symbol), "lever": order.leverage.to_string(), "mgnMode": "cross"});
        retrying(|| self.post("/api/v5/account/set-leverage", body.clone())).await
    }

    async fn place(&self, approved: ApprovedOrder) -> Result<(), VenueError> {
        let order = approved.order();
        let mut attached = levels(order);
        attached["attachAlgoClOrdId"] = stop_id(order).into();
        let id = instrument_id(&order.symbol);
        let body = json!({
            "instId": id,
            "tdMode": "cross",
            "side": side_name(order.bracket.side),
            // All or nothing, because OKX creates the attached stop only for an entry that has filled in full.
            "ordType": if order.entry_kind.is_market() { "fok" } else { "limit" },
            "px": order.bracket.entry,
            "sz": self.contract_size(&id).await?.contracts(order.qty),
            "clOrdId": order.id,
            "attachAlgoOrds": [attached],
        });
        self.post(ORDER, body).await
    }

    async fn look_up(&self, symbol: &Symbol, id: &OrderId) -> Result<Option<OrderReport>, VenueError> {
        let instrument = instrument_id(symbol);
        let rows = self.get(ORDER, &[("instId", &instrument), ("clOrdId", id.as_str())]).await?;
        let Some(row) = rows.first() else { return Ok(None) };
        let fill = match self.contract_size(&instrument).await?.coins(row.required("accFillSz")?) {
            qty if qty == Qty::ZERO => None,
            qty => Some(Fill {
                at: row.millis("fillTime").or(row.millis("uTime"))?,
                price: row.required("avgPx")?,
                qty,
                fee: paid(row, "fee")?,
            }),
        };
        Ok(Some(OrderReport { is_working: !["filled", "canceled", "mmp_canceled"].contains(&row.text("state")), fill }))
    }

    async fn cancel(&self, symbol: &Symbol, id: &OrderId) -> Result<(), VenueError> {
        self.post("/api/v5/trade/cancel-order", json!({"instId": instrument_id(symbol), "clOrdId": id})).await
    }

    async fn position(&self, order: &EntryOrder) -> Result<Option<Guarded>, VenueError> {
        // Ours is on cross margin, so an isolated one beside it is the owner's.
        let is_cross = |row: &Value| row.text("mgnMode") != "isolated";
        let held = self.positions(&[SWAP, ("instId", &instrument_id(&order.symbol))], is_cross).await?;
        let Some(holding) = held.into_iter().find(|holding| holding.side == order.bracket.side) else {
            return Ok(None);
        };
        let exits = self.exits(order, order.qty.min(holding.qty)).await;
        Ok(Some(Guarded { holding, exits }))
    }

    async fn protect(&self, order: &EntryOrder) -> Result<(), VenueError> {
        self.set_exits(order).await
    }

    async fn close(&self, order: &EntryOrder, qty: Qty, id: &OrderId) -> Result<(), VenueError> {
        let instrument = instrument_id(&order.symbol);
        let body = json!({
            "instId": instrument,
            "tdMode": "cross",
            "side": side_name(order.bracket.side.opposite()),
            "ordType": "market",
            "sz": self.contract_size(&instrument).await?.contracts(qty),
            "clOrdId": id,
            "reduceOnly": true,
        });
        self.post(ORDER, body).await
    }

    async fn history(&self, order: &EntryOrder, since: Timestamp) -> Result<FillHistory, VenueError> {
        let id = instrument_id(&order.symbol);
        let begin = since.as_millisecond().to_string();
        let size = self.contract_size(&id).await?;
        let pairs = [SWAP, ("instId", &id), ("begin", &begin)];
        let mut history = FillHistory::default();
        let mut seen = HashSet::new();
        let mut origins = HashMap::new();
        for row in self.get_all("/api/v5/trade/fills-history", &pairs, "billId").await? {
            let venue_order = row.required::<String>("ordId")?;
            let price = row.required("fillPx")?;
            let side = Side::BOTH
                .into_iter()
                .find(|side| side_name(*side) == row.text("side"))
                .ok_or_else(|| unreadable("side"))?;
            let origin = match (order.origin_of(row.text("clOrdId")), origins.get(&venue_order)) {
                (_, Some(known)) => *known,
                (FillOrigin::Other(ExitReason::Manual), None) if side != order.bracket.side => {
                    self.cause_of(order, &venue_order, price).await?
                }
                (origin, None) => origin,
            };
            origins.insert(venue_order, origin);
            let fill = Fill {
                at: row.millis("fillTime")?,
                price,
                qty: size.coins(row.required("fillSz")?),
                fee: paid(&row, "fee")?,
            };
            history.fills.extend(seen.insert(row.required::<String>("billId")?).then_some(VenueFill {
                fill,
                side,
                origin,
            }));
        }
        let bills = self
            .get_all("/api/v5/account/bills-archive", &[&pairs[..], &[("type", FUNDING_BILL)]].concat(), "billId")
            .await?;
        for bill in bills.iter().filter(|bill| bill.text("instId") == id) {
            history.funding.push((bill.millis("ts")?, paid(bill, "balChg")?));
        }
        Ok(history)
    }

    async fn clear_exits(&self, order: &EntryOrder) -> Result<(), VenueError> {
        self.cancel_algos(order, &self.algos(order, order.qty).await?).await
    }
}

impl Okx {
    async fn positions(
        &self,
        pairs: &[(&str, &str)],
        is_wanted: fn(&Value) -> bool,
    ) -> Result<Vec<Holding>, VenueError> {
        let mut holdings = Vec::new();
        for row in self.get("/api/v5/account/positions", pairs).await?.into_iter().filter(is_wanted) {
            let id = row.required::<String>("instId")?;
            let contracts = row.required::<Decimal>("pos")?;
            let Some(symbol) = symbol_of(&id)?.filter(|_| !contracts.is_zero()) else { continue };
            // Net mode signs the size, and hedge mode names the side.
            let side =
                if contracts.is_sign_negative() || row.text("posSide") == "short" { Side::Short } else { Side::Long };
            holdings.push(Holding {
                symbol,
                side,
                qty: self.contract_size(&id).await?.coins(contracts),
                entry: row.required("avgPx")?,
            });
        }
        Ok(holdings)
    }

    /// A fill does not say what caused it, but its order does. That says only "stop or target", so the nearer is taken.
    async fn cause_of(&self, entry: &EntryOrder, venue_order: &str, price: Price) -> Result<FillOrigin, VenueError> {
        let rows = self.get(ORDER, &[("instId", &instrument_id(&entry.symbol)), ("ordId", venue_order)]).await?;
        let row = rows.first().unwrap_or(&Value::Null);
        let is_nearer_target =
            price.distance_to(entry.bracket.take_profit) < price.distance_to(entry.bracket.stop_loss);
        Ok(FillOrigin::Other(match (row.text("category"), row.text("source")) {
            ("adl" | "full_liquidation" | "partial_liquidation", _) => ExitReason::Liquidation,
            (_, FIRED_BY_STOP_OR_TARGET) if is_nearer_target => ExitReason::TakeProfit,
            (_, FIRED_BY_STOP_OR_TARGET) => ExitReason::StopLoss,
            ("normal", _) => ExitReason::Manual,
            _ => ExitReason::ByVenue,
        }))
    }
}

pub(super) fn side_name(side: Side) -> &'static str {
    side.pick("buy", "sell")
}

/// OKX writes a cost as a negative number.
fn paid(row: &Value, name: &str) -> Result<Money, VenueError> {
    row.required::<Money>(name).map(|amount| -amount)
}
