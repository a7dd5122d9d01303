//! The shapes of this desk's replies. Prices and money are numbers, as on the options desk.

use jiff::Timestamp;
use lastword_engine::views::{CurrentMarket, ListedMarket, PerpetualsOverview, ShownOrder};
use lastword_gate::{
    manage::Adjustment,
    order::EntryOrder,
    units::{Money, Price},
};
use lastword_market::{
    Session, Timeframe,
    levels::LevelType,
    setup::{ClosedBar, LivePoi, NamedLevel},
};
use lastword_perps::{Event, Happened, position::Protection};
use lastword_views::{json::merged, numbers::float, words::story};
use rust_decimal::Decimal;
use serde_json::{Map, Value, json};

const POIS_SHOWN: usize = 10;
/// What `desk` is in each of this desk's rows, for a stock too.
pub const DESK: &str = "perpetuals";

pub fn markets(listed: &[ListedMarket], now: Timestamp) -> Value {
    let row = |market: &ListedMarket| match &market.current {
        Ok(current) => merged(heading(current, now), json!({"daily_bias": current.outlook.state.daily_bias})),
        Err(refusal) => {
            json!({"symbol": market.id.symbol, "venue": market.id.venue, "unavailable": refusal.to_string()})
        }
    };
    let mut reply = json!({"markets": listed.iter().map(row).collect::<Value>()});
    if listed.is_empty() {
        reply["next_step"] = "No running service has warmed up a market that this account can trade. Ask the owner to \
            start `lastword serve`, or to start this server with `--candles FILE`."
            .into();
    }
    reply
}

pub fn market(market: &CurrentMarket, now: Timestamp) -> Value {
    let outlook = &market.outlook;
    let rules = &outlook.rules;
    let pois = market.pois();
    let nearest_pois = pois.iter().take(POIS_SHOWN).map(|live| poi(live, market.last_price.price));
    let details = json!({
        "timeframes": Vec::from_iter(outlook.bars.keys()),
        "tick_size": float(outlook.tick.get()),
        "atr": float(outlook.state.atr.get()),
        "daily_bias": outlook.state.daily_bias,
        "trends": outlook.state.trends,
        "previous_day": outlook.previous_day.as_ref().map(bar),
        "sessions": Session::ALL.map(|which| session(market, which, now)),
        "pois": nearest_pois.collect::<Value>(),
        "pois_in_all": pois.len(),
        "rules": {
            "min_rr": float(rules.planner_min_rr.get()),
            "stop_buffer_percent": float(rules.stop_buffer_percent.get()),
            "min_stop_distance": float(rules.min_stop_distance.get()),
            "max_target_distance": rules.max_target_distance.map(|reach| float(reach.get())),
        },
    });
    merged(heading(market, now), details)
}

/// The first `limit` of `matching`.
pub fn levels(market: &CurrentMarket, matching: &[&NamedLevel], limit: usize, now: Timestamp) -> Value {
    let level = |level: &&NamedLevel| merged(json!(level), json!({"price": price(level.price)}));
    let levels: Value = matching.iter().take(limit).map(level).collect();
    merged(heading(market, now), json!({"levels": levels, "levels_in_all": matching.len()}))
}

pub fn candles(market: &CurrentMarket, timeframe: Timeframe, bars: &[ClosedBar]) -> Value {
    json!({
        "symbol": market.outlook.market.symbol,
        "timeframe": timeframe,
        "candles": bars.iter().map(bar).collect::<Value>(),
    })
}

/// Which market it is, and how old what is said of it is.
fn heading(market: &CurrentMarket, now: Timestamp) -> Value {
    let outlook = &market.outlook;
    let age = now.duration_since(market.last_price.at).as_secs().max(0);
    json!({
        "symbol": outlook.market.symbol,
        "venue": outlook.market.venue,
        "last_price": price(market.last_price.price),
        "last_price_at": market.last_price.at,
        "last_price_age_seconds": age,
        "last_candle_closed_at": outlook.closed_at,
        "is_open": market.is_open,
        "from_file": market.is_saved,
    })
}

/// A session's high and low are those of its last whole day, and null once the price has swept them.
fn session(market: &CurrentMarket, session: Session, now: Timestamp) -> Value {
    let now = if market.is_saved { market.outlook.closed_at } else { now };
    let unswept = |wanted: LevelType| {
        let is_it = |level: &&NamedLevel| level.session == Some(session) && level.level_type == wanted;
        market.outlook.levels.iter().find(is_it).map(|level| price(level.price))
    };
    json!({
        "session": session,
        "is_open": session.window(now).contains(&now),
        "unswept_high": unswept(LevelType::SessionHigh),
        "unswept_low": unswept(LevelType::SessionLow),
    })
}

fn poi(live: &LivePoi, last_price: Price) -> Value {
    let poi = &live.poi;
    let distance = live.distance_from(last_price).get();
    json!({
        "id": poi.id,
        "type": poi.level_type,
        "timeframe": poi.timeframe,
        "side": live.side,
        "state": live.state,
        "bottom": price(poi.bottom),
        "top": price(poi.top),
        "bottom_level_id": format!("{}-bottom", poi.id),
        "top_level_id": format!("{}-top", poi.id),
        "distance": float(distance),
        "distance_percent": float((distance * Decimal::ONE_HUNDRED / last_price.get()).round_dp(2)),
    })
}

fn bar(bar: &ClosedBar) -> Value {
    let mut shown = json!({
        "open_time": bar.open_time,
        "open": price(bar.open),
        "high": price(bar.high),
        "low": price(bar.low),
        "close": price(bar.close),
        "volume": bar.volume.map(|volume| float(volume.get())),
    });
    if bar.partial {
        shown["partial"] = true.into();
    }
    shown
}

