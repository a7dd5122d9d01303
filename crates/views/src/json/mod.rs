//! The JSON shapes that the doors share. Decimals are strings, except on the options desk, and times are RFC 3339.

mod accounts;
mod condors;
mod evidence;
mod journal;
mod mode;
mod orders;
mod people;
mod proposals;
mod setups;
mod signals;
mod status;

pub use self::{
    accounts::*, condors::*, evidence::*, journal::*, mode::*, orders::*, people::*, proposals::*, setups::*,
    signals::*, status::*,
};

fn text(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}
