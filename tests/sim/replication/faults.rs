//! The faults between hosts.

use std::time::Duration;

use duemq_model::link::Role;

use super::etcd::EtcdTrouble;
use crate::faults::Fault;
use crate::host::HostId;
use crate::random::Random;
use crate::time::{MILLISECOND, SECOND, SimTime};
use crate::trace::trace;
use crate::world::World;

/// Most of these faults last long enough for a lease to run out.
const MIN_FAULT_TIME: Duration = Duration::from_millis(500);
const MAX_FAULT_TIME: Duration = Duration::from_secs(12);
/// Long enough for a leader to take its followers for silent, and for those to elect another.
const MIN_ISOLATION_TIME: Duration = Duration::from_secs(4);

impl World {
    /// Sets each host's clock wrong by a little, before the first boot.
    pub fn skew_clocks(&mut self) {
        let Some(replicas) = &self.replicas else { return };
        let max_skew = replicas.scenario.max_skew;
        let max_micros = max_skew.as_micros() as i64;
        for host in &mut self.hosts {
            host.clock.step(self.rng.i64(-max_micros..=max_micros));
        }
        self.judge.timeline.clock_error += 2 * max_skew;
    }

    /// Begins one of `Fault::BETWEEN_HOSTS`. It does nothing to a single broker.
    pub fn inject_between_hosts(&mut self, fault: Fault) {
        let Some(replicas) = &self.replicas else { return };
        let leader = replicas.commits.last_leader().unwrap_or(HostId(0));
        let any_host = self.random_host();
        let host = if self.rng.bool() { leader } else { any_host };
        let duration = self.rng.span(MIN_FAULT_TIME, MAX_FAULT_TIME);
        let until = self.now + duration;
        match fault {
            Fault::Partition => self.partition(host, until),
            Fault::ReplicaReset => self.reset_follower(any_host),
            Fault::EtcdOutage => self.stop_etcd(until),
            Fault::FlakyEtcd => {
                for host in self.host_ids() {
                    self.trouble_etcd(host, EtcdTrouble::Flaky, until + duration);
                }
            }
            Fault::LeaderLoss => self.lose_leader(leader, duration),
            Fault::DamagedSuccessor => self.damage_successor(leader, duration),
            Fault::SiteOutage => {
                for host in self.host_ids() {
                    let downtime = self.rng.span(100 * MILLISECOND, 8 * SECOND);
                    self.cut_power(host, downtime);
                }
            }
            Fault::Handover => self.change_leader(duration),
            Fault::NewDisk => self.replace_disk(any_host, duration),
            _ => unreachable!("{fault:?} is a fault of one host"),
        }
    }

    /// Cuts `host` off from some of the other hosts and perhaps from etcd, in one direction or both.
    fn partition(&mut self, host: HostId, until: SimTime) {
        let (is_mute, is_deaf) = self.rng.pick(&[(true, true), (true, true), (true, false), (false, true)]);
        trace!("{host} is cut off until {until}; it cannot send: {is_mute}; it cannot receive: {is_deaf}");
        for other in self.host_ids().filter(|&other| other != host) {
            let is_cut = self.rng.percent(80);
            let network = &mut self.replicas().network;
            if is_cut && is_mute {
                network.block(host, other, until);
            }
            if is_cut && is_deaf {
                network.block(other, host, until);
            }
        }
        if self.rng.percent(60) {
            self.trouble_etcd(
                host,
                if is_mute { EtcdTrouble::Unreachable } else { EtcdTrouble::AnswersLost },
                until,
            );
        }
    }

    fn reset_follower(&mut self, host: HostId) {
        if let Some(id) = self.running_process(host, Role::Ingest).filter(|_| self.is_following(host)) {
            let outcome = self.close_connection(id, "the connection was reset".into());
            self.end_if_dead(id, outcome);
        }
    }

    fn stop_etcd(&mut self, until: SimTime) {
        for host in self.host_ids() {
            self.trouble_etcd(host, EtcdTrouble::Unreachable, until);
        }
        if self.rng.bool() {
            let now = self.now;
            self.replicas().etcd.at(now).extend_leases(until);
        }
    }

    fn trouble_etcd(&mut self, host: HostId, trouble: EtcdTrouble, until: SimTime) {
        trace!("etcd is {trouble:?} for {host} until {until}");
        let now = self.now;
        self.replicas().etcd.at(now).trouble(host, trouble, until);
    }

    fn lose_leader(&mut self, leader: HostId, duration: Duration) {
        match self.rng.u32(..6) {
            0 => self.cut_power(leader, duration),
            1 => self.freeze(leader, Role::Ingest, duration),
            2 => self.ask_to_stop(leader, Role::Ingest),
            3 => self.kill(leader, Role::Ingest),
            _ => self.isolate(leader, self.now + duration.max(MIN_ISOLATION_TIME)),
        }
    }

    /// The follower finds the damage once it is elected, and then has nobody to mend it from.
    fn damage_successor(&mut self, leader: HostId, duration: Duration) {
        let duration = duration.max(MIN_ISOLATION_TIME);
        let followers = Vec::from_iter(self.host_ids().filter(|&host| host != leader));
        // Among equal copies, an election prefers the highest address.
        self.damage_beyond_parity(*followers.last().expect("a leader has a follower"));
        for follower in followers {
            self.freeze(follower, Role::Shipper, duration);
        }
        self.cut_power(leader, duration);
    }

    /// Leaves the host only its clients, so that a leader there goes on while the others elect the next.
    fn isolate(&mut self, host: HostId, until: SimTime) {
        trace!("{host} is isolated until {until}");
        for other in self.host_ids().filter(|&other| other != host) {
            self.replicas().network.block(host, other, until);
            self.replicas().network.block(other, host, until);
        }
        self.trouble_etcd(host, EtcdTrouble::Unreachable, until);
    }
}
