//! Token counts for a turn that the provider did not count for us. A budget is better spent early than overrun.

use std::time::Duration;

use lastword_gate::run::Usage;

/// Prose takes about four bytes to a token, and JSON full of prices about three.
const BYTES_PER_TOKEN: usize = 3;
const MOST_BYTES_PER_TOKEN: usize = 4;
/// A hosted model's pace while it thinks and writes.
const TOKENS_PER_SECOND: u64 = 100;

/// A request that was sent, and got no reply that could be read. The model is taken to have worked all that time.
pub(super) fn unanswered(request_bytes: usize, waited: Duration) -> Usage {
    let output_tokens = waited.as_secs().saturating_add(1).saturating_mul(TOKENS_PER_SECOND);
    Usage { input_tokens: tokens_in(request_bytes), output_tokens, is_estimate: true, ..Usage::default() }
}

/// A reply that came without counts.
pub(super) fn uncounted(request_bytes: usize, reply_bytes: usize) -> Usage {
    let output_tokens = tokens_in(reply_bytes);
    Usage { input_tokens: tokens_in(request_bytes), output_tokens, is_estimate: true, ..Usage::default() }
}

pub(super) fn fewest_tokens(bytes: usize) -> u64 {
    (bytes / MOST_BYTES_PER_TOKEN) as u64
}

fn tokens_in(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}
