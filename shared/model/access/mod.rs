//! Who may do what: RocketMQ's `plain_acl.yml`, the signatures of requests, and what each request needs.

mod addresses;
mod secret;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use addresses::Addresses;
pub use secret::Secret;

use crate::names::{HALF_TOPIC, SCHEDULE_TOPIC, TIMER_TOPIC, UNSETTLED_TOPIC, group_of};

/// Keys that start with this are signed with the secret in the runtime directory. The rest says who uses it.
pub const LOCAL_KEY: &str = "local:";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Perm(u8);

impl Perm {
    pub const DENY: Perm = Perm(0);
    pub const PUB: Perm = Perm(1);
    pub const SUB: Perm = Perm(2);
    /// Of a need, it means either.
    pub const BOTH: Perm = Perm(3);

    fn meets(self, needed: Perm) -> bool {
        self.0 & needed.0 != 0
    }
}

impl fmt::Display for Perm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["DENY", "PUB", "SUB", "PUB|SUB"][usize::from(self.0)])
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Perms {
    pub listed: BTreeMap<String, Perm>,
    pub default: Perm,
}

impl Perms {
    fn of(&self, name: &str) -> Perm {
        self.listed.get(name).copied().unwrap_or(self.default)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub key: String,
    pub secret: Secret,
    /// From these it needs no signature.
    pub addresses: Addresses,
    pub is_admin: bool,
    pub topics: Perms,
    pub groups: Perms,
}

impl Account {
    /// For those whom no rule binds.
    pub fn unrestricted(name: &str) -> Account {
        Account { key: name.into(), is_admin: true, ..Account::default() }
    }

    pub fn may_do_anything(&self) -> bool {
        self.is_admin && self.topics.listed.is_empty() && self.groups.listed.is_empty()
    }

    pub fn may_use_group(&self, group: &str) -> bool {
        self.may_do_anything() || self.groups.of(group).meets(Perm::SUB)
    }

    pub fn may_use_topic(&self, topic: &str, needed: Perm) -> bool {
        match group_of(topic) {
            _ if self.may_do_anything() => true,
            Some(group) => self.may_use_group(group),
            // These show the messages of every topic.
            None if [SCHEDULE_TOPIC, TIMER_TOPIC, HALF_TOPIC, UNSETTLED_TOPIC].contains(&topic) => {
                self.topics.listed.get(topic).is_some_and(|perm| perm.meets(needed))
            }
            None => self.topics.of(topic).meets(needed),
        }
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Rules {
    /// From these, anything goes.
    pub trusted: Addresses,
    /// By key.
    pub accounts: BTreeMap<String, Arc<Account>>,
}
