//! Orders, positions and trails, from the database alone.

use lastword_engine::options::latest_mark;
use lastword_gate::{
    ids::{OrderId, PositionId},
    number::Within,
    options::SpreadOrder,
    units::Price,
};
use lastword_perps::LiveOrder;
use lastword_store::{Account, TrailEntry};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::table::{Call, Nothing};
use crate::{
    http::Problem,
    mcp::replies,
    views::{CondorView, OrderView, StandingView},
};

const TRAIL_SHOWN: u32 = 500;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OrderFilter {
    account: Option<String>,
    /// For each account and desk; 50 by default.
    #[schemars(with = "Option<u32>", range(min = 1, max = 500))]
    limit: Option<Within<1, 500>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PositionFilter {
    account: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteOff {
    /// At which to book what was held; its stop by default.
    #[schemars(with = "Option<String>")]
    price: Option<Price>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Orders {
    orders: Vec<OrderView>,
    condor_orders: Vec<CondorOrder>,
}

/// As the MCP tool `get_orders` gives it, with its `account`.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct CondorOrder(#[schemars(with = "Map<String, Value>")] Value);

#[derive(Default, Serialize, JsonSchema)]
pub struct Positions {
    positions: Vec<OrderView>,
    condors: Vec<CondorView>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum OfEitherDesk<Condor> {
    Perpetual(Box<OrderView>),
    Condor(Condor),
}

#[derive(Serialize, JsonSchema)]
pub struct Trail {
    #[schemars(with = "Vec<Map<String, Value>>")]
    trail: Vec<TrailEntry>,
}

impl CondorOrder {
    fn of(account: &Account, order: &SpreadOrder) -> CondorOrder {
        let mut order = replies::order(order);
        order["account"] = account.id.as_str().into();
        CondorOrder(order)
    }
}

pub async fn orders(call: Call, OrderFilter { account, limit }: OrderFilter) -> Result<Orders, Problem> {
    let (store, limit, mut all) = (&call.app.service.store, limit.map_or(50, Within::get), Orders::default());
    for account in call.accounts(account.as_deref()).await? {
        let orders = store.latest_orders(&account.id, limit).await?;
        all.orders.extend(orders.into_iter().map(|live| OrderView::of(&call.app.service.as_shown(live), None)));
        let spreads = store.begin().await?.spread_orders(&account.id, limit).await?;
        all.condor_orders.extend(spreads.iter().map(|order| CondorOrder::of(&account, order)));
    }
    Ok(all)
}

pub async fn order(call: Call, _: Nothing) -> Result<OfEitherDesk<CondorOrder>, Problem> {
    if let Some(live) = own_order(&call).await? {
        return Ok(OfEitherDesk::Perpetual(OrderView::of(&live, None).into()));
    }
    let account = owner(&call, "order").await?;
    let order = call.app.service.store.begin().await?.spread_order(&account.id, &OrderId::new(call.id())).await?;
    Ok(OfEitherDesk::Condor(CondorOrder::of(&account, &order.ok_or_else(|| Problem::not_found("order"))?)))
}

pub async fn positions(call: Call, PositionFilter { account }: PositionFilter) -> Result<Positions, Problem> {
    let mut all = Positions::default();
    for account in call.accounts(account.as_deref()).await? {
        let StandingView { orders, condors, .. } = StandingView::of(&call.app.service.account_status(account).await?);
        all.positions.extend(orders.into_iter().filter(|order| order.position.is_some()));
        all.condors.extend(condors);
    }
    Ok(all)
}

pub async fn position(call: Call, _: Nothing) -> Result<OfEitherDesk<CondorView>, Problem> {
    if let Some(live) = own_order(&call).await?.filter(|live| live.state.life.fill().is_some()) {
        return Ok(OfEitherDesk::Perpetual(OrderView::of(&live, None).into()));
    }
    let (service, none) = (&call.app.service, || Problem::not_found("position"));
    let account = owner(&call, "position").await?;
    let position =
        service.store.begin().await?.position(&account.id, &PositionId::new(call.id())).await?.ok_or_else(none)?;
    let mark = latest_mark(&service.store, &position, service.now() + account.clock_offset).await?;
    Ok(OfEitherDesk::Condor(CondorView::of(&account, &position, mark.as_ref())))
}

pub async fn write_off(call: Call, WriteOff { price }: WriteOff) -> Result<OrderView, Problem> {
    let ended = call.app.service.write_off(&call.accounts(None).await?, &OrderId::new(call.id()), price).await?;
    Ok(OrderView::of(&ended, None))
}

pub async fn trail(call: Call, _: Nothing) -> Result<Trail, Problem> {
    let account = owner(&call, "record").await?;
    Ok(Trail { trail: call.app.service.store.trail(&account.id, call.id(), TRAIL_SHOWN).await? })
}

async fn owner(call: &Call, of: &str) -> Result<Account, Problem> {
    let found = call.app.service.account_of_link(call.accounts(None).await?, call.id()).await?;
    found.ok_or_else(|| Problem::not_found(of))
}

async fn own_order(call: &Call) -> Result<Option<LiveOrder>, Problem> {
    let (accounts, found) = (call.accounts(None).await?, call.app.service.store.order(&OrderId::new(call.id())).await?);
    let own = found.filter(|live| accounts.iter().any(|account| account.id == live.order.account));
    Ok(own.map(|live| call.app.service.as_shown(live)))
}
