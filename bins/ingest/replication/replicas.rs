//! Joins `Followers` to the old `Broker`. It goes with that.

use anyhow::Result;
use duemq_core::replication::{Followers, ReplicationInput, ReplicationOutput};
use duemq_host::clock::monotonic;
use duemq_host::link::{Link, MAX_MESSAGES_PER_RECEIVE};
use duemq_model::link::{FromShipper, Role, Shipment};
use duemq_model::replication::{ReplicaStatus, Routes};
use duemq_model::units::Position;
use duemq_node::replication::save_membership;
use duemq_store::Store;

use super::ElectorHandle;
use crate::peers::Seat;

pub struct Replicas {
    pub followers: Followers,
    pub elector: Option<ElectorHandle>,
    shipper: Seat<Shipment, FromShipper>,
    store: Store,
    status: Option<ReplicaStatus>,
}

impl Replicas {
    pub fn new(followers: Followers, elector: Option<ElectorHandle>, store: Store) -> Replicas {
        Replicas { followers, elector, shipper: Seat::new(Role::Shipper), store, status: None }
    }

    fn with(&mut self, call: impl FnOnce(&mut Followers, &mut dyn FnMut(ReplicationOutput))) {
        call(&mut self.followers, &mut |output| match output {
            ReplicationOutput::Ship(shipment) => self.shipper.send(shipment),
            ReplicationOutput::SaveMembership(it) => save_membership(&self.store, &it).unwrap(),
            ReplicationOutput::ToElector(message) => self.elector.as_ref().unwrap().send(message),
            ReplicationOutput::Status(status) => self.status = Some(status),
        });
    }

    pub fn connect(&mut self, link: Link<Shipment, FromShipper>) {
        self.shipper.take(link);
        self.followers.receive(monotonic(), ReplicationInput::ShipperConnected);
    }

    pub fn ship(&mut self, shipment: Shipment, is_due: bool) {
        self.with(|followers, out| followers.ship(shipment, is_due, out));
    }

    pub fn receive(&mut self, hung_up: bool) {
        let mut count = MAX_MESSAGES_PER_RECEIVE;
        while count == MAX_MESSAGES_PER_RECEIVE {
            let messages = self.shipper.receive(hung_up);
            count = messages.len();
            for message in messages {
                self.followers.receive(monotonic(), ReplicationInput::FromShipper(message));
            }
        }
    }

    pub fn review(&mut self, floor: Position) -> Result<()> {
        if let Some(news) = self.elector.as_ref().and_then(ElectorHandle::take_news) {
            self.followers.receive(monotonic(), ReplicationInput::Election(news));
        }
        self.with(|followers, out| followers.review(monotonic(), floor, out));
        Ok(())
    }

    pub fn publish_routes(&mut self, routes: Routes) {
        self.with(|followers, out| followers.publish_routes(routes, out));
    }

    pub fn take_status(&mut self) -> Option<ReplicaStatus> {
        self.with(|followers, out| followers.publish_status(monotonic(), out));
        self.status.take()
    }
}
