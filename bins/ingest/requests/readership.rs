//! Who reads a queue: now, for `duemq why` to ask, and in the log, as each group's stints.

use std::collections::BTreeSet;

use duemq_model::diagnostics::{
    GROUPS_PER_RESPONSE, GroupDiagnostics, GroupDiagnosticsRequest, Puller, Selection, SubscriptionVariant,
};
use duemq_model::limits;
use duemq_model::link::Filter;
use duemq_model::names::TOOLS_GROUP;
use duemq_model::record::Record;
use duemq_model::state::{AdvanceReason, OffsetHistoryEntry, QueueHistory};
use duemq_model::units::Queue;
use duemq_remoting::Frame;
use duemq_remoting::bodies::{BROADCASTING, PULLING};

use super::Handled;
use super::offsets::Mover;
use crate::broker::Broker;
use crate::groups::Member;
use crate::net::{Caller, ClientId};

const FACTIONS_PER_GROUP: usize = 8;
const CLIENTS_PER_FACTION: usize = 3;

fn selection_of(member: &Member, topic: &str, longest: usize) -> Option<Selection> {
    let subscribed = member.subscriptions.get(topic)?;
    let expression = match subscribed.filter {
        Ok(Filter::All) => "*",
        _ if subscribed.expression.len() > longest => "",
        _ => &subscribed.expression,
    };
    Some(Selection { expression: expression.into(), is_sql: matches!(subscribed.filter, Ok(Filter::Sql(_))) })
}

impl Broker {
    fn topic_name(&self, queue: Queue) -> &str {
        self.ledger.state().topics.get(queue.topic).map_or("", |topic| &topic.name)
    }

    /// Until its first heartbeat, a client has only an address.
    fn client_name(&self, group: &str, client: ClientId) -> String {
        match self.groups.on_connection(group, client).next() {
            Some((name, _)) => name[..name.floor_char_boundary(OffsetHistoryEntry::MAX_CLIENT_LEN)].into(),
            None => self.clients.peer(client).map_or_else(String::new, |peer| peer.ip().to_string()),
        }
    }

    /// Before the group's offset in `queue` moves to `offset`.
    pub(super) fn log_stints(&mut self, group: &str, queue: Queue, offset: u64, mover: Mover) {
        let (state, pulls) = (self.ledger.state(), self.progress.get(group, queue));
        let (committed, oldest) = (state.offset(group, queue), state.topics.span(queue).start);
        let from = committed.unwrap_or(oldest);
        if offset <= from && matches!(mover, Mover::Client(_)) {
            return;
        }
        let stint = |offsets, passage, client, Selection { expression: filter, is_sql }| OffsetHistoryEntry {
            offsets,
            reason: passage,
            began: self.clock.now(),
            client,
            filter,
            is_sql,
        };
        let mut stints = Vec::new();
        match mover {
            Mover::Reset => stints.push(stint(
                from.min(offset)..offset,
                AdvanceReason::Reset,
                String::new(),
                Selection::default(),
            )),
            Mover::Client(client) => {
                let name = self.client_name(group, client);
                let first_pull = pulls.map_or(offset, |pulls| pulls.first.clamp(oldest.min(offset), offset));
                // After a reset, a Java consumer commits its old offset and then the new one, and reads nothing between.
                let skipped_to =
                    state.queue_history(group, queue).map_or(0, QueueHistory::skipped_to).min(first_pull);
                let start = committed.map_or(first_pull, |committed| committed.max(skipped_to));
                if committed.is_none() && start > from {
                    stints.push(stint(
                        from..start,
                        AdvanceReason::StartedPast,
                        name.clone(),
                        Selection::default(),
                    ));
                }
                let member = self.groups.on_connection(group, client).next().map(|(_, member)| member);
                let selection = pulls
                    .filter(|pulls| pulls.client == client)
                    .and_then(|pulls| pulls.selection.clone())
                    .or_else(|| {
                        selection_of(member?, self.topic_name(queue), OffsetHistoryEntry::MAX_FILTER_LEN)
                    });
                let read = stint(start..u64::MAX, AdvanceReason::Read, name, selection.unwrap_or_default());
                let goes_on = state.history_entry(group, queue, start).is_some_and(|old| {
                    (old.offsets.end, &old.client, &old.filter) == (u64::MAX, &read.client, &read.filter)
                });
                stints.extend((start < offset && !goes_on).then_some(read));
            }
        }
        for stint in stints {
            self.ledger.append(&Record::OffsetHistoryEntry { group, queue, entry: stint });
        }
    }

    pub(super) fn report_readership(&mut self, caller: Caller, frame: &Frame) -> Handled {
        self.log_offsets();
        let GroupDiagnosticsRequest { queue, group } = frame.json_body()?;
        let groups: BTreeSet<_> = match group {
            Some(group) => [group].into(),
            None => {
                let state = self.ledger.state();
                let with_offsets = state.groups_in(queue.topic);
                let pulling = self
                    .progress
                    .pulls_in(queue)
                    .filter(|(_, pulls)| self.clients.peer(pulls.client).is_some());
                let others = with_offsets.chain(pulling.map(|(group, _)| group)).cloned();
                others
                    .chain(self.groups.subscribers(self.topic_name(queue)).map(String::from))
                    .chain(self.denials.of_topic(self.topic_name(queue)).map(|(group, _)| group.clone()))
                    .filter(|group| group != TOOLS_GROUP)
                    .collect()
            }
        };
        let readers: Vec<_> =
            groups.into_iter().take(GROUPS_PER_RESPONSE).map(|group| self.readership(group, queue)).collect();
        self.succeed_with_json(caller, &readers)
    }

    fn readership(&self, group: String, queue: Queue) -> GroupDiagnostics {
        let (topic, mut factions) =
            (self.topic_name(queue), Vec::<(Option<&Filter>, SubscriptionVariant)>::new());
        for (name, member) in self.groups.members(&group) {
            let filter =
                member.subscriptions.get(topic).and_then(|subscribed| subscribed.filter.as_ref().ok());
            if let Some((_, faction)) = factions.iter_mut().find(|(other, _)| *other == filter) {
                faction.clients.extend((faction.clients.len() < CLIENTS_PER_FACTION).then(|| name.clone()));
            } else if factions.len() < FACTIONS_PER_GROUP {
                let subscription = selection_of(member, topic, limits::SQL_FILTER);
                factions.push((filter, SubscriptionVariant { subscription, clients: vec![name.clone()] }));
            }
        }
        let pulls =
            self.progress.get(&group, queue).filter(|pulls| self.clients.peer(pulls.client).is_some());
        GroupDiagnostics {
            broadcasts: self
                .groups
                .members(&group)
                .any(|(_, member)| member.manner.message_model == BROADCASTING),
            commits_by_itself: self
                .groups
                .members(&group)
                .any(|(_, member)| member.manner.consume_type == PULLING),
            denied: self
                .denials
                .of_topic(topic)
                .find(|(denied, _)| **denied == group)
                .map(|(_, denial)| denial.clone()),
            shared_ids: self.groups.shared_ids(&group),
            subscriptions: factions.into_iter().map(|(_, faction)| faction).collect(),
            puller: pulls.map(|pulls| Puller {
                client: self.client_name(&group, pulls.client),
                first: pulls.first,
                reached: pulls.latest,
                stalled_ms: pulls.standing_since.elapsed().as_millis() as u64,
            }),
            group,
        }
    }
}
