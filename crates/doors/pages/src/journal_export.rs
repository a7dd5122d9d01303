//! One account's closed trades, as CSV.

use axum::{http::header, response::IntoResponse};
use jiff::Timestamp;
use lastword_engine::records::{Account, DataKind};
use lastword_gate::order::Trade;
use lastword_http::Problem;
use lastword_options::Position;
use rust_decimal::Decimal;

use crate::{
    journal::Chosen,
    page::{Asking, Shown},
};

const MOST_EXPORTED: u32 = 100_000;

const HEADER: &str =
    "account,money,data,id,symbol,side,exit_reason,opened_at,closed_at,qty,entry_price,exit_price,fees,funding,pnl,r";

/// One closed trade of either desk, in the order of [`HEADER`] from `id` on.
struct Row {
    id: String,
    symbol: String,
    side: String,
    exit_reason: String,
    opened_at: Timestamp,
    closed_at: Option<Timestamp>,
    qty: Decimal,
    entry_price: Option<Decimal>,
    exit_price: Option<Decimal>,
    fees: Decimal,
    funding: Option<Decimal>,
    pnl: Option<Decimal>,
    r: Option<Decimal>,
}

pub async fn export(Asking(page, chosen): Asking<Chosen>) -> Shown {
    let account = chosen.account(&page).await?.ok_or_else(|| Problem::not_found("account"))?;
    let closed = page.service().closed_trades(account, MOST_EXPORTED).await?;
    let perpetuals = closed.perpetuals.iter().rev().map(Row::of_trade);
    let condors = closed.condors.iter().rev().map(|condor| Row::of_condor(&condor.position));

    let mut file = csv::Writer::from_writer(Vec::new());
    file.write_record(HEADER.split(',')).map_err(Problem::internal)?;
    for row in perpetuals.chain(condors) {
        file.write_record(row.into_cells(account, page.service().data_kind())).map_err(Problem::internal)?;
    }
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"journal.csv\""),
    ];
    Ok((headers, file.into_inner().map_err(Problem::internal)?).into_response())
}

impl Row {
    fn of_trade(trade: &Trade) -> Row {
        Row {
            id: trade.evaluation_id.to_string(),
            symbol: trade.symbol.to_string(),
            side: trade.side.to_string(),
            exit_reason: trade.exit_reason.to_string(),
            opened_at: trade.opened_at,
            closed_at: Some(trade.closed_at),
            qty: trade.qty.get(),
            entry_price: Some(trade.entry_price.get()),
            exit_price: Some(trade.exit_price.get()),
            fees: trade.fees.get(),
            funding: Some(trade.funding.get()),
            pnl: Some(trade.pnl.get()),
            r: Some(trade.r),
        }
    }

    fn of_condor(position: &Position) -> Row {
        Row {
            id: position.id.to_string(),
            symbol: position.held.condor.to_string(),
            side: "CONDOR".into(),
            exit_reason: position.note.clone().unwrap_or_default(),
            opened_at: position.opened_at,
            closed_at: position.closed_at,
            qty: position.held.qty.into(),
            entry_price: None,
            exit_price: None,
            fees: position.fees.to_decimal(),
            funding: None,
            pnl: position.result().map(|pnl| pnl.to_decimal()),
            r: None,
        }
    }

    fn into_cells(self, account: &Account, data: DataKind) -> [String; 16] {
        [
            as_text(account.id.to_string()),
            account.settings.connection.money().into(),
            data.to_string(),
            as_text(self.id),
            as_text(self.symbol),
            self.side,
            as_text(self.exit_reason),
            self.opened_at.to_string(),
            or_blank(self.closed_at),
            self.qty.to_string(),
            or_blank(self.entry_price),
            or_blank(self.exit_price),
            self.fees.to_string(),
            or_blank(self.funding),
            or_blank(self.pnl),
            or_blank(self.r),
        ]
    }
}

fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// A spreadsheet would run a cell that starts like a formula.
/// Keeps a cell as text. A spreadsheet would run one that starts like a formula.
fn as_text(cell: String) -> String {
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cell_is_never_a_formula() {
        assert_eq!(
            ["=1+1", "\t@SUM(A1)", "-2", "SPY"].map(|cell| super::as_text(cell.into())),
            ["'=1+1", "'\t@SUM(A1)", "'-2", "SPY"]
        );
    }
}
