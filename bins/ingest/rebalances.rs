//! Tells consumers that their group has to rebalance. One change can concern every connection, so that takes several turns.

use std::collections::{HashSet, VecDeque};
use std::rc::Rc;

use duemq_host::process::Budget;
use duemq_remoting::codes::request;

use crate::groups::Groups;
use crate::net::{ClientId, Clients};

#[derive(Default)]
pub struct Rebalances {
    /// The groups whose members have yet to be told, oldest first and as a set.
    groups: VecDeque<Rc<str>>,
    queued: HashSet<Rc<str>>,
    /// The notices that go out next, each with its group.
    notices: Vec<(ClientId, Rc<str>)>,
    /// Those that a congested connection could not take.
    owed: HashSet<(ClientId, Rc<str>)>,
}

impl Rebalances {
    pub fn add(&mut self, group: &str) {
        let group = Rc::<str>::from(group);
        if self.queued.insert(group.clone()) {
            self.groups.push_back(group);
        }
    }

    pub fn repeat_owed(&mut self) {
        if self.notices.is_empty() && self.groups.is_empty() {
            self.notices.extend(self.owed.drain());
        }
    }

    /// Says whether there is more to do at once.
    pub fn send(&mut self, groups: &Groups, clients: &mut Clients) -> bool {
        let mut budget = Budget::default();
        while !(self.notices.is_empty() && self.groups.is_empty()) {
            if budget.is_spent() {
                return true;
            }
            if let Some((client, group)) = self.notices.pop() {
                let is_member = groups.on_connection(&group, client).next().is_some();
                let fields = [("consumerGroup", (*group).into())];
                if is_member && !clients.tell(client, request::REBALANCE, None, &fields, &[]) {
                    self.owed.insert((client, group));
                }
            } else if let Some(group) = self.groups.pop_front() {
                self.queued.remove(&group);
                self.notices.extend(groups.connections(&group).map(|member| (member.client, group.clone())));
            }
        }
        false
    }
}
