//! The processes of a broker.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::lane::Lane;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Role {
    Ingest,
    Dispatcher,
    Delivery,
    Scheduler(Lane),
    /// It only watches, and the broker works without it.
    Console,
    /// Only a broker that may have followers runs it.
    Shipper,
}

impl Role {
    pub fn binary(self) -> &'static str {
        match self {
            Role::Ingest => "duemq-ingest",
            Role::Dispatcher => "duemq-dispatcher",
            Role::Delivery => "duemq-delivery",
            Role::Scheduler(_) => "duemq-scheduler",
            Role::Console => "duemq",
            Role::Shipper => "duemq-shipper",
        }
    }

    /// The processes of a broker that has these lanes.
    pub fn all(lanes: impl IntoIterator<Item = Lane>) -> impl Iterator<Item = Role> {
        [Role::Ingest, Role::Dispatcher, Role::Delivery]
            .into_iter()
            .chain(lanes.into_iter().map(Role::Scheduler))
    }
}

/// As in the role's systemd unit, after `duemq-`.
impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Role::Scheduler(lane) => write!(f, "scheduler@{lane}"),
            Role::Console => f.write_str("console"),
            _ => f.write_str(&self.binary()["duemq-".len()..]),
        }
    }
}
