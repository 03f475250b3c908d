//! What having followers changes for a leader: it joins `Followers` to the journal and the outputs.

use std::net::SocketAddr;

use duemq_model::link::Shipment;
use duemq_model::state::TopicConfig;
use duemq_model::units::{Monotonic, Position};

use crate::context::Context;
use crate::metadata::routes::{ClusterView, queue_data};
use crate::ports::{Output, StoreRequest};
use crate::replication::{Followers, ReplicationInput, ReplicationOutput};
use crate::retention::Retention;

static NO_CLUSTER: ClusterView = ClusterView::new();

#[derive(Default)]
pub struct Replicas {
    /// `None` if no follower may connect.
    followers: Option<Followers>,
    /// A sync has ended, etcd has news or a follower is new, so whom the leader waits for may have to change.
    needs_review: bool,
}

impl Replicas {
    pub fn lead(&mut self, followers: Followers) {
        self.followers = Some(followers);
    }

    /// Whether an operator wants another replica to lead, or only the others can.
    pub fn is_handing_over(&self) -> bool {
        self.followers.as_ref().is_some_and(Followers::is_handing_over)
    }

    pub fn cluster(&self) -> &ClusterView {
        self.followers.as_ref().map_or(&NO_CLUSTER, |followers| followers.groups())
    }

    pub fn follower_addresses(&self) -> Vec<SocketAddr> {
        self.followers.iter().flat_map(Followers::addresses).collect()
    }

    /// Every other replica is known to have the log up to here.
    pub fn copied_by_all(&self, now: Monotonic) -> Position {
        self.followers.as_ref().map_or(Position(u64::MAX), |followers| followers.copied_by_all(now))
    }

    /// Whether sends wait for followers.
    pub fn are_awaited(&self) -> bool {
        self.followers.as_ref().is_some_and(Followers::are_awaited)
    }

    pub fn wants_routes(&self) -> bool {
        self.followers.as_ref().is_some_and(Followers::wants_routes)
    }

    pub fn receive(&mut self, context: &Context, input: ReplicationInput) {
        if let Some(followers) = &mut self.followers {
            self.needs_review |= followers.calls_for_review(&input);
            followers.receive(context.monotonic, input);
        }
    }

    pub fn ask_for_review(&mut self) {
        self.needs_review = true;
    }

    /// Commits what the followers have, and reviews whom to wait for if that is due.
    pub fn update(&mut self, context: &mut Context) {
        self.commit(context);
        let is_due = std::mem::take(&mut self.needs_review) || !context.journal.is_confirmed();
        if let Some(followers) = self.followers.as_mut().filter(|_| is_due) {
            followers
                .review(context.monotonic, context.journal.floor(), &mut |output| pass_on(context, output));
            self.commit(context);
        }
    }

    pub fn tick(&mut self, context: &mut Context) {
        self.ask_for_review();
        self.update(context);
        if let Some(followers) = &mut self.followers {
            followers.publish_status(context.monotonic, &mut |output| pass_on(context, output));
        }
    }

    fn commit(&self, context: &mut Context) {
        let Some(followers) = &self.followers else { return };
        let stall = followers.refusal(context.monotonic);
        let (journal, outputs) = context.journal_and_outputs();
        journal.note_followers(followers.reach(), stall, outputs);
    }

    /// Lets the followers have what is new.
    /// What is merely committed can wait for the next write, unless `is_due`.
    pub fn ship(&mut self, context: &mut Context, retention: &Retention, is_due: bool) {
        self.commit(context);
        let Some(followers) = &mut self.followers else { return };
        let shipment = Shipment {
            written: context.journal.written(),
            floor: context.journal.floor(),
            is_committed: context.journal.is_confirmed(),
            compacted_up_to: retention.compacted_up_to(),
            reclaimed: retention.last_reclaim(),
            snapshot: context.journal.snapshot(),
            boot_offset: context.state().clock.boot_offset,
            awaited_standbys: followers.awaited_standbys(),
        };
        followers.ship(shipment, is_due, &mut |output| pass_on(context, output));
    }

    pub fn publish_routes(&self, context: &mut Context, routes: &[TopicConfig]) {
        if let Some(followers) = self.followers.as_ref().filter(|followers| followers.wants_routes()) {
            let by_topic =
                routes.iter().map(|topic| (topic.name.clone(), queue_data(context, topic))).collect();
            followers.publish_routes(by_topic, &mut |output| pass_on(context, output));
        }
    }
}

fn pass_on(context: &mut Context, output: ReplicationOutput) {
    match output {
        ReplicationOutput::Ship(shipment) => context.emit(Output::ToShipper(shipment)),
        ReplicationOutput::ToElector(message) => context.emit(Output::ToElector(message)),
        ReplicationOutput::Status(status) => context.emit(Output::ReplicaStatus(status)),
        ReplicationOutput::SaveMembership(membership) => {
            context.ask_store(StoreRequest::SaveMembership(membership))
        }
    }
}
