//! Asking producers about the transactions that they have left open.
//!
//! Each tick starts a pass over all of them, which takes as many turns as it needs.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use duemq_model::access::Perm;
use duemq_model::deliverable::Deliverable;
use duemq_model::entry::Parked;
use duemq_model::limits;
use duemq_model::link::Job;
use duemq_model::names::UNSETTLED_TOPIC;
use duemq_model::offset_id::OffsetId;
use duemq_model::record::{CloseReason, Record};
use duemq_model::state::OpenTransaction;
use duemq_model::units::{Position, Time, TopicId};

use crate::consume::Groups;
use crate::context::{Budget, Context, Handled, JobState};
use crate::metadata::topics;
use crate::reads::{ReadPurpose, Reads};
use crate::reply::Push;
use crate::schedule::release_record;
use crate::session::{Caller, SessionId};

const MAX_CHECKS_PER_PASS: usize = 512;
const TRANSACTIONS_PER_STEP: usize = 64;

/// A restart forgets what is here, which only means more checks.
#[derive(Default)]
pub struct TransactionChecker {
    /// By the offset of the transaction's ticket.
    progress: BTreeMap<u64, CheckProgress>,
    /// By producer group. With these, a new producer can be asked before its first heartbeat.
    last_senders: BTreeMap<String, SocketAddr>,
    pass: Option<Pass>,
}

#[derive(Clone, Copy)]
struct CheckProgress {
    checks_sent: u32,
    next_due: Time,
}

#[derive(Default)]
struct Pass {
    /// The ticket offset at which the pass goes on.
    next: u64,
    checks: usize,
    /// What the pass has looked up so far: by topic and group, the producer to ask.
    producers: BTreeMap<TopicId, BTreeMap<String, Option<SessionId>>>,
    sessions_by_peer: Option<BTreeMap<SocketAddr, SessionId>>,
}

/// A check that waits for delivery to bring its message into memory.
pub struct PendingCheck {
    parked: Parked,
    producer: SessionId,
}

/// A transaction whose time for a check has come.
struct DueCheck {
    parked: Parked,
    checks_sent: u32,
    /// `None` if the broker gives up on the transaction.
    producer: Option<SessionId>,
}

impl TransactionChecker {
    pub(super) fn note_sender(&mut self, group: &str, sender: SocketAddr) {
        self.last_senders.insert(group.into(), sender);
    }

    pub fn start_pass(&mut self, context: &Context) {
        if context.state().open_transactions.is_empty() || self.last_senders.len() > limits::GROUPS {
            self.last_senders.clear();
        }
        self.pass.get_or_insert_default();
    }

    pub fn continue_pass(&mut self, context: &mut Context, groups: &Groups, reads: &mut Reads) -> JobState {
        let Some(mut pass) = self.pass.take() else { return JobState::Idle };
        let mut budget = Budget::default();
        while !budget.is_spent(context) {
            let open = &context.state().open_transactions;
            let end = open.range(pass.next..).nth(TRANSACTIONS_PER_STEP).map(|(&offset, _)| offset);
            let offsets = pass.next..end.unwrap_or(u64::MAX);
            self.progress.extract_if(offsets.clone(), |offset, _| !open.contains_key(offset)).for_each(drop);

            let stretch: Vec<_> = open.range(offsets).map(|(&offset, _)| offset).collect();
            for offset in stretch {
                if pass.checks < MAX_CHECKS_PER_PASS
                    && let Some(check) = self.due_check(context, groups, offset, &mut pass)
                {
                    pass.checks += 1;
                    let handled = self.begin_check(context, reads, check);
                    context.conclude(Caller::BROKER, handled);
                }
            }
            let Some(end) = end else { return JobState::Idle };
            pass.next = end;
        }
        self.pass = Some(pass);
        JobState::HasMore
    }

    /// A check counts only if a producer is there to be asked.
    fn due_check(
        &self,
        context: &mut Context,
        groups: &Groups,
        offset: u64,
        pass: &mut Pass,
    ) -> Option<DueCheck> {
        let parked = context.state().open_transactions.get(&offset)?.parked;
        let first = CheckProgress { checks_sent: 0, next_due: parked.entry.time };
        let progress = self.progress.get(&offset).copied().unwrap_or(first);
        // A held transaction may have been committed already, and its producer would commit it again.
        if context.time < progress.next_due || context.state().hold_on(&parked).is_some() {
            return None;
        }
        let producer = self.producer_to_ask(context, groups, offset, pass);
        let is_abandoned =
            producer.is_none() && context.time.since(parked.entry.time) > context.live.retention.keep;
        let is_hopeless = is_abandoned || progress.checks_sent >= context.live.transaction_checks.max;
        let check = DueCheck {
            parked,
            checks_sent: progress.checks_sent,
            producer: producer.filter(|_| !is_hopeless),
        };
        (is_hopeless || producer.is_some()).then_some(check)
    }

