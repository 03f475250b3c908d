//! What stands in for the elector's thread.

use std::time::Duration;

use duemq_core::replication::ElectionNews;
use duemq_model::metrics::Metrics;
use duemq_model::replication::Registry;
use duemq_node::replication::{Candidacy, Elector, ElectorInput, ElectorOutput, FollowerInput};

use super::ReplicaEvent;
use crate::counters::Counter;
use crate::host::{Death, IngestEvent, ProcessEvent, ProcessId};
use crate::scenario::{BROKER_NAME, CLUSTER_NAME};
use crate::time::SimTime;
use crate::trace::trace;
use crate::world::{Event, World};

/// A call that fails may have waited this long.
const CALL_TIMEOUT: Duration = Duration::from_millis(800);

pub struct ElectorThread {
    elector: Elector,
    /// The latest news, which a follower that is elected takes into its term.
    news: ElectionNews,
    /// The end of the last step's calls.
    busy_until: SimTime,
    /// When the next step is scheduled for.
    wake_up: Option<SimTime>,
}

impl World {
    pub(super) fn start_elector(&mut self, id: ProcessId, metrics: Metrics, candidacy: Candidacy) {
        let registry = Registry::new(self.replicas().etcd.connect(Some(id.host)), CLUSTER_NAME);
        let thread = ElectorThread {
            elector: Elector::new(registry, BROKER_NAME.into(), metrics, candidacy),
            news: ElectionNews::default(),
            busy_until: self.now,
            wake_up: None,
        };
        self.replica_host(id.host).elector = Some(Box::new(thread));
        self.schedule_elector(id);
    }

    /// For a follower that has become the leader `id`.
    pub(super) fn resume_elector(&mut self, id: ProcessId) {
        let Some(thread) = &mut self.replica_host(id.host).elector else { return };
        thread.wake_up = None;
        let news = thread.news.clone();
        self.schedule_elector(id);
        self.handle_process_event(id, ProcessEvent::Ingest(IngestEvent::FromElector(news)));
    }

    pub fn tell_elector(&mut self, id: ProcessId, input: ElectorInput) {
        let thread = self.replica_host(id.host).elector.as_mut().expect("a member of a group has an elector");
        thread.elector.receive(input);
        self.schedule_elector(id);
    }

    /// For an ingest that stops on a signal: gives up its lease, if it has one.
    pub fn leave_group(&mut self, id: ProcessId) {
        let Some(replicas) = &mut self.replicas else { return };
        if let Some(thread) = replicas.hosts[id.host.0].elector.take() {
            drop(replicas.etcd.at(self.now));
            thread.elector.leave();
        }
    }

    pub(super) fn step_elector(&mut self, id: ProcessId, time: SimTime) {
        let now = self.hosts[id.host.0].clock.now(self.now).monotonic;
        let replicas = self.replicas.as_mut().expect("only a replica has an elector");
        let Some(thread) = replicas.hosts[id.host.0].elector.as_mut() else { return };
        if thread.wake_up.take_if(|wanted| *wanted == time).is_none() {
            return;
        }
        replicas.etcd.at(self.now).has_failed_a_call = false;
        let mut outputs = Vec::new();
        thread.elector.step(now, &mut |output| outputs.push(output));

        let has_failed = replicas.etcd.at(self.now).has_failed_a_call;
        let duration = if has_failed && self.rng.bool() { CALL_TIMEOUT } else { self.network_delay() };
        self.elector_of(id).busy_until = self.now + duration;
        self.schedule_elector(id);
        self.watch_etcd();
        for output in outputs {
            if self.is_alive(id) {
                self.pass_on_elector_output(id, output);
            }
        }
    }

    fn pass_on_elector_output(&mut self, id: ProcessId, output: ElectorOutput) {
        match output {
            ElectorOutput::News(news) => {
                self.elector_of(id).news = news.clone();
                if self.is_following(id.host) {
                    self.wake_follower(id, FollowerInput::Election(news));
                } else {
                    self.handle_process_event(id, ProcessEvent::Ingest(IngestEvent::FromElector(news)));
                }
            }
            ElectorOutput::Won(election) => {
                trace!("{id} has won {election:?}");
                self.wake_follower(id, FollowerInput::Won(election));
            }
            ElectorOutput::Deposed => {
                self.counters.count(Counter::LeaderDeposed);
                self.end_process(id, Death::Stopped);
            }
        }
    }

    fn schedule_elector(&mut self, id: ProcessId) {
        let deadline = self.elector_of(id).elector.deadline();
        let wanted = self.hosts[id.host.0].clock.time_of(deadline).max(self.now);
        let thread = self.elector_of(id);
        let time = wanted.max(thread.busy_until);
        if thread.wake_up.is_none_or(|set| time < set) {
            thread.wake_up = Some(time);
            self.schedule(time, Event::Process(id, ProcessEvent::Replica(ReplicaEvent::ElectorStep(time))));
        }
    }

    fn elector_of(&mut self, id: ProcessId) -> &mut ElectorThread {
        self.replica_host(id.host).elector.as_mut().expect("the process has an elector")
    }
}
