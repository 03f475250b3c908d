//! The faults that a run can have, and how each begins and ends.

mod clock;
mod damage;
mod old_copy;

use std::time::Duration;

use duemq_model::link::Role;

pub use clock::ClockEvidence;
pub use damage::Flaw;
pub use old_copy::OldCopy;

use crate::disk::{Trap, TrapKind};
use crate::host::{Death, HostId, MIN_FREE_BYTES};
use crate::random::Random;
use crate::time::MILLISECOND;
use crate::trace::trace;
use crate::world::{Event, World};

/// The longest that a fault lasts within a burst.
const MAX_FAULT_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Fault {
    /// A process is killed between two of its steps.
    Kill,
    /// A process is killed at one of its next calls to the disk.
    KillInside,
    /// A process is killed, and its successor too, at one of its first calls to the disk.
    KillTwice,
    /// A process is killed, or its host loses power, inside the next compaction.
    KillInCompaction,
    Freeze,
    GracefulStop,
    PowerCut,
    /// The power is cut at one of a process's next calls to the disk.
    PowerCutInside,
    FailedWrite,
    FailedSync,
    FullDisk,
    /// An index or a sorted run is damaged. The broker makes those again from the log.
    IndexDamage,
    /// Any other file of the store is damaged, lost, cut or replaced by an older one.
    LogDamage,
    /// The same, also where a single broker has no parity to mend it from.
    DamageBeyondRepair,
    /// A backup is restored, or the log or a replica's whole disk is put back as it once was.
    OldCopy,
    /// The wall clock steps either way, by so little that the broker follows it.
    ClockStep,
    /// The wall clock leaps ahead. Later it returns, or an operator accepts it.
    ClockLeap,
    /// A host boots with its clock wrong by up to a year.
    WrongClockAtBoot,
    /// A client's connection is reset, so that its responses are lost.
    ConnectionReset,
    /// A client stops reading its responses for a while.
    DeafClient,

    /// A host is cut off from others and perhaps from etcd, in one direction or both.
    Partition,
    /// A follower's connection to its leader is reset.
    ReplicaReset,
    EtcdOutage,
    /// Calls to etcd fail, and writes that have failed take effect at once or later.
    FlakyEtcd,
    /// The leader is killed, frozen, stopped or isolated, or its host loses power.
    LeaderLoss,
    /// The leader's host loses power just after its likely successor was damaged, and no shipper answers.
    DamagedSuccessor,
    /// All hosts lose power at once.
    SiteOutage,
    /// An operator has another replica lead.
    Handover,
    /// A replica starts again with an empty disk.
    NewDisk,
}

impl Fault {
    /// The faults of one host, each with its usual weight.
    pub const SURVIVED: &[(Fault, u32)] = &[
        (Fault::Kill, 30),
        (Fault::KillInside, 20),
        (Fault::KillTwice, 10),
        (Fault::KillInCompaction, 3),
        (Fault::Freeze, 6),
        (Fault::GracefulStop, 4),
        (Fault::PowerCut, 8),
        (Fault::PowerCutInside, 10),
        (Fault::FailedWrite, 4),
        (Fault::FailedSync, 6),
        (Fault::FullDisk, 2),
        (Fault::IndexDamage, 5),
        (Fault::LogDamage, 6),
        (Fault::DamageBeyondRepair, 3),
        (Fault::OldCopy, 2),
        (Fault::ClockStep, 2),
        (Fault::ClockLeap, 4),
        (Fault::WrongClockAtBoot, 3),
        (Fault::ConnectionReset, 4),
        (Fault::DeafClient, 2),
    ];

    /// The same for the faults that only a broker with replicas can have, or that it has more often.
    pub const BETWEEN_HOSTS: &[(Fault, u32)] = &[
        (Fault::Partition, 30),
        (Fault::ReplicaReset, 6),
        (Fault::EtcdOutage, 4),
        (Fault::FlakyEtcd, 10),
        (Fault::LeaderLoss, 40),
        (Fault::DamagedSuccessor, 40),
        (Fault::SiteOutage, 6),
        (Fault::Handover, 30),
        (Fault::NewDisk, 6),
        (Fault::LogDamage, 15),
        (Fault::OldCopy, 20),
    ];
}

/// The end of a fault that lasts. It does nothing if that fault is over already.
#[derive(Clone, Copy, Debug)]
pub enum Remedy {
    PowerOn(HostId),
    Thaw(HostId, Role),
    MakeRoom(HostId),
    /// The clock that has leapt is put right.
    CorrectClock(HostId),
    /// The clock that has leapt stays so, and an operator accepts it.
    AcceptClock(HostId),
}

impl World {
    pub fn random_host(&mut self) -> HostId {
        HostId(self.rng.usize(..self.hosts.len()))
    }

