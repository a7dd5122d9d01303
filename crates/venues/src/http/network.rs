//! What the adapters of one process share.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Internet, Pacer, Wire};

/// One process's way to the venues: the wire, the clock, and its count of what it has sent to each host. Clones share
/// all three. The default is the real one.
#[derive(Clone)]
pub struct Network {
    pub(super) wire: Arc<dyn Wire>,
    pub(super) hosts: Arc<Pacer>,
    clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
}

impl Network {
    /// `clock` gives the time of day. Waits and time-outs run on tokio's time.
    pub fn new(wire: Arc<dyn Wire>, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Network {
        Network { wire, hosts: Arc::default(), clock: Arc::new(clock) }
    }

    pub(crate) fn now(&self) -> Timestamp {
        (self.clock)()
    }
}

impl Default for Network {
    fn default() -> Network {
        Network::new(Arc::new(Internet::default()), Timestamp::now)
    }
}
