//! Moving a group to another place in a topic, or taking its offsets there away.

use std::collections::BTreeSet;

use duemq_model::entry::IndexId;
use duemq_model::link::Job;
use duemq_model::record::Record;
use duemq_model::units::Queue;

use super::{GroupRegistry, Offsets};
use crate::command::{ResetOffsets, ResetTarget};
use crate::context::{Context, Event, Handled};
use crate::error::{Busy, Error};
use crate::metadata::topics;
use crate::reads::{ReadPurpose, Reads};
use crate::reply::{NewOffsets, Push, Reply};
use crate::session::{Caller, SessionId};

/// A reset that has passed its checks, and lacks only the offsets to go to.
pub struct PendingReset {
    group: String,
    topic: String,
    queues: Vec<Queue>,
    stated_millis: i64,
    may_skip: bool,
}

impl PendingReset {
    pub fn check(
        context: &Context,
        consumers: &GroupRegistry,
        request: &ResetOffsets,
    ) -> Result<PendingReset, Error> {
        let state = context.state();
        let group = request.group;
        let topic = topics::find(state, request.topic)?;
        if !state.groups.contains_key(group) && !state.offsets.contains_key(group) {
            return Err(Error::NoSuchGroup(group.into()));
        }
        let mut members = consumers.members(group).map(|(_, member)| member);
        if members.any(|member| member.settings.is_pulling && member.subscriptions.contains_key(&topic.name))
        {
            return Err(Error::PullConsumersRunning);
        }
        if context.indexes.is_catching_up() {
            return Err(Busy::CatchingUp.into());
        }
        let is_wanted = |queue: &Queue| request.queue_id.is_none_or(|only| only == i32::from(queue.id));
        let queues: Vec<_> = state.queues_read_by(group, topic).filter(is_wanted).collect();
        if queues.is_empty() {
            return Err(Error::NoQueueToReset { topic: topic.name.clone() });
        }
        Ok(PendingReset {
            group: group.into(),
            topic: topic.name.clone(),
            queues,
            stated_millis: request.stated_millis,
            may_skip: request.may_skip,
        })
    }

    /// Moves the group. `targets` has an offset for each queue.
    pub fn finish(
        &self,
        context: &mut Context,
        consumers: &GroupRegistry,
        offsets: &mut Offsets,
        caller: Caller,
        targets: &[u64],
    ) -> Handled {
        let group = &self.group;
        let sessions = self.sessions_to_tell(context, consumers, offsets)?;
        if context.state().topics.get(self.queues[0].topic).is_none() {
            return Err(Error::TopicDeleted);
        }
        // Commits that came while delivery was searching must not outlast the reset.
        offsets.log(context, consumers);
        let mut moved = Vec::new();
        for (&queue, &target) in self.queues.iter().zip(targets) {
            let span = context.state().topics.span(queue);
            let leases = context.state().leases.get(group, queue);
            if let Some(leases) = leases.filter(|leases| !self.may_skip && target >= leases.next()) {
                moved.push((queue.id, leases.first_unsettled()));
                continue;
            }
            if leases.is_some() {
                context.journal.append_twice(&Record::ForgetLeases { group, queue });
            }
            let ceiling = context.state().offset(group, queue).filter(|_| !self.may_skip);
            let offset = target.min(ceiling.unwrap_or(u64::MAX)).clamp(span.start, span.end);
            offsets.reset(context, group, queue, offset)?;
            moved.push((queue.id, offset));
        }
        offsets.log(context, consumers);
        context.announce(Event::GroupMoved { topic: self.queues[0].topic });
        let listed: Vec<_> = moved.iter().map(|(_, offset)| offset.to_string()).collect();
        log::warn!(
            "the group {group} is moved in the topic {}, to offsets [{}]",
            self.topic,
            listed.join(",")
        );

        let new = NewOffsets { topic: &self.topic, offsets: &moved };
        for session in sessions {
            // None was congested a moment ago, so this fails only for a connection that has closed.
            let _ =
                context.push(session, Push::MoveToOffsets { group, new, stated_millis: self.stated_millis });
        }
        context.succeed(caller, Reply::OffsetsReset(new))
    }

    /// The connections that have to hear of the reset, or else their next commit undoes it.
    fn sessions_to_tell(
        &self,
        context: &Context,
        consumers: &GroupRegistry,
        offsets: &Offsets,
    ) -> Result<BTreeSet<SessionId>, Busy> {
        let members = consumers.consumers(&self.group).map(|member| member.session);
        // After a restart a consumer pulls for a while before a heartbeat makes it a member.
        let pullers =
            self.queues.iter().filter_map(|&queue| Some(offsets.pulls().get(&self.group, queue)?.session));
        let sessions: BTreeSet<_> = members.chain(pullers).collect();
        let congested = sessions.iter().find(|&&session| context.is_congested(session));
        match congested.and_then(|&session| context.peer(session)) {
            Some(peer) => Err(Busy::ConsumerCongested(peer)),
            None => Ok(sessions),
        }
    }
}

pub fn reset_offsets(
    context: &mut Context,
    consumers: &GroupRegistry,
    offsets: &mut Offsets,
    reads: &mut Reads,
    caller: Caller,
    request: ResetOffsets,
) -> Handled {
    let reset = PendingReset::check(context, consumers, &request)?;
    match request.target {
        ResetTarget::Offset(offset) => {
            reset.finish(context, consumers, offsets, caller, &vec![offset; reset.queues.len()])
        }
        ResetTarget::Time(time) => {
            let indexes = reset.queues.iter().map(|&queue| IndexId::Queue(queue));
            let indexes = indexes.map(|index| (index, context.visible(index))).collect();
            reads.read(context, caller, Job::Search { indexes, time }, ReadPurpose::ResetOffsets(reset))
        }
    }
}

pub fn forget_offsets(
    context: &mut Context,
    consumers: &GroupRegistry,
    caller: Caller,
    group: &str,
    name: &str,
) -> Handled {
    let topic = topics::find(context.state(), name)?.id;
    if consumers.members(group).any(|(_, member)| member.subscriptions.contains_key(name)) {
        return Err(Error::StillSubscribed { group: group.into(), topic: name.into() });
    }
    if !context.state().has_offsets_in(group, topic) {
        return Err(Error::NoOffsetsToForget { group: group.into(), topic: name.into() });
    }
    log::warn!("the group {group} loses its offsets in the topic {name}");
    context.journal.append_twice(&Record::DeleteOffsets { group, topic });
    context.succeed(caller, Reply::Done)
}
