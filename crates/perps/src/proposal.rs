//! What the perpetuals desk asks an account's owner to approve.

use lastword_gate::{
    costs::Costs,
    manage::{Adjustment, Advice},
    order::EntryOrder,
};
use serde::{Deserialize, Serialize};

use crate::EntryOrigin;

/// A change to an open position. It has no time limit, and ends when newer advice comes or the position closes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AdviceProposal {
    pub held: EntryOrder,
    pub advice: Advice,
    pub adjustment: Adjustment,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PerpetualProposal {
    pub order: EntryOrder,
    pub origin: EntryOrigin,
    pub costs: Costs,
}
