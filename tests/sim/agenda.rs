//! The course of a run: bursts of requests and faults with gaps between them, and then the test of liveness.

use std::time::Duration;

use duemq_model::link::Role;

use crate::faults::Remedy;
use crate::random::Random;
use crate::scenario::Workload;
use crate::time::{MILLISECOND, SECOND, SimTime};
use crate::trace::trace;
use crate::world::{Event, World};

/// The time that a healthy broker gets for each stage at the end of a run.
const STAGE_TIMEOUT: Duration = Duration::from_secs(300);
/// How often the broker is asked whether anything is pending. Each wait is four times as long as the
/// last, so together they outlast every delay.
const MAX_SETTLING_POLLS: u32 = 18;

pub struct Agenda {
    stage: Stage,
    stage_started: SimTime,
    bursts_left: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Burst {
        steps_left: u32,
    },
    Gap,
    /// The faults have stopped. The clients finish what they began, and the operator lifts all brakes.
    Healing,
    /// Time moves on until nothing is pending. The operator ends each hold that the broker reports.
    Settling {
        polls: u32,
    },
    /// The consumers read every queue once more, from its start.
    Auditing,
    Over,
    /// The broker refuses to start on what is left of its log.
    GivenUp,
}

impl Agenda {
    pub fn new(workload: &Workload) -> Agenda {
        Agenda { stage: Stage::Gap, stage_started: SimTime::default(), bursts_left: workload.bursts }
    }

    /// Whether the faults have stopped for good.
    pub fn is_healed(&self) -> bool {
        !matches!(self.stage, Stage::Burst { .. } | Stage::Gap)
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Over | Stage::GivenUp)
    }

    pub fn is_given_up(&self) -> bool {
        self.stage == Stage::GivenUp
    }

    pub fn give_up(&mut self) {
        self.stage = Stage::GivenUp;
    }
}

impl World {
    /// Takes the next step, and schedules the one after it.
    pub fn follow_agenda(&mut self) {
        let pause = match self.agenda.stage {
            Stage::Burst { steps_left: 0 } => self.begin_gap(),
            Stage::Burst { steps_left } => {
                self.agenda.stage = Stage::Burst { steps_left: steps_left - 1 };
                self.take_burst_step()
            }
            Stage::Gap => self.end_gap(),
            Stage::Healing | Stage::Auditing if !self.clients.are_done() => self.wait_for_clients(),
            Stage::Healing if !self.replicas_are_in_sync() => self.wait_for_replicas(),
            Stage::Healing => {
                self.enter(Stage::Settling { polls: 0 });
                Duration::ZERO
            }
            Stage::Settling { polls } if !self.clients.has_seen_nothing_pending() => self.poll_pending(polls),
            Stage::Settling { .. } => {
                self.enter(Stage::Auditing);
                self.begin_audit();
                self.scenario.latencies.sync
            }
            Stage::Auditing | Stage::Over => return self.enter(Stage::Over),
            Stage::GivenUp => return,
        };
        self.schedule(self.now + pause, Event::Agenda);
    }

    fn enter(&mut self, stage: Stage) {
        trace!("=== {stage:?}");
        self.agenda.stage = stage;
        self.agenda.stage_started = self.now;
    }

    fn take_burst_step(&mut self) -> Duration {
        self.note_activity();
        let is_fault = self.rng.percent(self.scenario.fault_percent);
        if let Some(fault) = self.rng.weighted(&self.scenario.faults).filter(|_| is_fault) {
            self.inject(fault);
        } else if let Some(operation) = self.rng.weighted(&self.scenario.workload.operations) {
            self.begin_operation(operation);
        }
        // Some steps come at the same instant, so that one turn of ingest has many requests.
        if self.rng.percent(25) {
            Duration::ZERO
        } else {
            self.rng.span(MILLISECOND / 100, self.scenario.workload.pace)
        }
    }

    /// Half of the gaps pass with a fault that lasts all the while.
    fn begin_gap(&mut self) -> Duration {
        self.enter(Stage::Gap);
        let gap = self.rng.span(SECOND, self.scenario.workload.horizon);
        let host = self.random_host();
        match self.rng.u32(..8) {
            0 => self.cut_power(host, gap),
            1 => {
                for role in self.hosts[host.0].roles() {
                    self.freeze(host, role, gap);
                }
            }
            2 | 3 => {
                let roles = self.hosts[host.0].roles();
                let schedulers: Vec<_> =
                    roles.into_iter().filter(|role| matches!(role, Role::Scheduler(_))).collect();
                if let Some(scheduler) = self.rng.choice(schedulers) {
                    self.freeze(host, scheduler, gap);
                }
            }
            _ => {}
        }
        gap
    }

    fn end_gap(&mut self) -> Duration {
        self.note_activity();
        if self.agenda.bursts_left > 0 {
            self.agenda.bursts_left -= 1;
            let steps_left = self.rng.u32(1..=self.scenario.workload.max_steps_per_burst);
            self.enter(Stage::Burst { steps_left });
        } else {
            self.enter(Stage::Healing);
            self.heal();
            if self.judge.has_lost_records() {
                self.distrust_brakes();
            }
            self.lift_brakes();
        }
        Duration::ZERO
    }

    /// Every request gets a response or loses its connection.
    fn wait_for_clients(&mut self) -> Duration {
        let waited = self.now - self.agenda.stage_started;
        assert!(
            waited < STAGE_TIMEOUT,
            "the faults have stopped, and clients still wait: {:?}",
            self.clients
        );
        self.note_activity();
        (waited / 2).max(self.scenario.latencies.sync)
    }

    /// One replica leads, and all others catch up with it.
    fn wait_for_replicas(&self) -> Duration {
        let waited = self.now - self.agenda.stage_started;
        assert!(waited < STAGE_TIMEOUT, "the faults have stopped, and the replicas do not get in sync");
        (waited / 4).max(200 * MILLISECOND)
    }

    /// Once all is due, everything pending is released.
    fn poll_pending(&mut self, polls: u32) -> Duration {
        assert!(
            polls < MAX_SETTLING_POLLS,
            "the faults have stopped, and messages stay pending: {:?}",
            self.clients
        );
        self.agenda.stage = Stage::Settling { polls: polls + 1 };
        self.note_activity();
        self.plan_end_of_holds();
        self.ask_what_is_pending();
        Duration::from_millis(250 << (2 * polls))
    }

    /// Ends every fault at once.
    fn heal(&mut self) {
        for host in self.host_ids() {
            self.apply_remedy(Remedy::PowerOn(host));
            self.apply_remedy(Remedy::MakeRoom(host));
            self.apply_remedy(Remedy::CorrectClock(host));
            for role in self.hosts[host.0].roles() {
                self.apply_remedy(Remedy::Thaw(host, role));
                self.set_trap(host, role, None);
            }
        }
    }
}
