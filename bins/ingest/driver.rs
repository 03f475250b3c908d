//! Steps the leader with the real time, connections and environment.

use duemq_core::{Core, Input};
use duemq_host::clock;
use duemq_model::units::Now;
use duemq_node::{Leader, NodeError};
use mio::Registry;

use crate::environment::HostEnvironment;
use crate::net::Connections;

/// The leader, together with all that one of its steps needs.
pub struct Driver {
    leader: Leader,
    pub connections: Connections,
    pub environment: HostEnvironment,
    /// The latest reading of the clock.
    /// Many requests share one, because a reading costs as much as a small step.
    now: Now,
}

impl Driver {
    pub fn new(leader: Leader, connections: Connections, environment: HostEnvironment) -> Driver {
        Driver { leader, connections, environment, now: clock::now() }
    }

    pub fn core(&self) -> &Core {
        self.leader.core()
    }

    /// Sets the time of the steps that follow.
    pub fn read_clock(&mut self) -> Now {
        self.now = clock::now();
        self.now
    }

    #[inline]
    pub fn step(&mut self, input: Input<'_>) {
        if let Err(error) = self.leader.step(self.now, input, &mut self.connections, &mut self.environment) {
            crash(&error);
        }
    }

    /// Tells the leader of the background tasks that have ended.
    pub fn collect_tasks(&mut self) {
        while let Some(outcome) = self.environment.tasks.next_finished() {
            let result =
                self.leader.finish_task(self.now, outcome, &mut self.connections, &mut self.environment);
            if let Err(error) = result {
                crash(&error);
            }
        }
    }

    /// Tells the leader what its peers have said, and which have come or gone.
    pub fn collect_peer_news(&mut self) {
        while let Some(input) = self.environment.peers.next_news() {
            self.step(input);
        }
    }

    /// Tells the leader what etcd shows, if that has changed.
    pub fn collect_election_news(&mut self) {
        if let Some(news) = self.environment.elector.as_ref().and_then(|elector| elector.take_news()) {
            self.step(Input::Election(news));
        }
    }

    /// Tells the leader whether stock name servers know of another duemq broker, if that has changed.
    pub fn collect_neighbours(&mut self) {
        if let Some(are_listed) = self.environment.registrar.take_news_of_neighbours() {
            self.step(Input::NeighboursListed(are_listed));
        }
    }

    /// While the leader doubts the wall clock, tells it if the kernel vouches for that clock.
    pub fn consult_kernel_clock(&mut self) {
        if self.core().state().clock.held_back > 0 && clock::is_synchronised(self.now.wall) {
            self.step(Input::ClockIsSynchronised);
        }
    }

    /// Tells the leader of the inquiries whose child processes have ended.
    pub fn collect_inquiries(&mut self) {
        while let Some((caller, answer)) = self.environment.inquiries.next_finished() {
            let answer = answer.as_deref().map_err(|error| format!("{error:#}"));
            self.step(Input::InquiryFinished { caller, answer });
        }
        while let Some((topic, queues)) = self.environment.registrar.next_listed_route() {
            self.step(Input::RouteListed { topic, queues });
        }
    }

    /// Tells the leader of the connections that have closed.
    pub fn collect_closed_sessions(&mut self) {
        while let Some(id) = self.connections.next_closed() {
            self.step(Input::SessionClosed(id));
        }
    }

    /// Links up with the processes that have introduced themselves.
    pub fn welcome_peers(&mut self, registry: &Registry) {
        self.environment.peers.welcome_arrivals(self.leader.store(), registry);
        self.collect_peer_news();
    }

    /// Sends the clients what is ready, with the responses whose part of the log is committed by now.
    pub fn flush(&mut self) {
        self.connections.flush(self.leader.core().committed());
    }
}

/// After a failed write or sync nobody knows what the disk holds, and only recovery can find out.
/// So no response may go out any more, and the next ingest has to see a crash.
#[cold]
fn crash(error: &NodeError) -> ! {
    log::error!("{error}; stopping, so that a restart recovers the log");
    std::process::exit(1)
}
