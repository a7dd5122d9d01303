use lastword_engine::{
    accounts::limits_of,
    options::{last_pnl, needs_attention},
    readings::CondorMark,
};
use lastword_gate::units::Price;
use lastword_options::Position;
use lastword_perps::{
    LiveOrder,
    position::{Life, Protection},
};
use lastword_store::{Account, Connection};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::text;

#[derive(Serialize, JsonSchema)]
pub struct AccountView {
    pub name: String,
    pub owner: Option<String>,
    pub venue: String,
    /// Real money.
    pub live: bool,
    /// `autonomous` or `approval`.
    pub autonomy: String,
    /// The reason, if new entries are refused.
    pub halted: Option<String>,
    /// Where its prices come from. It names the variables that hold its keys, and never the keys.
    #[schemars(with = "Value")]
    pub connection: Connection,
    pub limits: Map<String, Value>,
}

impl AccountView {
    pub fn of(Account { id, owner, settings, halt, .. }: &Account) -> AccountView {
        AccountView {
            name: id.to_string(),
            owner: text(owner.as_ref()),
            venue: settings.connection.venue().to_string(),
            live: settings.connection.is_live(),
            autonomy: settings.autonomy.to_string(),
            halted: halt.clone(),
            connection: settings.connection.clone(),
            limits: limits_of(settings),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct AccountList {
    pub accounts: Vec<AccountView>,
}

impl AccountList {
    pub fn of(accounts: &[Account]) -> AccountList {
        AccountList { accounts: accounts.iter().map(AccountView::of).collect() }
    }
}

/// An entry in perpetuals or stocks, and the position that it opened.
#[derive(Serialize, JsonSchema)]
pub struct OrderView {
    pub id: String,
    pub account: String,
    pub setup_id: String,
    pub symbol: String,
    pub side: String,
    /// `sending`, `working`, `filled`, `cancelled` or `rejected`.
    pub status: String,
    pub qty: String,
    pub entry: String,
    /// The stop that it should have now.
    pub stop_loss: String,
    pub take_profit: String,
    /// The planned loss at the first stop, which is 1R.
    pub risk: String,
    pub created_at: String,
    /// `open` or `closed`, once any of it has filled.
    pub position: Option<String>,
    pub held_qty: Option<String>,
    pub entry_price: Option<String>,
    /// While it is open: what the latest read of the venue said about its stop.
    pub protection: Option<ProtectionView>,
    /// Set only while `protection` is confirmed. Once it has closed, the last stop that it had.
    pub confirmed_stop: Option<String>,
    pub last_price: Option<String>,
    pub exit_price: Option<String>,
    pub exit_reason: Option<String>,
    /// After costs, once it has closed.
    pub pnl: Option<String>,
    pub r: Option<String>,
    /// What is wrong with it now.
    pub alert: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct ProtectionView {
    /// `confirmed`, `missing` or `unknown`. A read that failed, or is over 90 seconds old, is `unknown`.
    pub state: String,
    /// When it was read, or since when it has been unknown.
    pub at: String,
    /// Why it is unknown.
    pub cause: Option<String>,
}

impl ProtectionView {
    fn of(protection: &Protection) -> ProtectionView {
        let cause = if let Protection::Unknown { doubt, .. } = protection { Some(doubt.to_string()) } else { None };
        ProtectionView { state: protection.name().into(), at: protection.at().to_string(), cause }
    }
}

impl OrderView {
    pub fn of(live: &LiveOrder, last_price: Option<Price>) -> OrderView {
        let order = &live.order;
        let life = &live.state.life;
        let held = live.held();
        let trade = life.trade();
        let confirmed_stop = match life {
            Life::Closed { last_stop, .. } => *last_stop,
            _ => live.protection().and_then(Protection::confirmed_stop),
        };
        let alerts = Vec::from_iter(live.state.alerts.iter().map(|alert| alert.message.as_str()));
        OrderView {
            id: order.id.to_string(),
            account: order.account.to_string(),
            setup_id: order.evaluation.to_string(),
            symbol: order.symbol.to_string(),
            side: order.bracket.side.to_string(),
            status: life.status().to_string(),
            qty: order.qty.to_string(),
            entry: order.bracket.entry.to_string(),
            stop_loss: held.bracket.stop_loss.to_string(),
            take_profit: held.bracket.take_profit.to_string(),
            risk: order.risk.to_string(),
            created_at: live.origin.confirmed_at.to_string(),
            position: life.fill().map(|_| if live.is_open() { "open" } else { "closed" }.into()),
            held_qty: text(live.is_open().then_some(held.qty)),
            entry_price: text(life.fill().map(|fill| fill.price)),
            protection: live.protection().map(ProtectionView::of),
            confirmed_stop: text(confirmed_stop),
            last_price: text(last_price),
            exit_price: text(trade.map(|trade| trade.exit_price)),
            exit_reason: text(trade.map(|trade| trade.exit_reason)),
            pnl: text(trade.map(|trade| trade.pnl)),
            r: text(trade.map(|trade| trade.r)),
            alert: (!alerts.is_empty()).then(|| alerts.join(" ")),
        }
    }
}

/// A condor as the monitor last saw it. On the options desk, money is a JSON number.
#[derive(Serialize, JsonSchema)]
pub struct CondorView {
    pub id: String,
    pub account: String,
    pub ticker: String,
    /// `open`, `rolling`, `closing`, `broken` or `closed`.
    pub status: String,
    pub qty: u32,
    pub condor: String,
    pub cumulative_credit: f64,
    pub max_loss: f64,
    pub rolls: u32,
    pub pnl: Option<f64>,
    pub marked_at: Option<String>,
    pub needs_attention: Vec<String>,
}

impl CondorView {
    pub fn of(account: &Account, position: &Position, mark: Option<&CondorMark>) -> CondorView {
        CondorView {
            id: position.id.to_string(),
            account: account.id.to_string(),
            ticker: position.ticker.to_string(),
            status: position.status.to_string(),
            qty: position.held.qty,
            condor: position.held.condor.to_string(),
            cumulative_credit: position.cumulative_credit().to_f64(),
            max_loss: position.at_risk().to_f64(),
            rolls: position.rolls,
            pnl: last_pnl(position, mark).map(|pnl| pnl.to_f64()),
            marked_at: text(mark.filter(|_| position.has_legs).map(|mark| mark.at)),
            needs_attention: needs_attention(position, mark),
        }
    }
}