    pub fn inject(&mut self, fault: Fault) {
        let host = self.random_host();
        let Some(role) = self.random_role(host) else { return };
        let duration = self.rng.span(MILLISECOND, MAX_FAULT_TIME);
        let downtime = self.latency(self.scenario.latencies.restart);
        trace!("fault {fault:?}, aimed at {role} of {host}");
        self.judge.has_met_damage |= matches!(
            fault,
            Fault::IndexDamage
                | Fault::LogDamage
                | Fault::DamageBeyondRepair
                | Fault::DamagedSuccessor
                | Fault::OldCopy
        );
        match fault {
            Fault::Kill => self.kill(host, role),
            Fault::KillInside => self.set_random_trap(host, role, TrapKind::Kill),
            Fault::KillTwice => {
                self.kill(host, role);
                let kind = self.rng.pick(&[TrapKind::Kill, TrapKind::Kill, TrapKind::PowerCut]);
                self.set_random_trap(host, role, kind);
            }
            Fault::KillInCompaction => {
                let kind = self.rng.pick(&[TrapKind::Kill, TrapKind::PowerCut, TrapKind::FailSync]);
                self.hosts[host.0].compaction_trap = Some(self.random_trap(kind));
            }
            Fault::Freeze => self.freeze(host, role, duration),
            Fault::GracefulStop => self.ask_to_stop(host, role),
            Fault::PowerCut => self.cut_power(host, downtime),
            Fault::PowerCutInside => self.set_random_trap(host, role, TrapKind::PowerCut),
            Fault::FailedWrite => self.set_random_trap(host, role, TrapKind::FailWrite),
            Fault::FailedSync => self.set_random_trap(host, role, TrapKind::FailSync),
            Fault::FullDisk => self.fill_disk(host, duration),
            Fault::IndexDamage => self.damage_index(host),
            Fault::LogDamage | Fault::DamageBeyondRepair => self.damage_log(host, downtime),
            Fault::OldCopy => self.put_back_old_copy(host, downtime),
            Fault::ClockStep => self.step_clock(host),
            Fault::ClockLeap => self.leap_clock(host, duration),
            Fault::WrongClockAtBoot => self.boot_with_wrong_clock(host, downtime, duration),
            Fault::ConnectionReset => self.reset_random_connection(),
            Fault::DeafClient => self.deafen_random_client(duration),
            Fault::Partition
            | Fault::ReplicaReset
            | Fault::EtcdOutage
            | Fault::FlakyEtcd
            | Fault::LeaderLoss
            | Fault::DamagedSuccessor
            | Fault::SiteOutage
            | Fault::Handover
            | Fault::NewDisk => self.inject_between_hosts(fault),
        }
    }

    pub fn apply_remedy(&mut self, remedy: Remedy) {
        trace!("{remedy:?}");
        self.note_activity();
        match remedy {
            Remedy::PowerOn(host) if !self.hosts[host.0].is_on => self.boot(host),
            Remedy::PowerOn(_) => {}
            Remedy::Thaw(host, role) => self.thaw(host, role),
            Remedy::MakeRoom(host) => {
                self.hosts[host.0].disk.make_room();
                self.hosts[host.0].is_disk_full = false;
                self.review_health();
            }
            Remedy::CorrectClock(host) => self.hosts[host.0].clock.return_from_leap(),
            Remedy::AcceptClock(host) => self.keep_leap(host),
        }
    }

    /// Ingest is hit most often, since it has the most to lose. `None` for a host that is off.
    fn random_role(&mut self, host: HostId) -> Option<Role> {
        let weight = |role| match role {
            Role::Ingest => (role, 8),
            Role::Dispatcher => (role, 4),
            _ => (role, 1),
        };
        let roles: Vec<_> = self.hosts[host.0].roles().into_iter().map(weight).collect();
        self.rng.weighted(&roles)
    }

    pub fn kill(&mut self, host: HostId, role: Role) {
        if let Some(process) = self.running_process(host, role) {
            self.end_process(process, Death::Killed);
        }
    }

    fn random_trap(&mut self, kind: TrapKind) -> Trap {
        Trap { kind, calls_left: self.rng.magnitude(1, 31) as u32 - 1 }
    }

    /// Only ingest and the dispatcher write, so a trap that was aimed at a reader goes to ingest.
    fn set_random_trap(&mut self, host: HostId, role: Role, kind: TrapKind) {
        let writer = if role == Role::Dispatcher { role } else { Role::Ingest };
        let trap = self.random_trap(kind);
        self.set_trap(host, writer, Some(trap));
    }

    fn fill_disk(&mut self, host: HostId, duration: Duration) {
        // So little is spare that the largest topics are over their share.
        let nearly_nothing = MIN_FREE_BYTES as usize + self.rng.usize(..32 << 10);
        let free = self.rng.pick(&[0, 0, 4 << 10, nearly_nothing, nearly_nothing, 3 << 20]);
        self.hosts[host.0].disk.fill(free);
        self.hosts[host.0].is_disk_full = true;
        self.judge.has_disk_been_tight = true;
        self.review_health();
        self.schedule(self.now + duration, Event::Remedy(Remedy::MakeRoom(host)));
    }
}
