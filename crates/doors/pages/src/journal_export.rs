//! Every trade that passes the journal's filter, as CSV.

use axum::{http::header, response::IntoResponse};
use lastword_engine::records::{Account, DataKind};
use lastword_http::Problem;
use lastword_views::{input::JournalQuery, json::TradeView};

use crate::{
    journal::{address, chosen_account},
    page::{Asking, Shown, go_to},
};

/// Read at a time, so that an export holds up no order.
const BATCH: usize = 250;

const HEADER: &str = "account,money,data,id,symbol,side,exit_reason,opened_at,closed_at,qty,entry_price,exit_price,\
                      fees,funding,pnl,r,desk,stop_loss,take_profit,source,score,poi,note";

pub async fn export(Asking(page, query): Asking<JournalQuery>) -> Shown {
    let service = page.service();
    let account = chosen_account(&page, &query).await?.ok_or_else(|| Problem::not_found("account"))?;
    // The journal's own page shows the fault at its field.
    let Ok(filter) = query.parse(account.id.clone()) else { return go_to(&address(&query)) };
    let journal = service.current_answer(filter).await?;

    let mut file = csv::Writer::from_writer(Vec::new());
    file.write_record(HEADER.split(',')).map_err(Problem::internal)?;
    for batch in journal.trades.rchunks(BATCH) {
        for trade in service.closed_trades(&account.id, batch).await?.iter().rev() {
            file.write_record(cells(TradeView::of(trade), account, service.data_kind())).map_err(Problem::internal)?;
        }
    }
    let name = account.id.as_str().replace(['/', ':'], "-");
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"journal-{name}.csv\"")),
    ];
    Ok((headers, file.into_inner().map_err(Problem::internal)?).into_response())
}

/// In the order of [`HEADER`].
fn cells(trade: TradeView, account: &Account, data: DataKind) -> [String; 23] {
    [
        as_text(account.id.to_string()),
        account.settings.connection.money().into(),
        data.to_string(),
        as_text(trade.setup_id.unwrap_or(trade.id)),
        as_text(trade.legs.unwrap_or(trade.symbol)),
        trade.side.or(trade.structure).unwrap_or_default().replace("iron_", "").to_uppercase(),
        as_text(trade.exit_reason),
        trade.opened_at,
        trade.closed_at,
        trade.qty,
        trade.entry_price.unwrap_or_default(),
        trade.exit_price.unwrap_or_default(),
        trade.fees,
        trade.funding,
        trade.pnl.unwrap_or_default(),
        trade.r.unwrap_or_default(),
        trade.desk,
        trade.stop_loss.unwrap_or_default(),
        trade.take_profit.unwrap_or_default(),
        as_text(trade.source.or(trade.strategy).unwrap_or_default()),
        trade.score.map(|score| score.to_string()).unwrap_or_default(),
        as_text(trade.poi.unwrap_or_default()),
        as_text(trade.note.unwrap_or_default()),
    ]
}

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
