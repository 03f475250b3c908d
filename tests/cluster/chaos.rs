//! Three replicas on hosts of their own, two with clocks that are ahead, under one fault after another.

use std::thread::sleep;
use std::time::Duration;

use duemq_model::link::Role;
use nix::sys::signal::{Signal, kill};

use crate::network::{Host, OUTSIDE, hosts};
use crate::relay::Relay;
use crate::support::broker::{Broker, followers_in_sync, leader_after};
use crate::support::chaos::{judge, record};
use crate::support::etcd::Etcd;
use crate::support::{number_from_env, wait_until};

/// A new leader follows its own clock if that is no further ahead than this.
const TOLERATED_SKEW: Duration = Duration::from_millis(50);
/// A follower whose ingest has just been killed still looks connected, and one that has just connected has
/// yet to catch up. Neither may replace a leader that is gone, so a group has to look mended for this long.
const SETTLING_TIME: Duration = Duration::from_millis(300);

/// The replicas, their surroundings, and the last leader that the test has seen.
/// A node is an index of `hosts`.
struct Cluster {
    hosts: [Host; 3],
    brokers: Vec<Broker>,
    etcd: Etcd,
    relay: Relay,
    random: fastrand::Rng,
    leader: usize,
    epoch: u32,
}

/// Starts a replica on `host`, whose clock is ahead by an offset such as `+3` or `+2h`.
fn broker_on(host: &Host, etcd: &Etcd, clock_offset: &str) -> Broker {
    let mut broker = Broker::prepare(&format!(
        "{}\nbindAddress={}\nconsoleAddress=off\nmappedFileSizeCommitLog=1M",
        etcd.setting(),
        host.ip
    ));
    broker.fake_wall_clock([("FAKETIME", clock_offset.into())]);
    broker.ip = host.ip;
    host.inside(|| broker.up());
    broker
}

impl Cluster {
    fn up(&mut self, node: usize) {
        self.hosts[node].inside(|| self.brokers[node].up());
    }

    fn pause(&mut self, max_millis: u64) {
        sleep(Duration::from_millis(self.random.u64(..max_millis)));
    }

    fn await_successor(&mut self) {
        (self.leader, self.epoch) = leader_after(&self.brokers, self.epoch);
        // Until then, clients go on with the old leader.
        self.pause(300);
        self.relay.redirect(self.brokers[self.leader].address());
    }

    /// Waits until the leader reaches etcd and has at least this many followers in sync.
    fn settle(&mut self, followers: usize) {
        let mut is_mended = || {
            (self.leader, self.epoch) = leader_after(&self.brokers, 0);
            self.relay.redirect(self.brokers[self.leader].address());
            let status = self.brokers[self.leader].replica_status();
            let is_missed =
                status.followers.iter().any(|follower| follower.is_in_sync && !follower.is_connected);
            followers_in_sync(&status) >= followers && !is_missed && status.etcd_trouble.is_none()
        };
        wait_until("the group to mend", || {
            let was_mended = is_mended();
            sleep(SETTLING_TIME);
            was_mended && is_mended()
        });
    }

    /// Causes one fault that makes another replica the leader.
    fn strike_the_leader(&mut self) {
        let old = self.leader;
        match self.random.u8(..8) {
            0 => {
                self.brokers[old].crash();
                self.await_successor();
                self.up(old);
            }
            1 => {
                let frozen: Vec<_> = self.brokers[old].processes();
                for &pid in &frozen {
                    let _ = kill(pid, Signal::SIGSTOP);
                }
                self.await_successor();
                for &pid in &frozen {
                    let _ = kill(pid, Signal::SIGCONT);
                }
            }
            2 => {
                self.hosts[old].set_plugged(false);
                self.await_successor();
                self.hosts[old].set_plugged(true);
            }
            3 => {
                // Its followers still hear it, and etcd does not.
                self.hosts[old].set_reaches(OUTSIDE, false);
                self.await_successor();
                self.hosts[old].set_reaches(OUTSIDE, true);
            }
            4 => {
                // A handover is refused while the group changes, as it does just after etcd has come back.
                wait_until("a handover", || {
                    let output = self.brokers[old].run(&["cluster", "handover"], b"");
                    print!("{}", String::from_utf8_lossy(&output.stderr));
                    output.status.success()
                        || self.brokers.iter().any(|broker| broker.replica_status().epoch > self.epoch)
                });
                self.await_successor();
            }
            5 => {
                self.brokers[old].stop();
                self.await_successor();
                self.up(old);
            }
            _ => {
                self.brokers[old].signal(Role::Ingest, Signal::SIGKILL);
                self.await_successor();
            }
        }
    }

