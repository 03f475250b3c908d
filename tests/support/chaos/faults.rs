//! The faults of a single broker: its processes are killed, frozen and restarted, and its power is cut.

use std::thread::sleep;
use std::time::Duration;

use duemq_host::clock::wall_time;
use duemq_model::link::Role;
use duemq_model::units::Time;
use nix::sys::signal::{Signal, kill};

use super::{judge, record};
use crate::support::broker::Broker;

/// A chaos run on one broker. It lasts until both counts of faults are reached.
pub struct Chaos<'a> {
    pub seed: u64,
    /// How many single processes get `SIGKILL`. Other faults come in between, and are not counted.
    pub kills: u32,
    pub power_cuts: u32,
    /// Throws away what the disk was not told to keep. The broker is dead when this is called.
    pub cut_power: &'a dyn Fn(),
}

impl Chaos<'_> {
    /// Panics if the broker breaks a promise or logs an error.
    pub fn run(&self, broker: &mut Broker) {
        let history = record(broker.address(), self.seed, || self.make_faults(broker));
        judge(&history, broker);
        broker.assert_no_error();
    }

    /// Returns the times of the power cuts.
    fn make_faults(&self, broker: &mut Broker) -> Vec<Time> {
        let mut random = fastrand::Rng::with_seed(self.seed);
        let mut kills = 0;
        let mut cuts = Vec::new();
        while kills < self.kills || cuts.len() < self.power_cuts as usize {
            sleep(Duration::from_millis(random.u64(..150)));
            // Ingest has the most to lose, so it gets a third of the faults beyond its share.
            let hits_ingest = random.u8(..3) == 0;
            let role = if hits_ingest { Role::Ingest } else { random.choice(broker.roles()).unwrap() };
            if self.is_power_cut_due(kills, cuts.len() as u32) && random.bool() {
                broker.crash();
                cuts.push(wall_time());
                (self.cut_power)();
                broker.up();
                continue;
            }
            match random.u8(..20) {
                0 => {
                    broker.crash();
                    broker.up();
                }
                1..=2 => {
                    broker.signal(role, Signal::SIGTERM);
                }
                3..=6 => {
                    let pid = broker.signal(role, Signal::SIGSTOP);
                    sleep(Duration::from_millis(random.u64(..300)));
                    let _ = kill(pid, if random.bool() { Signal::SIGCONT } else { Signal::SIGKILL });
                }
                _ => {
                    broker.signal(role, Signal::SIGKILL);
                    kills += 1;
                }
            }
        }
        cuts
    }

    /// The power cuts are spread evenly among the kills.
    fn is_power_cut_due(&self, kills_so_far: u32, cuts_so_far: u32) -> bool {
        cuts_so_far < self.power_cuts && kills_so_far * self.power_cuts >= self.kills * cuts_so_far
    }
}
