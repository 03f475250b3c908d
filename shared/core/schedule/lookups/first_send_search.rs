//! Finds the message that a send with a send-once key would repeat.
//!
//! Delivery reads the log. The recent keys are consulted again in the same step as the send, so that of two
//! sends that race, the second finds the first.

use duemq_model::keys::{self, KeyHash};
use duemq_model::lane::Ticket;
use duemq_model::link::Job;
use duemq_model::send_once::{FirstSend, WaitEnd};
use duemq_model::units::{Position, Time, TopicId};

use crate::context::Context;
use crate::journal::Journal;

/// Only the newest message with a key counts. A few more are read, in case that another key has its hash.
const RECENT_MESSAGES_READ: usize = 4;

pub struct FirstSendSearch {
    topic: TopicId,
    key: String,
    hash: KeyHash,
    job: Option<Job>,
    /// The log has to be committed up to here before delivery can run the job.
    pub needs_committed: Position,
    /// What the last job was given. `None` before the first.
    covered: Option<Coverage>,
    /// A ticket that was closed before the job began. If the log has no record of that, it has expired.
    closed_before: Option<Ticket>,
    found: Option<FirstSend>,
}

/// What a search has seen of the log.
#[derive(Clone, Copy, PartialEq)]
struct Coverage {
    recent_start: Position,
    newest_recent: Option<Position>,
}

impl FirstSendSearch {
    pub fn new(topic: TopicId, key: &str, context: &Context) -> FirstSendSearch {
        let mut search = FirstSendSearch {
            topic,
            key: key.into(),
            hash: keys::of_send_once(context.journal.secret(), topic, key),
            job: None,
            needs_committed: Position::default(),
            covered: None,
            closed_before: None,
            found: None,
        };
        search.catch_up(context);
        search
    }

    /// Gives a ready search more to do if a message with the key may have come since it looked.
    pub fn catch_up(&mut self, context: &Context) {
        let journal = &*context.journal;
        if self.found.is_none()
            && journal.may_have_send_once_key(self.hash)
            && self.covered != Some(self.coverage(journal))
        {
            self.plan_job(context);
        }
    }

    fn coverage(&self, journal: &Journal) -> Coverage {
        let recent = journal.recent_keys();
        Coverage { recent_start: recent.start(), newest_recent: recent.find_send_once(self.hash).next() }
    }

    fn plan_job(&mut self, context: &Context) {
        let journal = &*context.journal;
        let coverage = self.coverage(journal);
        self.covered = Some(coverage);
        if coverage.newest_recent.is_some_and(|position| position >= journal.committed()) {
            self.needs_committed = journal.await_commit();
        }
        self.job = Some(Job::FindFirstSend {
            topic: self.topic,
            key: self.key.clone(),
            recent: journal.recent_keys().find_send_once(self.hash).take(RECENT_MESSAGES_READ).collect(),
            sorted: coverage.recent_start,
            window_start: Time(context.time.0 - context.live.dedup_window.as_micros() as i64),
        });
    }

    pub fn job(&self) -> Option<Job> {
        self.job.clone()
    }

    pub fn is_ready(&self) -> bool {
        self.job.is_none()
    }

    pub fn take_outcome(&mut self, outcome: Option<(FirstSend, WaitEnd)>, context: &Context) {
        self.job = None;
        let Some((first, end)) = outcome else { return };
        match end {
            WaitEnd::Recent => self.found = Some(first),
            WaitEnd::NotFound(ticket) if context.state().is_open(ticket) => self.found = Some(first),
            // The record that closed or moved it may be one that delivery could not see yet.
            WaitEnd::NotFound(ticket) if self.closed_before != Some(ticket) => {
                self.closed_before = Some(ticket);
                self.plan_job(context);
                self.needs_committed = context.journal.await_commit();
            }
            WaitEnd::NotFound(_) | WaitEnd::Old => {}
        }
    }

    pub fn finish(self) -> Option<FirstSend> {
        self.found
    }
}
