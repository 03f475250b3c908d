//! Who is asking, and whether they may. `duemq_remoting::needs::need_of` is the table.

mod audit;
mod denials;

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use crossbeam::channel::Receiver;
use duemq_host::acl::parse_acl;
use duemq_host::process::Runtime;
use duemq_model::access::{Account, LOCAL_KEY, Perm, Rules, Secret};
use duemq_model::names::{TRACE_TOPIC, group_of};
use duemq_model::properties::{self, CANCEL_KEY, REPLACE_KEY};
use duemq_model::units::TopicId;
use duemq_remoting::codes::{request, result};
use duemq_remoting::needs::Need;
use duemq_remoting::signature::{ACCESS_KEY, Signer};
use duemq_remoting::{Frame, Refusal};

pub use audit::Audit;
pub use denials::Denials;

use crate::broker::Broker;
use crate::net::Caller;
use crate::reloaded;

const LONGEST_NAME: usize = 64;

/// What a request may touch. Without access control, that is everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grant(Option<Arc<Account>>);

impl Grant {
    pub fn name(&self) -> &str {
        self.0.as_ref().map_or("anyone", |account| &account.key)
    }

    pub fn allows(&self, topic: &str, needed: Perm) -> bool {
        self.0.as_ref().is_none_or(|account| account.may_use_topic(topic, needed))
    }

    pub fn topic(&self, topic: &str, needed: Perm) -> Result<(), Refusal> {
        match group_of(topic) {
            Some(group) => self.group(group),
            None => {
                self.require(self.allows(topic, needed), || format!("has no {needed} on the topic {topic:?}"))
            }
        }
    }

    pub fn group(&self, group: &str) -> Result<(), Refusal> {
        let is_allowed = self.0.as_ref().is_none_or(|account| account.may_use_group(group));
        self.require(is_allowed, || format!("has no SUB on the group {group:?}"))
    }

    pub fn admin(&self) -> Result<(), Refusal> {
        self.require(self.0.as_ref().is_none_or(|account| account.is_admin), || "is not an admin".into())
    }

    pub fn every_topic(&self) -> Result<(), Refusal> {
        self.require(self.0.as_ref().is_none_or(|account| account.may_do_anything()), || {
            "has to name a topic, or be an admin without topicPerms and groupPerms".into()
        })
    }

    /// Replies find a producer by the id that it gave itself, so that belongs to the first account to use it.
    pub fn producer_id(&self, owner: Option<&str>) -> Result<(), Refusal> {
        self.require(owner.is_none_or(|owner| owner == self.name()), || {
            "gives the client id of another account's producer".into()
        })
    }

    fn require(&self, is_met: bool, lack: impl FnOnce() -> String) -> Result<(), Refusal> {
        if is_met { Ok(()) } else { Err(denial(format!("the account {:?} {}", self.name(), lack()))) }
    }
}

const DENIED: &str = "denied by the ACL: ";

fn denial(cause: String) -> Refusal {
    Refusal::new(result::NO_PERMISSION, format!("{DENIED}{cause}"))
}

pub fn is_denial(refusal: &Refusal) -> bool {
    refusal.cause.starts_with(DENIED)
}

pub struct Acl {
    rules: Rules,
    changes: Receiver<Rules>,
    local_secret: Secret,
    trusted: Arc<Account>,
}

impl Acl {
    pub fn open(file: PathBuf, runtime: &Runtime, has_crashed: bool) -> anyhow::Result<Acl> {
        let name = file.display().to_string();
        let parse = move |files: &[Vec<u8>]| parse_acl(&files[0]).with_context(|| name.clone());
        let (rules, changes) = reloaded::watch(("ACL", vec![file]), runtime, has_crashed, parse)?;
        let trusted = Account::unrestricted("a trusted address").into();
        Ok(Acl { rules, changes, local_secret: runtime.create_local_secret()?, trusted })
    }

