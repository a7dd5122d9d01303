//! Multi-leg orders, option positions, and why a leg is gone.

mod chain;

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp, ToSpan, civil::Date};
use lastword_gate::{
    ids::Symbol,
    options::{Contract, Execution, Funds, NetCredit, OptionLeg, Ticket, TicketTerms, Usd},
};
use lastword_options::{Chain, Holdings, LegFate};
use reqwest::Method;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::{Alpaca, CORPORATE_ACTIONS, account::standing, is_final};
use crate::{
    Funding, OptionsBroker, TicketReport, VenueError,
    http::{Fields, MAX_PAGES, too_many_pages, unreadable},
};

const STEP_WAIT: SignedDuration = SignedDuration::from_secs(5);
const ACTIVITIES_PER_PAGE: usize = 100;

/// A multi-leg price as Alpaca signs it: what we pay, so a credit is negative. The wrong sign is not rejected; it fills
/// at whatever is on offer. These two conversions are the only way across.
struct NetDebit(NetCredit);

impl NetDebit {
    fn of(credit: NetCredit) -> NetDebit {
        NetDebit(-credit)
    }

    fn credit(self) -> NetCredit {
        -self.0
    }
}

#[async_trait]
impl OptionsBroker for Alpaca {
    fn step_wait(&self) -> SignedDuration {
        STEP_WAIT
    }

    async fn funding(&self) -> Result<Funding, VenueError> {
        let account = self.account().await?;
        standing(&account).require()?;
        let equity = account.required("equity")?;
        let buying_power = Some(account.required("options_buying_power")?);
        Ok(Funding::Reported(Funds { equity, buying_power, options_level: account.required("options_trading_level")? }))
    }

    async fn market_is_open(&self) -> Result<bool, VenueError> {
        Ok(self.clock().await?.1)
    }

    async fn chain(
        &self,
        ticker: &Symbol,
        expiries: RangeInclusive<Date>,
        _: Timestamp,
    ) -> Result<Arc<Chain>, VenueError> {
        Ok(self.option_chain(ticker, expiries).await?.into())
    }

    async fn place(&self, ticket: Ticket) -> Result<(), VenueError> {
        self.write(Method::POST, "/v2/orders", Some(order_body(ticket.terms()))).await
    }

    async fn look_up(&self, ticket: &TicketTerms, _: Timestamp) -> Result<TicketReport, VenueError> {
        self.order_by_client_id(&ticket.client_id)
            .await?
            .map_or(Ok(TicketReport::NotFound), |order| report(&order, ticket))
    }

    /// A new price is never an amendment, which fails on closing spreads: it is a new ticket, once this one is final.
    async fn cancel(&self, ticket: &TicketTerms, now: Timestamp) -> Result<TicketReport, VenueError> {
        if let Some(order) = self.order_by_client_id(&ticket.client_id).await?.filter(|order| !is_final(order)) {
            // Too late, or no reply: either way the look-up says how it ended.
            let _ = self.cancel_order(&order).await;
        }
        OptionsBroker::look_up(self, ticket, now).await
    }

    async fn recent_tickets(&self) -> Result<Vec<(TicketTerms, TicketReport)>, VenueError> {
        let mut tickets = Vec::new();
        for order in self.get_list("/v2/orders", &[("status", "all"), ("nested", "true"), ("limit", "500")]).await? {
            let is_for_options = order.text("order_class") == "mleg" || order.text("asset_class") == "us_option";
            if is_for_options && TicketTerms::origin_of(order.text("client_order_id")).is_some() {
                let ticket = ticket_of(&order)?;
                let report = report(&order, &ticket)?;
                tickets.push((ticket, report));
            }
        }
        // Oldest first, which is the order that they can be booked in.
        tickets.reverse();
        Ok(tickets)
    }

    async fn holdings(&self) -> Result<Option<Holdings>, VenueError> {
        let mut holdings = Holdings::default();
        for row in self.get_list("/v2/positions", &[]).await? {
            match row.text("asset_class") {
                "us_option" => {
                    let contract: Contract = row.required("symbol")?;
                    // An exit must not fail for want of a price that only an adoption needs.
                    if let Ok(Some(price)) = row.maybe("avg_entry_price") {
                        holdings.entry_prices.insert(contract.clone(), price);
                    }
                    holdings.contracts.insert(contract, signed_count(&row)?);
                }
                "us_equity" => {
                    // No option is listed on a name that is not a symbol.
                    if let Ok(symbol) = row.text("symbol").parse() {
                        holdings.shares.insert(symbol, signed_count(&row)?);
                    }
                }
                _ => {}
            }
        }
        Ok(Some(holdings))
    }

    async fn ex_dividend_dates(&self, ticker: &Symbol, today: Date) -> Result<Option<Vec<Date>>, VenueError> {
        // These bound the day on which a dividend is paid, which can be weeks after its ex-date.
        let start = today.saturating_sub(13.months()).to_string();
        let end = today.saturating_add(1.year()).to_string();
        let query = [("symbols", ticker.as_str()), ("types", "cash_dividend"), ("start", &start), ("end", &end)];
        let mut dates = Vec::new();
        for page in self.get_pages(CORPORATE_ACTIONS, &query).await? {
            let actions = page.get("corporate_actions").ok_or_else(|| unreadable("corporate_actions"))?;
            for dividend in actions["cash_dividends"].as_array().into_iter().flatten() {
                dates.push(dividend.required("ex_date")?);
            }
        }
        Ok(Some(dates))
    }

