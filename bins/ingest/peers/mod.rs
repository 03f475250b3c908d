//! Ingest's side of its links to the other processes.

mod delivery;
mod hub;
mod indexing;
mod judge;
mod lanes;
#[cfg(test)]
mod simulation;

use std::io;

use duemq_host::link::{Link, LinkMessage};
use duemq_model::link::Role;

pub use delivery::Delivery;
pub use hub::Hub;
pub use indexing::Indexing;
pub use judge::release;
pub use lanes::Lanes;

/// The place of one peer, which may be absent.
pub struct Seat<Out, In> {
    role: Role,
    link: Option<Link<Out, In>>,
}

impl<Out: LinkMessage, In: LinkMessage> Seat<Out, In> {
    pub fn new(role: Role) -> Self {
        Seat { role, link: None }
    }

    pub fn is_taken(&self) -> bool {
        self.link.is_some()
    }

    pub fn take(&mut self, link: Link<Out, In>) {
        self.link = Some(link);
    }

    pub fn send(&mut self, message: Out) {
        let sent = self.link.as_ref().map_or(Ok(()), |link| link.send(message));
        self.vacate_on(sent);
    }

    /// `hung_up` is what the event said: the end of the stream gets no event of its own after a message.
    pub fn receive(&mut self, hung_up: bool) -> Vec<In> {
        let received = self.link.as_ref().map_or(Ok(Vec::new()), Link::receive);
        let messages = self.vacate_on(received).unwrap_or_default();
        if hung_up {
            self.vacate_on(Err::<(), _>(io::ErrorKind::UnexpectedEof.into()));
        }
        messages
    }

    fn vacate_on<T>(&mut self, result: io::Result<T>) -> Option<T> {
        if result.is_err() && self.link.take().is_some() {
            log::info!("{} has gone", self.role);
        }
        result.ok()
    }
}
