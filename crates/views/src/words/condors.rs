//! The options desk in words.

use lastword_engine::records::Trailed;
use lastword_gate::options::{Condor, Right, Spread};
use lastword_options::{ClosedBy, Position, search::NoMatch};

use super::{or_dash, outcomes::net_price, words};

/// One entry of a condor's audit trail.
pub fn told(what: &Trailed) -> String {
    let noted = |note: &Option<String>| note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
    match what {
        Trailed::OptimizerRun { ticker, strategies } => format!("{ticker}: {strategies} strategies ranked"),
        Trailed::StrategySaved { name, rank: Some(rank) } => format!("rank {rank} saved as \"{name}\""),
        Trailed::StrategySaved { name, rank: None } => format!("saved as \"{name}\""),
        Trailed::StrategyChanged { name } => format!("\"{name}\" was changed"),
        Trailed::StrategyDeleted => "deleted".into(),
        Trailed::Scan { ticker, candidates } => format!("{ticker}: {candidates} candidates"),
        Trailed::RollScan { candidates } => format!("{candidates} roll candidates"),
        Trailed::Proposed { summary, reason } => format!("{summary}{}", noted(reason)),
        Trailed::Confirmed { approver } => {
            format!("confirmed by the {}, with price and risk checked again", words(approver))
        }
        Trailed::ProposalEnded { status } => status.to_string(),
        Trailed::OrderStored { qty, limit } => {
            format!("stored before sending: {qty} at {} or better", net_price(*limit))
        }
        Trailed::OrderEnded { status, fills, note, .. } => {
            let fills: String = fills
                .iter()
                .map(|fill| format!(": {} at {}, fees {}", fill.qty, net_price(fill.net_credit), fill.fees))
                .collect();
            format!("{status}{fills}{}", noted(note))
        }
        Trailed::OrderWithdrawn { by } => format!("the order was withdrawn by the {}", words(by)),
        Trailed::ExitWithdrawn { by } => format!("the exit was withdrawn by the {}", words(by)),
        Trailed::PositionOpened { condor, qty, credit } => format!("opened {qty} {condor}, for {credit}"),
        Trailed::PositionAdopted { condor, qty, credit } => format!("adopted {qty} {condor}, opened for {credit}"),
        Trailed::Reduced { condor, qty, cumulative_credit } => {
            format!("now {qty} {condor}, for {cumulative_credit} in all")
        }
        Trailed::Alerted { message } => format!("ALERT: {message}"),
        Trailed::RollHalfDone => "the old legs are closed, and the new ones come next".into(),
        Trailed::Rolled { condor, cumulative_credit } => format!("rolled to {condor}, for {cumulative_credit} in all"),
        Trailed::Reconciled { status, note } => format!("{status}{}", noted(note)),
        Trailed::PositionClosed { pnl, note, closed_by } => {
            let by = closed_by.map(|by| format!(" by {}", closer(by))).unwrap_or_default();
            format!("closed{by}, P&L {}{}", or_dash(*pnl), noted(note))
        }
    }
}

/// What closed a position, to follow "closed by".
pub fn closer(by: ClosedBy) -> String {
    match by {
        ClosedBy::Agent => "an agent".into(),
        ClosedBy::Owner => "the owner".into(),
        ClosedBy::Flatten => "a flatten".into(),
        ClosedBy::Expiry => "expiry".into(),
        ClosedBy::FailedRoll => "a roll that did not reopen".into(),
        ClosedBy::Broker => "the broker".into(),
        ClosedBy::Rule(rule) => format!("the rule {rule}"),
    }
}

/// One side's strikes, the lower first. `None` if the condor lacks that side.
pub fn strikes(condor: &Condor, right: Right) -> Option<String> {
    condor.side(right).map(|Spread { short, long, .. }| format!("{}/{}", short.min(long), short.max(long)))
}

/// A position in one line.
pub fn condor_position(Position { held, status, note, .. }: &Position) -> String {
    format!("{} {}, {status}. {}", held.qty, held.condor, note.as_deref().unwrap_or_default())
}

/// Why a search found nothing. `spelled` gives a filter's name as the caller would write it.
pub fn no_match(NoMatch { filter, reason }: &NoMatch, spelled: impl Fn(&str) -> String) -> String {
    let filter = filter.map(|filter| format!("{} ", spelled(&filter.to_string()))).unwrap_or_default();
    format!("Nothing matches: {filter}{reason}.")
}
