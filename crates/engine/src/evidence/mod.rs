mod behaviour;
mod trial;

pub use self::{
    behaviour::Behaviour,
    trial::{Pair, Trial},
};
