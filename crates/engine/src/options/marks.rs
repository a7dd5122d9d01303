//! A position as the monitor last saw it. The monitor rests outside market hours, which is when assignments come, so
//! the position's own record outranks its mark.

use lastword_gate::options::Usd;
use lastword_options::Position;

use crate::readings::CondorMark;

pub fn last_pnl(position: &Position, mark: Option<&CondorMark>) -> Option<Usd> {
    if position.has_legs { mark.filter(|_| position.held.is_whole())?.pnl } else { position.result() }
}

pub fn needs_attention(position: &Position, mark: Option<&CondorMark>) -> Vec<String> {
    let marked = mark.filter(|_| position.has_legs).into_iter().flat_map(|mark| &mark.needs_attention);
    position.notes().into_iter().chain(marked.cloned()).collect()
}
