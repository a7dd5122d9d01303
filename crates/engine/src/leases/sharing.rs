//! How nodes share out markets and accounts, with nobody in charge.

use std::collections::BTreeMap;

use lastword_gate::ids::NodeId;
use lastword_store::LeaseRow;

/// A lease to ask for, if another node has at least two more than `me`. `leases` are of one kind, and all wanted here.
pub(super) fn lease_to_ask_for<'a>(me: &NodeId, leases: &[&'a LeaseRow]) -> Option<&'a LeaseRow> {
    let mut loads = BTreeMap::from([(me, 0_usize)]);
    for lease in leases {
        // One that has been asked for already counts as its heir's.
        let next_holder = lease.heir.as_ref().unwrap_or(&lease.holder);
        *loads.entry(next_holder).or_default() += 1;
    }
    let (&busiest, &load) = loads.iter().max_by_key(|(_, load)| **load)?;
    if load < loads[me] + 2 {
        return None;
    }
    leases.iter().copied().find(|lease| lease.holder == *busiest && lease.heir.is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn asking_in_turn_evens_out_the_load_and_then_stops() {
        let nodes = ["a", "b", "c"].map(NodeId::new);
        let lease = |number: usize| LeaseRow {
            name: number.to_string(),
            holder: nodes[0].clone(),
            expires_at: Default::default(),
            term: Default::default(),
            renewals: 0,
            heir: None,
        };
        let mut leases: Vec<_> = (0..7).map(lease).collect();
        let mut moves = 0;
        for me in nodes.iter().cycle().take(30) {
            if let Some(name) = lease_to_ask_for(me, &Vec::from_iter(&leases)).map(|lease| lease.name.clone()) {
                leases.iter_mut().find(|lease| lease.name == name).unwrap().holder = me.clone();
                moves += 1;
            }
        }
        let loads = nodes.clone().map(|node| leases.iter().filter(|lease| lease.holder == node).count());
        assert_eq!((loads, moves), ([3, 2, 2], 4));
    }
}
