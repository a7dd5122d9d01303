//! Bounds the memory that replies take. Parsed JSON can be sixty times the size of its text.

use serde_json::Value;

use crate::VenueError;

/// A generous estimate of what one value takes in its list or object, and of what a list or object takes when empty.
const VALUE_BYTES: usize = 128;
const CONTAINER_BYTES: usize = 512;
/// The largest real reply, a page of 10,000 option contracts, is estimated at about 40 MiB.
const MAX_PARSED_BYTES: usize = 64 << 20;
const MAX_LIST_BYTES: usize = 256 << 20;

/// Null if it is not JSON.
pub(super) fn parse(text: &[u8]) -> Result<Value, String> {
    // Those inside strings are counted too, which only errs on the safe side.
    let values = memchr::memchr_iter(b',', text).count();
    let containers = memchr::memchr2_iter(b'[', b'{', text).count();
    if text.len() + values * VALUE_BYTES + containers * CONTAINER_BYTES > MAX_PARSED_BYTES {
        return Err("the reply holds far more values than any of the venue's".into());
    }
    Ok(serde_json::from_slice(text).unwrap_or_default())
}

/// The rows, or the pages, of one list that comes in pages.
#[derive(Default)]
pub(crate) struct Rows {
    pub rows: Vec<Value>,
    bytes: usize,
}

impl Rows {
    pub fn extend(&mut self, page: Vec<Value>) -> Result<(), VenueError> {
        self.bytes += page.iter().map(bytes_in).sum::<usize>();
        if self.bytes > MAX_LIST_BYTES {
            return Err(VenueError::Unknown("a list's pages hold far more than any of the venue's".into()));
        }
        self.rows.extend(page);
        Ok(())
    }
}

/// The parser has already bounded the depth.
fn bytes_in(value: &Value) -> usize {
    let own = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => CONTAINER_BYTES + items.iter().map(bytes_in).sum::<usize>(),
        Value::Object(members) => {
            CONTAINER_BYTES + members.iter().map(|(name, member)| name.len() + bytes_in(member)).sum::<usize>()
        }
        _ => 0,
    };
    VALUE_BYTES + own
}