    /// Anyone can join a group of producers and a check shows the message, so the
    /// producer must be allowed to send it.
    fn producer_to_ask(
        &self,
        context: &mut Context,
        groups: &Groups,
        offset: u64,
        pass: &mut Pass,
    ) -> Option<SessionId> {
        let seed = context.random.u64(..);
        let OpenTransaction { parked, group, .. } = &context.state().open_transactions[&offset];
        let topic = parked.entry.queue.topic;
        let known = pass.producers.entry(topic).or_default();
        if let Some(&producer) = known.get(group) {
            return producer;
        }
        let may_send = |&session: &SessionId| {
            let principal = context.principal_of(session);
            principal.is_some_and(|principal| principal.may_reach(&context.state().topics, topic, Perm::PUB))
        };
        let members = groups.producers().members(group).map(|(_, member)| member.session);
        let members: Vec<_> = members.filter(may_send).collect();
        let producer = fastrand::Rng::with_seed(seed).choice(members).or_else(|| {
            let peer = self.last_senders.get(group)?;
            let sessions = pass.sessions_by_peer.get_or_insert_with(|| context.peers().into_iter().collect());
            sessions.get(peer).copied().filter(may_send)
        });
        known.insert(group.into(), producer);
        producer
    }

    fn begin_check(&mut self, context: &mut Context, reads: &mut Reads, check: DueCheck) -> Handled {
        let DueCheck { parked, checks_sent, producer } = check;
        let next_due = context.time + context.live.transaction_checks.interval;
        self.progress.insert(parked.ticket.offset, CheckProgress { checks_sent, next_due });
        let Some(producer) = producer else { return give_up_on(context, parked) };
        let job = Job::Fetch(vec![parked.entry.position]);
        reads.read(
            context,
            Caller::BROKER,
            job,
            ReadPurpose::CheckTransaction(PendingCheck { parked, producer }),
        )
    }

    /// Asks the producer, now that delivery has read the message. `whole` is empty if the message is damaged.
    pub fn finish_check(
        &mut self,
        context: &mut Context,
        check: PendingCheck,
        whole: &[Position],
    ) -> Handled {
        let Parked { ticket, entry } = check.parked;
        if whole.is_empty() {
            return give_up_on(context, check.parked);
        }
        let topics = &context.state().topics;
        if context.state().is_open(ticket)
            && let Some(message) = Deliverable::at(context.log, entry.position)
            && let Some(topic) = topics.get(entry.queue.topic)
            && let Some(progress) = self.progress.get_mut(&ticket.offset)
        {
            let push = Push::CheckTransaction {
                message,
                topics,
                topic: &topic.name,
                queue_id: entry.queue.id,
                offset: ticket.offset,
                position: entry.position,
                check_number: progress.checks_sent + 1,
            };
            if context.push(check.producer, push) {
                progress.checks_sent += 1;
            }
        }
        Ok(())
    }
}

/// Releases the message into the topic for transactions that nobody has settled.
fn give_up_on(context: &mut Context, parked: Parked) -> Handled {
    if !context.state().is_open(parked.ticket) {
        return Ok(());
    }
    // The messages of a deleted topic count as cancelled. Its drain may be over, if damage has undone a close.
    if context.state().topics.get(parked.entry.queue.topic).is_none() {
        context.journal.append(&Record::close(&parked, context.time, CloseReason::TopicDeleted));
        return Ok(());
    }
    topics::queue_in_own_topic(context, UNSETTLED_TOPIC)?;
    let topic = topics::find(context.state(), UNSETTLED_TOPIC)?;
    let record = release_record(context.state(), parked, topic, context.time);
    context.journal.append(&record);
    context.statistics.count_release(&record);
    let id = OffsetId::new(context.settings.identity.address, parked.entry.position);
    context.warn(
        "unsettled transactions",
        format_args!(
            "no producer settled the transaction {}, so its message goes to {UNSETTLED_TOPIC}",
            id.as_str()
        ),
    );
    Ok(())
}
