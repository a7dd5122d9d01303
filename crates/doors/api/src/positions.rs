//! Changing one position or entry in perpetuals or stocks.

use lastword_engine::service::Patience;
use lastword_gate::{
    ids::OrderId,
    manage::{PositionRequest, Reduction},
    units::{Percent, Price, Qty},
};
use lastword_http::Problem;
use lastword_views::json::PositionChangeView;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::call::{Call, Nothing};

/// Give one of the two.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Amount {
    /// In coins or shares.
    #[schemars(with = "Option<String>")]
    qty: Option<Qty>,
    /// Of what is held now.
    #[schemars(with = "Option<String>")]
    percent: Option<Percent>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewLevel {
    #[schemars(with = "String")]
    price: Price,
}

pub async fn close(call: Call, _: Nothing) -> Result<PositionChangeView, Problem> {
    change(&call, PositionRequest::Close).await
}

pub async fn reduce(call: Call, Amount { qty, percent }: Amount) -> Result<PositionChangeView, Problem> {
    change(&call, PositionRequest::Reduce(Reduction::either(qty, percent)?)).await
}

pub async fn tighten_stop(call: Call, NewLevel { price }: NewLevel) -> Result<PositionChangeView, Problem> {
    change(&call, PositionRequest::TightenStop(price)).await
}

pub async fn move_target(call: Call, NewLevel { price }: NewLevel) -> Result<PositionChangeView, Problem> {
    change(&call, PositionRequest::MoveTarget(price)).await
}

pub async fn cancel_entry(call: Call, _: Nothing) -> Result<PositionChangeView, Problem> {
    change(&call, PositionRequest::CancelEntry).await
}

async fn change(call: &Call, request: PositionRequest) -> Result<PositionChangeView, Problem> {
    let accounts = call.accounts().await?;
    let change = call.service().change_position(&accounts, &OrderId::new(call.id()), request, Patience::Brief).await?;
    Ok(PositionChangeView::of(&change))
}
