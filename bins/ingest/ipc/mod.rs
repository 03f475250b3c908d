//! Ingest's links to the broker's other processes, which it calls its peers.

mod listener;
mod slot;

use std::collections::{BTreeMap, VecDeque};

use duemq_core::Input;
use duemq_model::lane::Lane;
use duemq_model::link::{
    Assignment, Done, FromScheduler, FromShipper, IndexProgress, Role, Shipment, ToScheduler, Work,
};
use duemq_store::Store;
use mio::Registry;

pub use listener::IpcListener;
use slot::{LinkChange, PeerSlot};

/// A slot for each process that may link up.
pub struct Peers {
    listener: IpcListener,
    dispatcher: PeerSlot<Assignment, IndexProgress>,
    delivery: PeerSlot<Work, Done>,
    schedulers: BTreeMap<Lane, PeerSlot<ToScheduler, FromScheduler>>,
    /// `None` if this broker takes no followers.
    shipper: Option<PeerSlot<Shipment, FromShipper>>,
    /// What the peers have said or done, oldest first, until the core is told.
    news: VecDeque<Input<'static>>,
}

impl Peers {
    pub fn new(listener: IpcListener, has_shipper: bool) -> Peers {
        Peers {
            listener,
            dispatcher: PeerSlot::default(),
            delivery: PeerSlot::default(),
            schedulers: BTreeMap::new(),
            shipper: has_shipper.then(PeerSlot::default),
            news: VecDeque::new(),
        }
    }

    /// The next thing that the core has to be told of its peers.
    pub fn next_news(&mut self) -> Option<Input<'static>> {
        self.news.pop_front()
    }

    /// Links up with the processes that have introduced themselves.
    pub fn welcome_arrivals(&mut self, store: &Store, registry: &Registry) {
        for arrival in self.listener.arrivals(registry) {
            let role = arrival.0.role;
            let listener = &self.listener;
            let linked = match (role, &mut self.shipper) {
                (Role::Dispatcher, _) => {
                    listener.welcome(arrival, store, registry).map(|link| self.dispatcher.connect(link))
                }
                (Role::Delivery, _) => {
                    listener.welcome(arrival, store, registry).map(|link| self.delivery.connect(link))
                }
                (Role::Scheduler(lane), _) => {
                    let scheduler = self.schedulers.entry(lane).or_default();
                    listener.welcome(arrival, store, registry).map(|link| scheduler.connect(link))
                }
                (Role::Shipper, Some(shipper)) => {
                    listener.welcome(arrival, store, registry).map(|link| shipper.connect(link))
                }
                (Role::Shipper, None) | (Role::Ingest | Role::Console | Role::Gateway, _) => continue,
            };
            match linked {
                Ok(()) => self.news.push_back(Input::PeerConnected(role)),
                Err(error) => log::warn!("cannot link to {role}: {error:#}"),
            }
        }
    }

    /// Reads a peer's link after an event of it.
    pub fn receive(&mut self, role: Role, has_hung_up: bool) {
        let news = &mut self.news;
        let change = match role {
            Role::Dispatcher => self
                .dispatcher
                .receive(has_hung_up, |progress| news.push_back(Input::FromDispatcher(progress))),
            Role::Delivery => {
                self.delivery.receive(has_hung_up, |done| news.push_back(Input::FromDelivery(done)))
            }
            Role::Scheduler(lane) => {
                let Some(scheduler) = self.schedulers.get_mut(&lane) else { return };
                scheduler.receive(has_hung_up, |message| news.push_back(Input::FromScheduler(lane, message)))
            }
            Role::Shipper => {
                let Some(shipper) = &mut self.shipper else { return };
                shipper.receive(has_hung_up, |message| news.push_back(Input::FromShipper(message)))
            }
            Role::Ingest | Role::Console | Role::Gateway => return,
        };
        self.note(role, change);
    }

    pub fn send_to_dispatcher(&mut self, assignment: Assignment) {
        let change = self.dispatcher.send(assignment);
        self.note(Role::Dispatcher, change);
    }

    pub fn send_to_delivery(&mut self, work: Work) {
        let change = self.delivery.send(work);
        self.note(Role::Delivery, change);
    }

    pub fn send_to_scheduler(&mut self, lane: Lane, message: ToScheduler) {
        let Some(scheduler) = self.schedulers.get_mut(&lane) else { return };
        let change = scheduler.send(message);
        self.note(Role::Scheduler(lane), change);
    }

    pub fn send_to_shipper(&mut self, shipment: Shipment) {
        let Some(shipper) = &mut self.shipper else { return };
        let change = shipper.send(shipment);
        self.note(Role::Shipper, change);
    }

    fn note(&mut self, role: Role, change: LinkChange) {
        if change == LinkChange::Lost {
            log::info!("{role} has gone");
            self.news.push_back(Input::PeerGone(role));
        }
    }
}
