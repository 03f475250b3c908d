//! Who reads a queue now, which `duemq why` has to ask because it is not in the log.

use std::collections::BTreeSet;

use duemq_model::diagnostics::{
    GROUPS_PER_RESPONSE, GroupDiagnostics, GroupDiagnosticsRequest, Puller, SubscriptionVariant,
};
use duemq_model::limits;
use duemq_model::link::Filter;
use duemq_model::names::TOOLS_GROUP;
use duemq_model::units::Queue;

use crate::access::Denials;
use crate::consume::{GroupRegistry, Leases, Offsets, client_name, selection_of};
use crate::context::{Context, Handled};
use crate::reply::Reply;
use crate::session::Caller;

const VARIANTS_PER_GROUP: usize = 8;
const CLIENTS_PER_VARIANT: usize = 3;

/// One queue, and the services that know of its readers.
struct QueueReaders<'a> {
    queue: Queue,
    topic: &'a str,
    consumers: &'a GroupRegistry,
    offsets: &'a Offsets,
    leases: &'a Leases,
    denials: &'a Denials,
}

pub fn diagnose_groups(
    context: &Context,
    consumers: &GroupRegistry,
    offsets: &Offsets,
    leases: &Leases,
    denials: &Denials,
    caller: Caller,
    request: GroupDiagnosticsRequest,
) -> Handled {
    let topic = context.state().topics.get(request.queue.topic).map_or("", |topic| &topic.name);
    let readers = QueueReaders { queue: request.queue, topic, consumers, offsets, leases, denials };
    let groups = match &request.group {
        Some(group) => BTreeSet::from([group.as_str()]),
        None => readers.all_groups(context),
    };
    let diagnostics =
        groups.into_iter().take(GROUPS_PER_RESPONSE).map(|group| readers.diagnose(context, group));
    context.succeed(caller, Reply::GroupDiagnostics(diagnostics.collect()))
}

impl<'a> QueueReaders<'a> {
    /// The groups that pull from the queue, or subscribe to its topic, have an offset
    /// there or are kept from it.
    fn all_groups(&self, context: &'a Context) -> BTreeSet<&'a str> {
        let with_offsets = context.state().groups_in(self.queue.topic);
        let pulling = self
            .offsets
            .pulls()
            .in_queue(self.queue)
            .filter(|(_, pulls)| context.is_connected(pulls.session));
        with_offsets
            .chain(pulling.map(|(group, _)| group))
            .map(String::as_str)
            .chain(self.consumers.subscribers(self.topic))
            .chain(self.denials.of_topic(self.topic).map(|(group, _)| group))
            .filter(|&group| group != TOOLS_GROUP)
            .collect()
    }

    fn diagnose(&self, context: &Context, group: &str) -> GroupDiagnostics {
        let settings = || self.consumers.members(group).map(|(_, member)| member.settings);
        let denial = self.denials.of_topic(self.topic).find(|&(denied, _)| denied == group);
        let pulls =
            self.offsets.pulls().get(group, self.queue).filter(|pulls| context.is_connected(pulls.session));
        GroupDiagnostics {
            group: group.into(),
            broadcasts: settings().any(|settings| settings.is_broadcasting),
            commits_by_itself: settings().any(|settings| settings.is_pulling),
            subscriptions: self.subscription_variants(group),
            denied: denial.map(|(_, denial)| denial.clone()),
            shared_ids: self.consumers.shared_ids(group),
            waiting_receives: self.leases.count_receives(group, self.queue.topic),
            puller: pulls.map(|pulls| Puller {
                client: client_name(context, self.consumers, group, pulls.session),
                first: pulls.first,
                reached: pulls.latest,
                stalled_ms: (context.monotonic - pulls.stalled_since).as_millis() as u64,
            }),
        }
    }

    /// The different ways in which the group's members subscribe to the topic, or do not.
    fn subscription_variants(&self, group: &str) -> Vec<SubscriptionVariant> {
        let mut variants = Vec::<(Option<&Filter>, SubscriptionVariant)>::new();
        for (client_id, member) in self.consumers.members(group) {
            let filter = member.subscriptions.get(self.topic).and_then(|wanted| wanted.filter.as_ref().ok());
            if let Some((_, variant)) = variants.iter_mut().find(|(other, _)| *other == filter) {
                if variant.clients.len() < CLIENTS_PER_VARIANT {
                    variant.clients.push(client_id.clone());
                }
            } else if variants.len() < VARIANTS_PER_GROUP {
                let subscription = selection_of(member, self.topic, limits::SQL_FILTER);
                variants
                    .push((filter, SubscriptionVariant { subscription, clients: vec![client_id.clone()] }));
            }
        }
        variants.into_iter().map(|(_, variant)| variant).collect()
    }
}