    /// Causes one fault, or none, that the leader may survive.
    fn strike_another(&mut self) {
        let follower = (self.leader + self.random.usize(1..3)) % 3;
        match self.random.u8(..12) {
            0 => {
                self.brokers[follower].crash();
                self.pause(2500);
                self.up(follower);
            }
            1 => {
                self.hosts[follower].set_reaches(self.hosts[self.leader].ip, false);
                self.pause(3000);
                self.hosts[follower].set_reaches(self.hosts[self.leader].ip, true);
            }
            2 => {
                let frozen = self.brokers[follower].signal(Role::Ingest, Signal::SIGSTOP);
                self.pause(3000);
                let _ = kill(frozen, Signal::SIGCONT);
            }
            3 => {
                self.etcd.kill(0);
                self.pause(2000);
                self.etcd.start_again(0);
            }
            4 => {
                self.etcd.signal(0, Signal::SIGSTOP);
                self.brokers[self.random.usize(..3)].signal(Role::Ingest, Signal::SIGKILL);
                self.pause(3000);
                self.etcd.signal(0, Signal::SIGCONT);
            }
            5 => {
                self.brokers[self.leader].signal(Role::Shipper, Signal::SIGKILL);
            }
            6..=8 => {
                let broker = &self.brokers[self.random.usize(..3)];
                broker.signal(self.random.choice(broker.roles()).unwrap(), Signal::SIGKILL);
            }
            _ => {}
        }
    }
}

#[test]
fn nothing_is_lost_early_repeated_or_revived_in_failovers() {
    let seed = number_from_env("DUEMQ_SEED", fastrand::u64(..));
    let failovers = number_from_env("DUEMQ_FAILOVERS", 20);
    let hosts = hosts();
    let etcd = Etcd::start(OUTSIDE.into(), 1, &[]);
    let mut brokers = vec![broker_on(&hosts[0], &etcd, "+0")];
    let (leader, epoch) = leader_after(&brokers, 0);
    brokers.extend([broker_on(&hosts[1], &etcd, "+3"), broker_on(&hosts[2], &etcd, "+2h")]);
    let relay = Relay::to(brokers[leader].address());
    let mut cluster =
        Cluster { hosts, brokers, etcd, relay, random: fastrand::Rng::with_seed(seed), leader, epoch };
    cluster.settle(2);

    let mut history = record(cluster.relay.address, seed, || {
        for _ in 0..failovers {
            cluster.pause(1500);
            cluster.strike_another();
            let followers = cluster.random.usize(1..=2);
            cluster.settle(followers);
            cluster.strike_the_leader();
            cluster.settle(1);
        }
        cluster.settle(2);
        Vec::new()
    });
    history.clock_error = TOLERATED_SKEW;
    println!("{failovers} failovers were forced, and the group is in epoch {}", cluster.epoch);
    judge(&history, &cluster.brokers[cluster.leader]);
    for broker in &cluster.brokers {
        broker.json(&["verify"]);
        let log = broker.log();
        let is_unexpected = |line: &&str| {
            line.contains(" ERROR ")
                && !line.contains("the clock has leapt")
                && !line.contains("requests are refused")
        };
        assert_eq!(
            log.lines()
                .find(|line| is_unexpected(line) || line.contains("rebuil") || line.contains("copied anew")),
            None
        );
    }
}