    async fn leg_fates(&self, since: Timestamp) -> Result<BTreeMap<Contract, LegFate>, VenueError> {
        let after = since.to_string();
        let mut token = None::<String>;
        let mut fates = BTreeMap::new();
        for _ in 0..MAX_PAGES {
            let pairs = [("activity_types", "OPASN,OPEXC,OPEXP"), ("after", &after), ("page_size", "100")];
            let rows = self
                .get_list(
                    "/v2/account/activities",
                    &[&pairs[..], token.as_deref().map(|id| ("page_token", id)).as_slice()].concat(),
                )
                .await?;
            fates.extend(rows.iter().filter(|row| row.text("status") != "canceled").filter_map(|row| {
                let fate = [("OPASN", LegFate::Assigned), ("OPEXC", LegFate::Exercised), ("OPEXP", LegFate::Expired)];
                Some((
                    row.text("symbol").parse().ok()?,
                    fate.into_iter().find(|(name, _)| *name == row.text("activity_type"))?.1,
                ))
            }));
            match rows.last().filter(|_| rows.len() >= ACTIVITIES_PER_PAGE) {
                Some(last) => token = Some(last.required("id")?),
                None => return Ok(fates),
            }
        }
        Err(too_many_pages("the account's activities"))
    }
}

/// A fraction of a share counts as a whole one.
fn signed_count(position: &Value) -> Result<i64, VenueError> {
    let qty: Decimal = position.required("qty")?;
    let count = i64::try_from(qty.abs().ceil()).map_err(|_| unreadable("qty"))?;
    // A short's quantity is already negative, and `side` says so again.
    Ok(if position.text("side") == "short" || qty.is_sign_negative() { -count } else { count })
}

fn order_body(TicketTerms { client_id, legs, qty, limit, .. }: &TicketTerms) -> Value {
    let side = |leg: &OptionLeg| if leg.action.is_buy() { "buy" } else { "sell" };
    let mut body = match &legs[..] {
        // One leg is a plain order, whose price is always positive.
        [leg] => {
            json!({
                "symbol": leg.symbol,
                "side": side(leg),
                "position_intent": leg.action,
                "limit_price": limit.to_decimal().abs(),
            })
        }
        _ => {
            let legs = legs.iter().map(
                |leg| json!({"symbol": leg.symbol, "ratio_qty": "1", "side": side(leg), "position_intent": leg.action}),
            );
            json!({
                "order_class": "mleg",
                "legs": legs.collect::<Value>(),
                "limit_price": NetDebit::of(*limit).0.to_decimal(),
            })
        }
    };
    body["type"] = "limit".into();
    body["time_in_force"] = "day".into();
    body["qty"] = qty.to_string().into();
    body["client_order_id"] = json!(client_id);
    body
}

/// What an order of `legs` receives at a price as Alpaca states it.
fn credit_at(price: NetCredit, legs: &[OptionLeg]) -> NetCredit {
    match legs {
        [leg] if !leg.action.is_buy() => price,
        _ => NetDebit(price).credit(),
    }
}

/// The reverse of [`order_body`].
fn ticket_of(order: &Value) -> Result<TicketTerms, VenueError> {
    let rows = if order.text("order_class") == "mleg" { order.list("legs")? } else { std::slice::from_ref(order) };
    let leg = |row: &Value| Ok(OptionLeg { symbol: row.required("symbol")?, action: row.required("position_intent")? });
    let legs = rows.iter().map(leg).collect::<Result<Vec<_>, VenueError>>()?;
    let ticker = legs.first().and_then(|leg| leg.symbol.root.underlying().parse().ok());
    Ok(TicketTerms {
        client_id: order.required("client_order_id")?,
        ticker: ticker.ok_or_else(|| unreadable("legs"))?,
        qty: u32::try_from(order.required::<Decimal>("qty")?).map_err(|_| unreadable("qty"))?,
        limit: credit_at(order.required("limit_price")?, &legs),
        sent_at: order.required("created_at")?,
        legs,
    })
}

fn report(order: &Value, ticket: &TicketTerms) -> Result<TicketReport, VenueError> {
    if !is_final(order) {
        return Ok(TicketReport::Working);
    }
    let qty = u32::try_from(order.required::<Decimal>("filled_qty")?)
        .ok()
        .filter(|qty| *qty <= ticket.qty)
        .ok_or_else(|| unreadable("filled_qty"))?;
    if qty == 0 {
        return Ok(if order.text("status") == "rejected" {
            TicketReport::Rejected("alpaca rejected it after accepting it".into())
        } else {
            TicketReport::Ended(None)
        });
    }
    let net_credit = credit_at(order.required("filled_avg_price")?, &ticket.legs);
    // There is no commission. Regulatory fees of a few cents are posted later, and not to the order.
    Ok(TicketReport::Ended(Some(Execution { qty, net_credit, fees: Usd::ZERO })))
}
