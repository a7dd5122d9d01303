//! The JSON shapes that the API and the commands share. Decimals are strings, and times are RFC 3339.

mod accounts;
mod evidence;
mod people;
mod proposals;
mod setups;
mod status;

pub use self::{accounts::*, evidence::*, people::*, proposals::*, setups::*, status::*};

fn text(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}
