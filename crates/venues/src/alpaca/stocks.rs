//! Bracket orders on stocks. Their exits wake only when the entry has filled in full, and while open they hold the shares.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_gate::{
    account::{Balance, Instrument, Quote},
    fills::{FillHistory, FillOrigin, VenueFill},
    ids::{OrderId, Symbol},
    names::{Side, Venue},
    order::{EntryOrder, ExitReason, Fill},
    risk::ApprovedOrder,
    units::{Money, Percent, Price, Qty},
};
use reqwest::Method;
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use super::{Alpaca, account::standing, data::tick_at, is_final, order_path};
use crate::{
    Broker, Exits, Guarded, Holding, OrderReport, Pause, Turn, VenueError,
    http::{Fields, MAX_PAGES, Rows, encoded, too_many_pages, unreadable},
};

/// A buy stop becomes a limit order this far above it, so a gap past that leaves a short unprotected.
const BUY_STOP_REACH: Decimal = dec!(1.025);
const ORDERS_PER_PAGE: usize = 500;
const CANCEL_WAITS: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(200), Duration::from_millis(800), Duration::from_secs(2)];

/// One order out of a nested list, with the top-level order that it belongs to.
#[derive(Clone, Copy)]
struct Member<'a> {
    order: &'a Value,
    head: &'a Value,
}

impl Member<'_> {
    fn is_stop(&self) -> bool {
        matches!(self.order.text("type"), "stop" | "stop_limit")
    }

    fn covers(&self, entry: &EntryOrder, qty: Qty) -> bool {
        let is_awake = self.head.text("client_order_id") != entry.id.as_str() || self.head.text("status") == "filled";
        let is_going = is_final(self.order) || self.order.text("status") == "pending_cancel";
        is_awake && !is_going && self.order.maybe("qty").ok().flatten() >= Some(qty)
    }
}

fn members(heads: &[Value]) -> impl Iterator<Item = Member<'_>> {
    heads.iter().flat_map(|head| {
        [head].into_iter().chain(head["legs"].as_array().into_iter().flatten()).map(move |order| Member { order, head })
    })
}

/// The stops and targets, live or not, that an entry carried or that we placed for it later.
struct ExitOrders<'a>(Vec<Member<'a>>);

impl<'a> ExitOrders<'a> {
    fn of(entry: &EntryOrder, heads: &'a [Value]) -> ExitOrders<'a> {
        let is_ours = |member: &Member| {
            member.head.text("client_order_id").starts_with(entry.id.as_str())
                && member.order.text("client_order_id") != entry.id.as_str()
        };
        let (mut exits, mut others): (Vec<_>, Vec<_>) = members(heads).partition(is_ours);
        // One that the owner moves by hand lives on under an id that is not ours.
        let mut followed = 0;
        while let Some(exit) = exits.get(followed) {
            let successor = exit.order.text("replaced_by");
            exits.extend(others.extract_if(.., |other| !successor.is_empty() && other.order.text("id") == successor));
            followed += 1;
        }
        ExitOrders(exits)
    }

    fn includes(&self, order: &Value) -> bool {
        self.0.iter().any(|exit| exit.order["id"] == order["id"])
    }

    fn live_stop(&self, entry: &EntryOrder, qty: Qty) -> Option<&'a Value> {
        self.0.iter().find(|exit| exit.is_stop() && exit.covers(entry, qty)).map(|exit| exit.order)
    }

    fn live_target(&self, entry: &EntryOrder, qty: Qty) -> Option<&'a Value> {
        self.0.iter().find(|exit| !exit.is_stop() && exit.covers(entry, qty)).map(|exit| exit.order)
    }
}

impl Alpaca {
    /// Each with its current price. Option legs are left out, so that nothing here can ever touch one.
    async fn stocks_held(&self) -> Result<Vec<(Holding, Option<Price>)>, VenueError> {
        let held = |row: &Value| {
            let side = if row.text("side") == "short" { Side::Short } else { Side::Long };
            let qty = Qty::clamped(row.required::<Decimal>("qty")?.abs());
            let holding =
                Holding { symbol: row.required("symbol")?, side, qty, entry: row.required("avg_entry_price")? };
            Ok((holding, row.unless_zero("current_price")?))
        };
        self.get_list("/v2/positions", &[])
            .await?
            .iter()
            .filter(|row| row.text("asset_class") == "us_equity")
            .map(held)
            .collect()
    }

