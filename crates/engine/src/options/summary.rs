//! What the approver of a proposal reads. It holds none of the proposer's words.

use lastword_gate::{
    ids::PositionId,
    options::{ApprovedSpread, Held, Terms},
};
use lastword_options::{Chain, Events, OpenedWith, Position};
use lastword_store::{LockedAccount, StoreError};

use super::{OptionsDesk, propose::Draft};

impl OptionsDesk {
    pub(super) async fn summary(
        &self,
        locked: &mut LockedAccount,
        draft: &Draft,
        approved: &ApprovedSpread,
        chain: &Chain,
    ) -> Result<String, StoreError> {
        let terms = &draft.terms;
        let settings = &locked.account.settings;
        let mut sentences = vec![format!("Account {} ({}): {terms}", self.account, settings.connection.money())];
        let bidless = terms.wings_left_by(approved.legs());
        sentences.extend(bidless.map(|wing| format!("{wing} has no bid, and is left to expire.")));
        match terms {
            Terms::Exit { held, .. } if held.is_whole() => {}
            Terms::Exit { held, .. } => sentences.extend(part_of_an_exit(held, approved)),
            Terms::Entry { .. } | Terms::Roll(_) | Terms::Reopen { .. } => {
                let mut result = Position::new(PositionId::new(""), draft.ticker.clone(), terms.result(), self.now());
                result.opened_with.clone_from(&draft.opened_with);
                if let Some(id) = &draft.position
                    && let Some(rolled) = locked.tx.position(&self.account, id).await?
                {
                    result.opening_credit = rolled.opening_credit;
                    result.opened_with = rolled.opened_with;
                }
                sentences.extend(draft.events.as_ref().and_then(Events::sentence));
                sentences.extend(draft.opened_with.as_ref().and_then(own_rules));
                sentences.extend(settings.exit_rules.for_position(&result).warnings(&result, chain, self.now()));
            }
        }
        Ok(sentences.join(" "))
    }
}

/// A yes to an entry is also a yes to its strategy's exits. The strategy's name is the proposer's, so it is left out.
fn own_rules(strategy: &OpenedWith) -> Option<String> {
    let rules = strategy.rules.alone().in_words();
    (!rules.is_empty()).then(|| format!("Its strategy closes it, without asking again, {}.", rules.join(", or ")))
}

/// Which legs of a broken condor one order closes, and which it leaves.
fn part_of_an_exit(held: &Held, approved: &ApprovedSpread) -> Vec<String> {
    let mut closed = Vec::new();
    let mut left = Vec::new();
    for leg in held.legs() {
        let is_ordered = approved.legs().iter().any(|ordered| ordered.symbol == leg.symbol);
        let count = if is_ordered { approved.qty() } else { 0 };
        let named = |count| format!("{count} {} {}", if leg.action.is_buy() { "long" } else { "short" }, leg.symbol);
        if is_ordered {
            closed.push(named(count));
        }
        let remaining = held.holds(&leg.symbol).saturating_sub(count);
        if remaining > 0 {
            left.push(named(remaining));
        }
    }
    let mut sentences = vec![format!("This order closes {}.", closed.join(", "))];
    if !left.is_empty() {
        sentences.push(format!("It leaves {}.", left.join(", ")));
    }
    sentences.extend(held.hedging.keys().map(|wing| format!("{wing} hedges shares, and is kept while they remain.")));
    sentences
}
