//! A chain's spot, checked against put-call parity, or taken from it if the file has none.

use lastword_options::Chain;

/// `chain` has a spot of zero if none was given.
pub(super) fn with_checked_spot(chain: Chain) -> Result<Chain, String> {
    let chain = chain
        .or_implied_spot()
        .ok_or("it has no spot price above zero, and no put and call whose parity would give one; pass --spot, or --column spot=NAME")?;
    match chain.spot_contradicted_by() {
        Some(implied) => Err(format!(
            "a spot of {} is more than 3% from the {implied} that put-call parity gives; pass --spot {implied}",
            chain.spot
        )),
        None => Ok(chain),
    }
}