    async fn terms_at(&self, price: Price) -> Result<Instrument, VenueError> {
        let share = Qty::clamped(Decimal::ONE);
        Ok(Instrument {
            tick: tick_at(price),
            lot: share,
            min_qty: share,
            max_qty: None,
            min_notional: Money::ZERO,
            // Positions are held overnight, when margin is at most double.
            max_leverage: self.account().await?.required::<u32>("multiplier")?.min(2),
            maintenance_margin: Percent::clamped(dec!(30)),
        })
    }

    async fn reprice(&self, exit: &Value, field: &str, price: Price, client_id: &str) -> Result<(), VenueError> {
        if exit.required::<Price>(field)? == price {
            return Ok(());
        }
        let body = json!({field: price, "client_order_id": client_id});
        self.write(Method::PATCH, &order_path(exit, "id")?, Some(body)).await
    }

    /// Cancels the entry's exits that are `unwanted`. Returns once they are final, because until then they hold the shares.
    async fn cancel_exits(&self, order: &EntryOrder, unwanted: impl Fn(&Value) -> bool) -> Result<(), VenueError> {
        for wait in CANCEL_WAITS {
            tokio::time::sleep(wait).await;
            let heads = self.orders_in(&order.symbol).await?;
            let mut open = ExitOrders::of(order, &heads).0;
            open.retain(|member| !is_final(member.order) && unwanted(member.order));
            if open.is_empty() {
                return Ok(());
            }
            for member in open {
                // Cancelling one cancels its partner, whose own cancel is then refused. The next read decides.
                let _ = self.cancel_order(member.order).await;
            }
        }
        Err(VenueError::Unknown("the stop and target were not cancelled in time".into()))
    }

    async fn open_orders(&self) -> Result<Vec<Value>, VenueError> {
        let limit = ORDERS_PER_PAGE.to_string();
        let mut orders = Rows::default();
        for _ in 0..MAX_PAGES {
            let mut pairs = vec![("status", "open"), ("limit", &limit)];
            pairs.extend(orders.rows.last().map(|oldest| ("before_order_id", oldest.text("id"))));
            let page = self.get_list("/v2/orders", &pairs).await?;
            let is_last = page.len() < ORDERS_PER_PAGE;
            orders.extend(page)?;
            if is_last {
                return Ok(orders.rows);
            }
        }
        Err(too_many_pages("/v2/orders"))
    }

    /// The symbol's latest orders, whoever placed them. One position's whole life is far fewer than this.
    async fn orders_in(&self, symbol: &Symbol) -> Result<Vec<Value>, VenueError> {
        self.get_list(
            "/v2/orders",
            &[("status", "all"), ("symbols", symbol.as_str()), ("nested", "true"), ("limit", "500")],
        )
        .await
    }
}

#[async_trait]
impl Broker for Alpaca {
    fn venue(&self) -> Venue {
        Venue::Alpaca
    }

    fn pause(&self) -> Option<Pause> {
        self.transport.pause()
    }

    async fn entry_turn(&self) -> Turn {
        self.transport.entry_turn().await
    }

    async fn identities(&self) -> Result<Vec<String>, VenueError> {
        let account_id = async { self.account().await?.required("id").map(Some) };
        self.transport.identities(self.venue(), account_id).await
    }

    async fn balance(&self) -> Result<Balance, VenueError> {
        let account = self.account().await?;
        let unlevered = account.required::<Money>("buying_power")?.get().checked_div(account.required("multiplier")?);
        Ok(Balance {
            equity: account.required("equity")?,
            available: Money::clamped(unlevered.ok_or_else(|| unreadable("multiplier"))?),
        })
    }

