//! The processes of a broker.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::lane::Lane;

/// What a process does for its broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Role {
    /// Serves clients, and alone writes the log.
    Ingest,
    /// Writes the indexes.
    Dispatcher,
    /// Finds messages for pulls and lookups.
    Delivery,
    /// Tells ingest which of one lane's messages are due.
    Scheduler(Lane),
    /// Serves the web console. The broker works without it.
    Console,
    /// Sends the log to followers. Only a broker that may have followers runs it.
    Shipper,
    /// Serves gRPC, as one more client of ingest. The broker works without it.
    Gateway,
}

impl Role {
    /// The program that has this role.
    pub fn binary(self) -> &'static str {
        match self {
            Role::Ingest => "duemq-ingest",
            Role::Dispatcher => "duemq-dispatcher",
            Role::Delivery => "duemq-delivery",
            Role::Scheduler(_) => "duemq-scheduler",
            Role::Console => "duemq",
            Role::Shipper => "duemq-shipper",
            Role::Gateway => "duemq-gateway",
        }
    }

    /// The processes that a broker with these lanes cannot do without.
    pub fn all(lanes: impl IntoIterator<Item = Lane>) -> impl Iterator<Item = Role> {
        [Role::Ingest, Role::Dispatcher, Role::Delivery]
            .into_iter()
            .chain(lanes.into_iter().map(Role::Scheduler))
    }
}

/// The name of the role's systemd unit, after `duemq-`.
impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Role::Scheduler(lane) => write!(f, "scheduler@{lane}"),
            Role::Console => f.write_str("console"),
            _ => f.write_str(&self.binary()["duemq-".len()..]),
        }
    }
}
