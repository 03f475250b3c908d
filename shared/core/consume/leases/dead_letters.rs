//! Makes a dead letter of each message whose last attempt has ended, whether or not a consumer is waiting.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use duemq_model::entry::IndexId;
use duemq_model::link::Job;
use duemq_model::names::DEAD_LETTER_PREFIX;
use duemq_model::record::Record;
use duemq_model::state::Ending;
use duemq_model::units::{Monotonic, Queue};

use super::alarms::Alarms;
use super::clock;
use super::reads::{self, LeaseRead, OpenReads, Picked, ReadKind};
use crate::consume::retries;
use crate::context::{Context, Handled};
use crate::produce::Timing;
use crate::reads::Reads;

const MESSAGES_PER_READ: usize = 32;
/// What could not be read or copied is tried again after this long.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// So many of the latest dead letters are remembered, to refuse a late acknowledgement.
const REMEMBERED: usize = 16_384;

/// A message of a group: its queue, its offset there, and the group's name.
type GroupMessage = (Queue, u64, Rc<str>);

#[derive(Default)]
pub struct DeadLetters {
    /// For each queue and group, when the first of its last attempts ends.
    alarms: Alarms<(Queue, Rc<str>)>,
    /// The state does not tell a dead letter from an acknowledged message.
    latest: BTreeSet<GroupMessage>,
    /// `latest`, with the oldest first.
    latest_by_age: VecDeque<GroupMessage>,
}

impl DeadLetters {
    pub fn has_lately_made(&self, group: &str, queue: Queue, offset: u64) -> bool {
        self.latest.contains(&(queue, offset, group.into()))
    }

    fn remember(&mut self, message: GroupMessage) {
        if self.latest.insert(message.clone()) {
            self.latest_by_age.push_back(message);
        }
        if self.latest_by_age.len() > REMEMBERED
            && let Some(oldest) = self.latest_by_age.pop_front()
        {
            self.latest.remove(&oldest);
        }
    }

    pub fn deadline(&self) -> Option<Monotonic> {
        self.alarms.deadline()
    }

    /// Follows every change that may make a last attempt end sooner.
    pub fn watch(&mut self, context: &Context, group: &Rc<str>, queue: Queue) {
        let deadline =
            context.state().leases.get(group, queue).and_then(|open| open.next_deadline(Ending::DeadLetter));
        self.alarms
            .set((queue, group.clone()), deadline.map(|deadline| clock::monotonic_at(context, deadline)));
    }

    fn retry_later(&mut self, context: &Context, group: Rc<str>, queue: Queue) {
        self.alarms.set((queue, group), Some(context.monotonic + RETRY_INTERVAL));
    }

    /// Takes one alarm that has rung, and says whether there was one.
    pub fn read_next(
        &mut self,
        context: &mut Context,
        open_reads: &mut OpenReads,
        reads: &mut Reads,
    ) -> bool {
        let Some((queue, group)) = self.alarms.pop_rung(context.monotonic) else { return false };
        // The end of that read sets the alarm again.
        if open_reads.has(&group, queue, ReadKind::DeadLetters) {
            return true;
        }
        let offsets = reads::ended_offsets(context, &group, queue, Ending::DeadLetter, MESSAGES_PER_READ);
        let next =
            context.state().leases.get(&group, queue).and_then(|open| open.next_deadline(Ending::DeadLetter));
        if !offsets.is_empty() {
            let job = Job::Pick { index: IndexId::Queue(queue), offsets };
            let read = LeaseRead { job, kind: ReadKind::DeadLetters, group, queue, line: None, next: 0 };
            open_reads.start(context, reads, read);
        } else if next.is_some_and(|deadline| deadline <= clock::now(context)) {
            self.retry_later(context, group, queue);
        } else {
            self.watch(context, &group, queue);
        }
        true
    }

    /// `picked` is `None` if the read has failed.
    pub fn finish_read(&mut self, context: &mut Context, read: &LeaseRead, picked: Option<Picked>) {
        match picked.map(|picked| self.copy_all(context, read, &picked)) {
            Some(Ok(())) => return self.watch(context, &read.group, read.queue),
            Some(Err(error)) => context.warn(
                "dead letters that have to wait",
                format_args!("a dead letter of the group {} has to wait: {error}", read.group),
            ),
            None => {}
        }
        self.retry_later(context, read.group.clone(), read.queue);
    }

    /// A copy and the end of its lease share a batch, so a crash neither loses nor repeats a dead letter.
    fn copy_all(&mut self, context: &mut Context, read: &LeaseRead, picked: &Picked) -> Handled {
        let group = &*read.group;
        let topic = format!("{DEAD_LETTER_PREFIX}{group}");
        let now = clock::now(context);
        for (offset, message) in &picked.messages {
            let lease = context.state().leases.get(group, read.queue).and_then(|leases| leases.get(*offset));
            let Some(lease) = lease.filter(|lease| lease.on_expiry.is_final() && lease.deadline <= now)
            else {
                continue;
            };
            let attempts = lease.attempt.try_into().unwrap_or(i32::MAX);
            retries::copy(context, message.message, message.position, &topic, Timing::Now, attempts)?;
            context.journal.append(&Record::SettleLeases {
                group,
                queue: read.queue,
                offsets: vec![*offset],
            });
            context.journal.await_commit();
            self.remember((read.queue, *offset, read.group.clone()));
        }
        Ok(())
    }
}