    async fn market(&self, symbol: &Symbol) -> Result<(Instrument, Quote), VenueError> {
        if !self.clock().await?.1 {
            return Err(VenueError::Refused("the stock market is closed".into()));
        }
        let quote = self.stock_quote(symbol.as_str()).await?;
        Ok((self.terms_at(quote.price).await?, quote))
    }

    async fn instrument(&self, symbol: &Symbol) -> Result<Option<Instrument>, VenueError> {
        let Some(asset) = self.find(&format!("/v2/assets/{}", encoded(symbol.as_str())), &[]).await? else {
            return Ok(None);
        };
        if asset.required::<String>("status")? == "inactive" {
            return Ok(None);
        }
        let quote = self.stock_quote(symbol.as_str()).await?;
        self.terms_at(quote.price).await.map(Some)
    }

    async fn resting_entries(&self) -> Result<Vec<(Symbol, OrderId)>, VenueError> {
        let mut entries = Vec::new();
        for order in self.open_orders().await?.iter().filter(|order| !is_final(order)) {
            if let Some(id) = OrderId::recognised_as_entry(order.text("client_order_id")) {
                entries.push((order.required("symbol")?, id));
            }
        }
        Ok(entries)
    }

    async fn holdings(&self) -> Result<Vec<Holding>, VenueError> {
        Ok(self.stocks_held().await?.into_iter().map(|(holding, _)| holding).collect())
    }

    async fn prepare(&self, _: &EntryOrder) -> Result<(), VenueError> {
        standing(&self.account().await?).require()
    }

    /// A bracket cannot be immediate-or-cancel, so a market entry that has not filled is cancelled by its pass.
    async fn place(&self, approved: ApprovedOrder) -> Result<(), VenueError> {
        let order = approved.order();
        let mut body = with_exits(order, order.bracket.side, "bracket", order.id.as_str());
        body["limit_price"] = json!(order.bracket.entry);
        self.write(Method::POST, "/v2/orders", Some(body)).await
    }

    async fn look_up(&self, _: &Symbol, id: &OrderId) -> Result<Option<OrderReport>, VenueError> {
        let Some(order) = self.order_by_client_id(id.as_str()).await? else { return Ok(None) };
        Ok(Some(OrderReport { is_working: !is_final(&order), fill: fill(&order)? }))
    }

    async fn cancel(&self, _: &Symbol, id: &OrderId) -> Result<(), VenueError> {
        match self.order_by_client_id(id.as_str()).await?.filter(|found| !is_final(found)) {
            Some(found) => self.cancel_order(&found).await,
            None => Ok(()),
        }
    }

    async fn position(&self, order: &EntryOrder) -> Result<Option<Guarded>, VenueError> {
        let is_this =
            |(holding, _): &(Holding, _)| holding.symbol == order.symbol && holding.side == order.bracket.side;
        let Some((holding, price)) = self.stocks_held().await?.into_iter().find(is_this) else { return Ok(None) };
        let is_in_reach = |stop: &Price| {
            holding.side == Side::Long || price.is_none_or(|price| price.get() <= stop.get() * BUY_STOP_REACH)
        };
        let qty = order.qty.min(holding.qty);
        let exits = self.orders_in(&order.symbol).await.and_then(|heads| {
            let orders = ExitOrders::of(order, &heads);
            let stop = orders.live_stop(order, qty).map(|stop| stop.required("stop_price")).transpose()?;
            let target = orders.live_target(order, qty).map(|target| target.required("limit_price")).transpose()?;
            Ok(Exits { stop: stop.filter(is_in_reach), target })
        });
        Ok(Some(Guarded { holding, exits }))
    }