/// A proposed entry's `payload`.
pub fn entry_terms(order: &EntryOrder) -> Value {
    let bracket = &order.bracket;
    json!({
        "symbol": order.symbol,
        "side": bracket.side,
        "entry_type": if order.entry_kind.is_market() { "market" } else { "limit" },
        "entry": price(bracket.entry),
        "stop_loss": price(bracket.stop_loss),
        "take_profit": price(bracket.take_profit),
        "qty": float(order.qty.get()),
        "rr": float(bracket.rr().for_display().get()),
        "max_loss": money(order.risk),
    })
}

/// A proposed change's `payload`.
pub fn change_terms(held: &EntryOrder, adjustment: Adjustment) -> Value {
    let change = match adjustment {
        Adjustment::Close => json!({"action": "close", "qty": float(held.qty.get())}),
        Adjustment::Reduce { qty } => json!({"action": "reduce", "qty": float(qty.get())}),
        Adjustment::Tighten { stop_loss } => json!({"action": "move_stop", "stop_loss": price(stop_loss)}),
        Adjustment::Retarget { take_profit } => json!({"action": "move_target", "take_profit": price(take_profit)}),
        Adjustment::CancelEntry => json!({"action": "cancel_entry"}),
    };
    merged(json!({"position_id": held.id, "symbol": held.symbol, "side": held.bracket.side}), change)
}

/// An entry. Its position has the same id.
pub fn order(shown: &ShownOrder) -> Value {
    let live = &shown.live;
    let life = &live.state.life;
    let fill = life.fill();
    let facts = json!({
        "id": live.order.id,
        "desk": DESK,
        "position_id": fill.map(|_| &live.order.id),
        "type": "entry",
        "ticker": live.order.symbol,
        "status": life.status(),
        "filled_qty": fill.map_or(0.0, |fill| float(fill.qty.get())),
        "fill_price": fill.map(|fill| price(fill.price)),
        "needs_attention": alerts(shown),
        "created_at": live.origin.confirmed_at,
    });
    merged(entry_terms(&live.order), facts)
}

/// `None` unless some of the entry has filled.
pub fn position(shown: &ShownOrder) -> Option<Value> {
    let live = &shown.live;
    let fill = live.state.life.fill()?;
    let trade = live.state.life.trade();
    let held = live.held();
    let unmet_wish = live.wishes.hold_at_most.filter(|most| live.is_open() && *most < held.qty);
    let protection = live.protection().map(|protection| json!({"state": protection.name(), "at": protection.at()}));
    Some(json!({
        "id": live.order.id,
        "desk": DESK,
        "symbol": held.symbol,
        "ticker": held.symbol,
        "side": held.bracket.side,
        "status": if live.is_open() { "open" } else { "closed" },
        "qty": float(held.qty.get()),
        "entry_price": price(fill.price),
        "stop_loss": price(held.bracket.stop_loss),
        "take_profit": price(held.bracket.take_profit),
        "protection": protection,
        "confirmed_stop": live.protection().and_then(Protection::confirmed_stop).map(price),
        "will_hold_at_most": unmet_wish.map(|most| float(most.get())),
        "last_price": shown.last_price.map(price),
        "unrealised_pnl": shown.unrealised().map(money),
        "pnl": trade.map(|trade| money(trade.pnl)),
        "exit_price": trade.map(|trade| price(trade.exit_price)),
        "exit_reason": trade.map(|trade| trade.exit_reason),
        "needs_attention": alerts(shown),
        "opened_at": fill.at,
        "closed_at": trade.map(|trade| trade.closed_at),
    }))
}

fn alerts(shown: &ShownOrder) -> Vec<&str> {
    shown.live.state.alerts.iter().map(|alert| alert.message.as_str()).collect()
}

/// This desk's part of `get_account`.
pub fn account(overview: &PerpetualsOverview) -> Value {
    let balance = overview.balance.as_ref();
    let as_number = |(name, value): (String, Value)| {
        let decimal = value.as_str().and_then(|text| text.parse().ok());
        (name, decimal.map_or(value, |decimal| float(decimal).into()))
    };
    let limits = json!(overview.account.settings.limits).as_object().cloned().unwrap_or_default();
    json!({
        "equity": balance.ok().map(|balance| money(balance.equity)),
        "buying_power": balance.ok().map(|balance| money(balance.available)),
        "unavailable": balance.err(),
        "open_positions": overview.open_positions,
        "working_entries": overview.working_entries,
        "realised_today": money(overview.realised_today),
        "limits": limits.into_iter().map(as_number).collect::<Map<_, _>>(),
    })
}

/// One step of a trade's story. It says in words what happened, as a record can hold a model's whole run.
pub fn trail_entry(event: &Event) -> Value {
    let record = json!(event.what);
    let mut entry = json!({
        "at": event.at,
        "kind": event.what.stage().to_string().to_lowercase(),
        "id": event.evaluation,
        "parent_id": null,
        "event": record["event"],
        "summary": story::block(&event.what).headline,
    });
    match &event.what {
        Happened::SetupConfirmed(context) => {
            if let Some(agent) = context.agent_trade() {
                entry = merged(entry, json!(agent.trade));
            }
        }
        Happened::Proposed { proposal, .. } | Happened::AdjustmentProposed { proposal, .. } => {
            entry["proposal_id"] = json!(proposal);
        }
        Happened::ProposalEnded { proposal, status, approver, .. }
        | Happened::AdjustmentProposalEnded { proposal, status, approver } => {
            entry = merged(entry, json!({"proposal_id": proposal, "status": status, "approver": approver}));
        }
        _ => {}
    }
    entry
}

pub fn price(price: Price) -> f64 {
    float(price.get())
}

fn money(money: Money) -> f64 {
    float(money.to_cents().get())
}
