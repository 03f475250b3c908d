//! Tells consumers that their group has to rebalance.
//! One change can concern every connection, so that takes several turns.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use super::GroupRegistry;
use crate::context::{Budget, Context, JobState};
use crate::reply::Push;
use crate::session::SessionId;

#[derive(Default)]
pub struct Rebalances {
    /// The groups whose members have yet to be told, oldest first and as a set.
    groups: VecDeque<Rc<str>>,
    queued: BTreeSet<Rc<str>>,
    /// The notices that go out next, each with its group.
    notices: Vec<(SessionId, Rc<str>)>,
    /// The notices that a congested connection could not take.
    owed: BTreeSet<(SessionId, Rc<str>)>,
}

impl Rebalances {
    pub fn add(&mut self, group: &str) {
        let group = Rc::<str>::from(group);
        if self.queued.insert(group.clone()) {
            self.groups.push_back(group);
        }
    }

    fn is_idle(&self) -> bool {
        self.notices.is_empty() && self.groups.is_empty()
    }

    pub fn repeat_owed(&mut self) {
        if self.is_idle() {
            self.notices.extend(std::mem::take(&mut self.owed));
        }
    }

    pub fn send(&mut self, context: &mut Context, consumers: &GroupRegistry) -> JobState {
        let mut budget = Budget::default();
        while !self.is_idle() {
            if budget.is_spent(context) {
                return JobState::HasMore;
            }
            if let Some((session, group)) = self.notices.pop() {
                let is_member = consumers.on_connection(&group, session).next().is_some();
                if is_member && !context.push(session, Push::Rebalance { group: &group }) {
                    self.owed.insert((session, group));
                }
            } else if let Some(group) = self.groups.pop_front() {
                self.queued.remove(&group);
                self.notices
                    .extend(consumers.connections(&group).map(|member| (member.session, group.clone())));
            }
        }
        JobState::Idle
    }
}