    async fn protect(&self, order: &EntryOrder) -> Result<(), VenueError> {
        let heads = self.orders_in(&order.symbol).await?;
        let exits = ExitOrders::of(order, &heads);
        // Numbered by what is already there, so a repeat of a request still on its way is refused as a duplicate.
        let client_id = format!("{}-{}", order.id, exits.0.len());
        if let Some(stop) = exits.live_stop(order, order.qty) {
            if order.bracket.side.is_behind(stop.required("stop_price")?, order.bracket.stop_loss) {
                self.reprice(stop, "stop_price", order.bracket.stop_loss, &client_id).await?;
            }
            let held = || VenueError::Refused("the stop holds the shares, so no target can be added beside it".into());
            let target = exits.live_target(order, order.qty).ok_or_else(held)?;
            return self.reprice(target, "limit_price", order.bracket.take_profit, &format!("{client_id}t")).await;
        }
        // Only what was just found wanting goes. Another process may have placed a good stop since.
        if exits.0.iter().any(|exit| !is_final(exit.order)) {
            self.cancel_exits(order, |open| exits.includes(open)).await?;
        }
        let mut body = with_exits(order, order.bracket.side.opposite(), "oco", &client_id);
        body["position_intent"] = format!("{}_to_close", body.text("side")).into();
        self.write(Method::POST, "/v2/orders", Some(body)).await
    }

    /// There is no reduce-only flag, but a closing intent is refused if it would open a position.
    async fn close(&self, order: &EntryOrder, qty: Qty, id: &OrderId) -> Result<(), VenueError> {
        // The stop has to go first, so a close is not begun unless it can fill at once.
        let unsent = |error: VenueError| VenueError::Refused(error.to_string());
        if !self.clock().await.map_err(unsent)?.1 {
            return Err(VenueError::Refused("the stock market is closed".into()));
        }
        self.clear_exits(order).await.map_err(unsent)?;
        let side = side_name(order.bracket.side.opposite());
        let body = json!({
            "symbol": order.symbol, "side": side, "qty": qty, "type": "market", "time_in_force": "day",
            "position_intent": format!("{side}_to_close"), "client_order_id": id,
        });
        self.write(Method::POST, "/v2/orders", Some(body)).await
    }

    async fn history(&self, order: &EntryOrder, _: Timestamp) -> Result<FillHistory, VenueError> {
        let heads = self.orders_in(&order.symbol).await?;
        let mut history = FillHistory::default();
        let exits = ExitOrders::of(order, &heads);
        let mut seen = std::collections::HashSet::new();
        for member in members(&heads).filter(|member| {
            member.order.text("symbol") == order.symbol.as_str() && seen.insert(member.order.text("id"))
        }) {
            let origin = match exits.includes(member.order) {
                true if member.is_stop() => FillOrigin::Other(ExitReason::StopLoss),
                true => FillOrigin::Other(ExitReason::TakeProfit),
                false => order.origin_of(member.order.text("client_order_id")),
            };
            let side = if member.order.text("side") == "buy" { Side::Long } else { Side::Short };
            let Some(mut fill) = fill(member.order)? else { continue };
            // An order has one time for all of its fills, the last. An exit can come between the entry's first and that.
            if origin == FillOrigin::Entry {
                fill.at = member.order.maybe("submitted_at")?.map_or(fill.at, |placed_at| fill.at.min(placed_at));
            }
            history.fills.push(VenueFill { fill, side, origin });
        }
        Ok(history)
    }

    async fn clear_exits(&self, order: &EntryOrder) -> Result<(), VenueError> {
        self.cancel_exits(order, |_| true).await
    }
}

/// Good until cancelled, since with `day` the exits would lapse at the close.
fn with_exits(order: &EntryOrder, side: Side, class: &str, client_id: &str) -> Value {
    json!({
        "symbol": order.symbol,
        "side": side_name(side),
        "qty": order.qty,
        "type": "limit",
        "time_in_force": "gtc",
        "order_class": class,
        "client_order_id": client_id,
        "take_profit": {"limit_price": order.bracket.take_profit},
        "stop_loss": {"stop_price": order.bracket.stop_loss},
    })
}

fn side_name(side: Side) -> &'static str {
    side.pick("buy", "sell")
}

/// A part fill has no time of its own, so it takes the order's last change.
fn fill(order: &Value) -> Result<Option<Fill>, VenueError> {
    let qty: Qty = order.required("filled_qty")?;
    if qty == Qty::ZERO {
        return Ok(None);
    }
    let at = order.maybe("filled_at")?.map_or_else(|| order.required("updated_at"), Ok)?;
    Ok(Some(Fill { at, price: order.required("filled_avg_price")?, qty, fee: Money::ZERO }))
}
