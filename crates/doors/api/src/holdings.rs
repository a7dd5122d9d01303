//! Orders, positions and trails, from the database alone.

use lastword_engine::records::{Account, TrailEntry};
use lastword_gate::{
    ids::{OrderId, PositionId},
    number::Within,
    options::SpreadOrder,
    units::Price,
};
use lastword_http::Problem;
use lastword_views::json::{CondorView, OrderView, StandingView, condor_order};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::call::{Call, Nothing, limit_or_default};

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
        let mut order = condor_order(order);
        order["account"] = account.id.as_str().into();
        CondorOrder(order)
    }
}

pub async fn orders(call: Call, OrderFilter { account, limit }: OrderFilter) -> Result<Orders, Problem> {
    let limit = limit_or_default(limit);
    let mut all = Orders::default();
    for account in call.chosen_accounts(account.as_deref()).await? {
        let orders = call.service().latest_orders(&account, limit).await?;
        all.orders.extend(orders.iter().map(|live| OrderView::of(live, None)));
        let condor_orders = call.service().condor_orders(&account, limit).await?;
        all.condor_orders.extend(condor_orders.iter().map(|order| CondorOrder::of(&account, order)));
    }
    Ok(all)
}

pub async fn order(call: Call, _: Nothing) -> Result<OfEitherDesk<CondorOrder>, Problem> {
    let id = OrderId::new(call.id());
    if let Some(live) = call.service().order(&call.accounts().await?, &id).await? {
        return Ok(OfEitherDesk::Perpetual(OrderView::of(&live, None).into()));
    }
    let account = account_of_record(&call, "order").await?;
    let order = call.service().condor_order(&account, &id).await?.ok_or_else(|| Problem::not_found("order"))?;
    Ok(OfEitherDesk::Condor(CondorOrder::of(&account, &order)))
}

pub async fn positions(call: Call, PositionFilter { account }: PositionFilter) -> Result<Positions, Problem> {
    let mut all = Positions::default();
    for account in call.chosen_accounts(account.as_deref()).await? {
        let standing = StandingView::of(&call.service().account_status(account).await?);
        all.positions.extend(standing.orders.into_iter().filter(|order| order.position.is_some()));
        all.condors.extend(standing.condors);
    }
    Ok(all)
}

pub async fn position(call: Call, _: Nothing) -> Result<OfEitherDesk<CondorView>, Problem> {
    let order = call.service().order(&call.accounts().await?, &OrderId::new(call.id())).await?;
    if let Some(live) = order.filter(|live| live.state.life.fill().is_some()) {
        return Ok(OfEitherDesk::Perpetual(OrderView::of(&live, None).into()));
    }
    let account = account_of_record(&call, "position").await?;
    let found = call.service().condor(&account, &PositionId::new(call.id())).await?;
    let condor = found.ok_or_else(|| Problem::not_found("position"))?;
    Ok(OfEitherDesk::Condor(CondorView::of(&account, &condor)))
}

pub async fn write_off(call: Call, WriteOff { price }: WriteOff) -> Result<OrderView, Problem> {
    let ended = call.service().write_off(&call.accounts().await?, &OrderId::new(call.id()), price).await?;
    Ok(OrderView::of(&ended, None))
}

pub async fn trail(call: Call, _: Nothing) -> Result<Trail, Problem> {
    let account = account_of_record(&call, "record").await?;
    Ok(Trail { trail: call.service().condor_trail(&account, call.id()).await? })
}

/// Which of the caller's accounts has the options desk's record in the path. `kind` names it if none has.
async fn account_of_record(call: &Call, kind: &str) -> Result<Account, Problem> {
    let found = call.service().account_of_link(call.accounts().await?, call.id()).await?;
    found.ok_or_else(|| Problem::not_found(kind))
}