    fn identify(&self, from: IpAddr, frame: &Frame) -> Result<Arc<Account>, Refusal> {
        let key = frame.get(ACCESS_KEY).unwrap_or_default();
        let shown = &key[..key.floor_char_boundary(LONGEST_NAME)];
        match self.rules.accounts.get(key) {
            None if key.starts_with(LOCAL_KEY) && self.local_secret.has_signed(frame) => Ok(Account::unrestricted(shown).into()),
            _ if self.rules.trusted.contains(from) => Ok(self.trusted.clone()),
            Some(account) if account.addresses.contains(from) || account.secret.has_signed(frame) => Ok(account.clone()),
            Some(_) => Err(denial(format!("the signature does not fit the secret key of {shown:?}"))),
            None if key.is_empty() => Err(denial(
                "the request is not signed; give the client an access key and a secret key, or duemq DUEMQ_ACCESS_KEY and DUEMQ_SECRET_KEY".into(),
            )),
            // It may be a secret in the wrong place.
            None => Err(denial("no account has that access key".into())),
        }
    }
}

impl Broker {
    /// Leaves the grant with the connection, for the request's handler.
    pub fn authorise(&mut self, caller: Caller, frame: &Frame, need: Need) -> Result<(), Refusal> {
        let Some(connection) = self.clients.get(caller.client).filter(|_| need != Need::Nothing) else {
            return Ok(());
        };
        let Some(acl) = &self.acl else {
            connection.is_known = true;
            return Ok(());
        };
        (connection.grant, connection.is_known) =
            (Grant(Some(acl.identify(connection.peer.ip(), frame)?)), true);
        let grant = &connection.grant;
        match need {
            Need::Nothing | Need::Account | Need::Contents => Ok(()),
            Need::Send => {
                let is_long = matches!(frame.code, request::SEND | request::SEND_REPLY);
                let topic = frame.text(if is_long { "topic" } else { "b" })?;
                let properties = frame.get(if is_long { "properties" } else { "i" }).unwrap_or_default();
                let only_adds = || {
                    !matches!(frame.code, request::SEND_REPLY | request::SEND_REPLY_SHORT)
                        && properties::pairs(properties)
                            .all(|(name, _)| name != CANCEL_KEY && name != REPLACE_KEY)
                };
                if topic == TRACE_TOPIC && only_adds() { Ok(()) } else { grant.topic(topic, Perm::PUB) }
            }
            Need::Topic(needed) => grant.topic(frame.text("topic")?, needed),
            Need::Group(field) => grant.group(frame.text(field)?),
            Need::GroupIfAny => frame.get("consumerGroup").map_or(Ok(()), |group| grant.group(group)),
            Need::Reader => {
                grant.group(frame.text("consumerGroup")?).and(grant.topic(frame.text("topic")?, Perm::SUB))
            }
            Need::Admin | Need::Change(_) => grant.admin(),
        }
    }

    /// Of the request that is being handled. Work that goes on later keeps a copy.
    pub fn grant(&self, caller: Caller) -> Grant {
        self.clients.grant(caller.client).expect("a request has a connection").clone()
    }

    /// For a topic that an id or a position has led to. The answer does not name it.
    pub fn check_reach(&self, grant: &Grant, topic: TopicId, needed: Perm) -> Result<(), Refusal> {
        let is_allowed = match self.ledger.state().topics.get(topic) {
            Some(topic) => grant.allows(&topic.name, needed),
            None => grant.every_topic().is_ok(),
        };
        grant.require(is_allowed, || format!("has no {needed} on the topic of that message"))
    }

    pub fn reload_acl(&mut self) {
        let Some(acl) = &mut self.acl else { return };
        let Some(rules) = acl.changes.try_iter().last() else { return };
        let old = std::mem::replace(&mut acl.rules, rules);
        let changed = self.clients.regrant(|Grant(account)| {
            let account = account.as_ref().filter(|account| !account.key.starts_with(LOCAL_KEY))?;
            let holds = match Arc::ptr_eq(account, &acl.trusted) {
                true => old.trusted == acl.rules.trusted,
                false => acl.rules.accounts.get(&account.key) == Some(account),
            };
            // Its next request shows what it may do now.
            (!holds).then(|| Grant(Some(Account::default().into())))
        });
        self.denials = Denials::default();
        self.return_pulls_of(&changed);
    }
}
