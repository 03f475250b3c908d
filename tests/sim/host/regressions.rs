//! The faults of the product that the simulator has found, each as a short script that needs no seed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use duemq_core::command::Command;
use duemq_core::replication::WonElection;
use duemq_core::reply::Receipt;
use duemq_core::{Error, Input, Output, Phase, SessionId};
use duemq_model::admin::{Action, ActionRequest, MessageSelector};
use duemq_model::entry::Parked;
use duemq_model::lane::Lane;
use duemq_model::link::{Done, IndexProgress, Outcome, Resolved, Role, ToScheduler};
use duemq_model::properties;
use duemq_model::replication::{Membership, ReplicaGroup};
use duemq_model::segment::StoreSecret;
use duemq_model::settings::Flush;
use duemq_model::state::HoldCause;
use duemq_model::units::{MIB, Position};
use duemq_node::replication::{Leadership, MembershipError, Promotion, ReplicaFetcher};
use duemq_node::{Leader, LeaderSetup, NodeError, Recovery};
use duemq_store::{Layout, Log, OpenMode, SegmentName, Store, parity, side_file};
use fastrand::Rng;

use super::environment::SimEnvironment;
use super::sessions::Sessions;
use super::{HOME, Host, HostId, STORE};
use crate::clients::{FromClient, OutgoingMessage, Request, Response, ToClient};
use crate::disk::{Disk, DiskSettings, Trap, TrapKind};
use crate::message::{Body, MessageNumber, Topic, TopicQueue};
use crate::replication::is_replicated;
use crate::scenario::Scenario;
use crate::time::{HOUR, SECOND, SimTime, YEAR};
use crate::world::World;

const PRODUCER: SessionId = 1;
const OPERATOR: SessionId = 2;

/// An ingest without workers, whose tasks end at once.
struct LoneIngest {
    host: Host,
    leader: Leader,
    sessions: Sessions,
    environment: SimEnvironment,
    now: SimTime,
    requests_sent: i32,
    /// After a failure, a real ingest would have ended.
    has_failed: bool,
}

impl LoneIngest {
    fn start() -> LoneIngest {
        LoneIngest::start_on(Host::new(&scenario(), &mut Rng::with_seed(0)))
    }

    fn start_on(host: Host) -> LoneIngest {
        LoneIngest::lead(host, Leadership::alone()).unwrap()
    }

    fn lead(host: Host, leadership: Leadership) -> Result<LoneIngest, NodeError> {
        let scenario = scenario();
        host.disk.enter(None);
        let store =
            Store { layout: host.layout.clone(), secret: StoreSecret(1), storage: host.disk.storage() };
        store.layout.create_directories(&*store.storage).unwrap();
        let setup = LeaderSetup {
            store,
            settings: scenario.settings,
            min_free_bytes: Some(MIB),
            dirty_budget: MIB,
            leadership,
            metrics: host.ingest_metrics.clone(),
            mender: host.mender.clone(),
            boot_id: host.clock.boot_id(),
            is_clock_synchronised: false,
            seed: 0,
        };
        let now = SimTime::default();
        let recovery = Recovery::run(setup, &|| {})?;
        let leader = recovery.lead(host.clock.now(now), scenario.live_settings)?;
        let environment = SimEnvironment::new(Duration::ZERO, 0);
        Ok(LoneIngest {
            host,
            leader,
            sessions: Sessions::default(),
            environment,
            now,
            requests_sent: 0,
            has_failed: false,
        })
    }

    /// An ingest with one message that is due in an hour.
    fn with_a_timer() -> LoneIngest {
        let mut ingest = LoneIngest::start();
        let send = ingest.send(PRODUCER, send_to_scratch(&[(properties::DELAY_MILLIS, "3600000")]));
        ingest.await_response(send);
        ingest
    }

    fn holds(&self) -> Vec<HoldCause> {
        self.leader.core().state().doubts.holds.iter().map(|hold| hold.cause).collect()
    }

    fn step(&mut self, input: Input) {
        let now = self.host.clock.now(self.now);
        self.has_failed = self.has_failed
            || self.leader.step(now, input, &mut self.sessions, &mut self.environment).is_err();
    }

    /// Returns the request's number.
    fn send(&mut self, session: SessionId, request: Request) -> i32 {
        self.requests_sent += 1;
        let id = self.requests_sent;
        self.sessions.accept(session);
        FromClient::Request { id, wants_response: true, request }
            .into_input(session, |input| self.step(input));
        id
    }

    /// Takes a turn each second until the request has its response.
    fn await_response(&mut self, request: i32) -> Response {
        for _ in 0..10 {
            self.take_turn();
            for (_, message) in self.sessions.flushed.drain(..) {
                match message {
                    ToClient::Response { id, response } if id == request => return response,
                    _ => {}
                }
            }
            self.now = self.now + SECOND;
        }
        panic!("request {request} got no response");
    }

    fn take_turn(&mut self) {
        for phase in [Phase::ServePeers, Phase::ResumeRequests, Phase::Finish] {
            self.step(Input::Phase(phase));
        }
        let now = self.host.clock.now(self.now);
        while let Some((number, _)) = self.environment.new_tasks.pop() {
            self.environment.run_task(number);
            if let Some(outcome) = self.environment.take_outcome(number) {
                self.has_failed = self.has_failed
                    || self
                        .leader
                        .finish_task(now, outcome, &mut self.sessions, &mut self.environment)
                        .is_err();
            }
        }
        self.sessions.flush(self.leader.core().committed());
    }
}

/// A send waits for the disk, and records expire after a second.
fn scenario() -> Scenario {
    let mut scenario = Scenario::choose(&mut Rng::with_seed(0), false, &[]);
    scenario.live_settings.retention.keep = SECOND;
    scenario.settings.flush = Flush::Sync;
    scenario
}

fn send_to_scratch(pairs: &[(&str, &str)]) -> Request {
    let body = Body { number: MessageNumber(0), padding: 0 };
    let message = OutgoingMessage { properties: properties::rejoin(pairs.iter().copied()), body };
    Request::Send {
        queue: TopicQueue::first_of(Topic::Scratch),
        messages: vec![message],
        is_batch: false,
        born: SimTime::default().wall(),
    }
}

#[test]
fn waiting_cancel_finds_its_message_in_a_topic_that_was_deleted_and_created_again() {
    let timer = || send_to_scratch(&[(properties::KEYS, "order"), (properties::DELAY_MILLIS, "3600000")]);
    let mut ingest = LoneIngest::start();
    let first = ingest.send(PRODUCER, timer());
    ingest.await_response(first);

    // This request needs delivery, so the producer's line waits until it times out.
    let target = MessageSelector::Positions(vec![Position(0)]);
    ingest.send(PRODUCER, Request::Command(Command::Act(ActionRequest { target, action: Action::Cancel })));
    ingest.send(PRODUCER, timer());
    let cancel = ingest.send(PRODUCER, send_to_scratch(&[(properties::CANCEL_KEY, "order")]));
    ingest.send(OPERATOR, Request::Command(Command::DeleteTopic { topic: Topic::Scratch.name() }));

    let response = ingest.await_response(cancel);
    let Response::Sent(receipts, _) = &response else { panic!("{response:?}") };
    assert!(matches!(receipts[..], [Receipt::Cancelled { count: 1, .. }]), "{receipts:?}");
}

#[test]
fn cancelled_message_does_not_count_as_released_when_it_expires_during_a_search() {
    let cancel = || send_to_scratch(&[(properties::CANCEL_ID, "id")]);
    let mut ingest = LoneIngest::start();
    let timer = send_to_scratch(&[(properties::UNIQUE_KEY, "id"), (properties::DELAY_MILLIS, "3600000")]);
    let send = ingest.send(PRODUCER, timer);
    let Response::Sent(receipts, _) = ingest.await_response(send) else { panic!("the send was refused") };
    let Receipt::Stored { position, .. } = receipts[0] else { panic!("{receipts:?}") };
    let first_cancel = ingest.send(PRODUCER, cancel());
    ingest.await_response(first_cancel);
    let log = Log::open(ingest.leader.store(), ingest.leader.core().committed()).unwrap();
    let mut records = log.scan(position).records();
    let parked = records.find_map(|stored| Parked::of(&stored)).unwrap();

    // After a restart the message is not among the recent keys, so delivery has to find it.
    let mut ingest = LoneIngest::start_on(ingest.host);
    ingest.now = ingest.now + 10 * SECOND;
    ingest.step(Input::PeerConnected(Role::Delivery));
    let second_cancel = ingest.send(PRODUCER, cancel());
    for _ in 0..19 {
        ingest.take_turn();
        ingest.now = ingest.now + SECOND / 10;
    }
    let job = ingest.environment.outputs.iter().find_map(|output| match output {
        Output::ToDelivery(work) => work.jobs.first().map(|&(id, _)| id),
        _ => None,
    });
    let before_compaction = Outcome::Resolved(Resolved { found: vec![parked], ..Resolved::default() });
    ingest.step(Input::FromDelivery(Done::Now(vec![(job.unwrap(), before_compaction)])));

    // The search starts again, and this time delivery is silent.
    let response = ingest.await_response(second_cancel);
    assert!(matches!(response, Response::Refused(Error::Busy(_))), "{response:?}");
}

#[test]
fn scheduler_learns_of_a_timer_whose_dispatcher_died_before_its_report_was_read() {
    let mut ingest = LoneIngest::with_a_timer();
    ingest.step(Input::PeerConnected(Role::Dispatcher));
    ingest.take_turn();

    // The next dispatcher starts from a checkpoint at the log's end, so it has no entries to report.
    ingest.step(Input::PeerConnected(Role::Dispatcher));
    ingest.take_turn();
    let indexed = ingest.leader.core().committed();
    ingest.step(Input::FromDispatcher(IndexProgress {
        indexed,
        ends: Vec::new(),
        repaired: Vec::new(),
        damage: Vec::new(),
    }));
    ingest.step(Input::PeerConnected(Role::Scheduler(Lane::TIMER)));
    ingest.take_turn();

    let visible_timers = ingest.environment.outputs.iter().find_map(|output| match output {
        Output::ToScheduler(Lane::TIMER, ToScheduler::Changed(view)) => view.runs.first().cloned(),
        _ => None,
    });
    assert_eq!(visible_timers, Some(0..1));
}

#[test]
fn log_survives_a_power_cut_after_a_kill_while_its_directory_was_created() {
    let layout = Layout::new(STORE.into(), None);
    let segment = layout.log().join("segment");
    for calls_left in 0..8 {
        for seed in 0..20 {
            let disk = Disk::new(HOME, DiskSettings { sector_len: 512, cold_percent: 0 }, seed);
            let storage = disk.storage();
            disk.enter(Some(Trap { kind: TrapKind::Kill, calls_left }));
            let _ = catch_unwind(AssertUnwindSafe(|| layout.create_directories(&*storage)));

            disk.enter(None);
            layout.create_directories(&*storage).unwrap();
            storage.open(&segment, OpenMode::Create).unwrap();
            storage.sync_directory(layout.log()).unwrap();
            disk.cut_power();
            assert!(storage.exists(&segment), "the kill came after {calls_left} calls");
        }
    }
}

#[test]
fn failed_sync_at_the_end_of_a_segment_is_no_lost_tail() {
    for calls_left in 0..30 {
        let mut ingest = LoneIngest::with_a_timer();
        ingest.host.disk.enter(Some(Trap { kind: TrapKind::FailSync, calls_left }));
        // Retention ends a segment every second.
        for _ in 0..10 {
            ingest.send(PRODUCER, send_to_scratch(&[]));
            ingest.now = ingest.now + SECOND;
            ingest.take_turn();
        }
        assert_eq!(LoneIngest::start_on(ingest.host).holds(), [], "sync {calls_left} has failed");
    }
}

#[test]
fn backup_that_was_made_after_the_clock_stepped_back_starts_with_a_hold() {
    let ingest = LoneIngest::with_a_timer();
    let Store { layout, storage, .. } = ingest.leader.store();
    side_file::write(&**storage, &layout.backup_time(), &(ingest.now.wall() - 100 * SECOND)).unwrap();
    storage.remove_file(&layout.progress()).unwrap();
    assert_eq!(LoneIngest::start_on(ingest.host).holds(), [HoldCause::Restore]);
}

#[test]
fn damage_in_the_last_committed_batch_costs_only_the_record_that_it_hit() {
    let mut ingest = LoneIngest::with_a_timer();
    let timer = || send_to_scratch(&[(properties::DELAY_MILLIS, "3600000")]);
    let first = ingest.send(PRODUCER, timer());
    ingest.send(PRODUCER, timer());
    let Response::Sent(receipts, _) = ingest.await_response(first) else { panic!("the send was refused") };
    let Receipt::Stored { position, .. } = receipts[0] else { panic!("{receipts:?}") };

    let Store { layout, storage, .. } = ingest.leader.store();
    let segment = *SegmentName::list(&**storage, layout.log()).unwrap().last().unwrap();
    let file = storage.open(&segment.path(layout.log()), OpenMode::Write).unwrap();
    file.write_at(&[0xff; 8], position - segment.base).unwrap();
    // There may be no parity yet.
    let _ = storage.remove_file(&parity::path(segment, layout.log()));

    let ingest = LoneIngest::start_on(ingest.host);
    assert_eq!(ingest.leader.core().state().lanes[&Lane::TIMER].end, 3);
    assert!(!ingest.holds().contains(&HoldCause::LostTail));
}

#[test]
fn backup_that_was_made_while_the_clock_was_ahead_is_restored_once_and_proves_no_time() {
    let mut ingest = LoneIngest::with_a_timer();
    let Store { layout, storage, .. } = ingest.leader.store();
    side_file::write(&**storage, &layout.backup_time(), &(ingest.now.wall() + YEAR)).unwrap();
    storage.remove_file(&layout.progress()).unwrap();

    ingest.host.clock.reboot(SimTime::default(), 2);
    ingest.host.clock.leap(YEAR.as_micros() as i64);
    let first = LoneIngest::start_on(ingest.host);
    assert_eq!(first.holds(), [HoldCause::Restore]);
    assert!(first.leader.core().time() < SimTime::default().wall() + HOUR);

    let first_end = first.leader.core().committed();
    let second = LoneIngest::start_on(first.host);
    assert!(second.leader.core().committed() - first_end < 1 << 30, "a second restore has skipped positions");
}

#[test]
fn step_back_counts_once_however_often_the_host_boots_with_that_clock() {
    let mut ingest = LoneIngest::with_a_timer();
    let step = HOUR.as_micros() as i64;
    ingest.host.clock.leap_in_hardware(-step);
    for boot in 2..5 {
        let Store { layout, storage, .. } = ingest.leader.store();
        storage.remove_file(&layout.progress()).unwrap();
        ingest.host.clock.reboot(SimTime::default(), boot);
        ingest = LoneIngest::start_on(ingest.host);
    }
    let doubt = ingest.leader.core().state().doubts.clock.expect("the clock is behind");
    assert_eq!(doubt.stepped_back / step, 1, "{doubt:?}");
}

#[test]
fn replica_whose_last_batch_is_damaged_after_its_ballot_does_not_lead() {
    let ingest = LoneIngest::with_a_timer();
    let end = ingest.leader.core().committed();
    let mut world = World::new((0..).find(|&seed| is_replicated(seed)).unwrap(), &[]);
    world.hosts[0] = ingest.host;
    let setup = world.replica_setup(HostId(0));
    let fetcher = ReplicaFetcher::open(setup, Membership::default(), MIB, 0).unwrap();

    let Store { layout, storage, .. } = ingest.leader.store();
    let segment = *SegmentName::list(&**storage, layout.log()).unwrap().last().unwrap();
    let file = storage.open(&segment.path(layout.log()), OpenMode::Write).unwrap();
    file.write_at(&[0xff; 16], end - segment.base - 16).unwrap();
    let _ = storage.remove_file(&parity::path(segment, layout.log()));

    let record = ReplicaGroup::imposed(fetcher.progress().replica, 0);
    let election = WonElection { record, revision: 1, replaced: None };
    let leadership = fetcher.into_leadership(Promotion::Elected(election)).unwrap();
    let refusal = LoneIngest::lead(world.hosts.remove(0), leadership).err();
    assert!(
        matches!(refusal, Some(NodeError::Membership(MembershipError::ShorterThanElected))),
        "{refusal:?}"
    );
}

#[test]
fn scheduler_learns_of_a_last_message_that_was_damaged_before_it_was_indexed() {
    let mut ingest = LoneIngest::start();
    let send = ingest.send(PRODUCER, send_to_scratch(&[(properties::DELAY, "1")]));
    ingest.await_response(send);
    ingest.step(Input::PeerConnected(Role::Dispatcher));
    ingest.take_turn();

    let indexed = ingest.leader.core().committed();
    let damage = vec![Position(0)];
    let progress = IndexProgress { indexed, ends: Vec::new(), repaired: Vec::new(), damage };
    ingest.step(Input::FromDispatcher(progress));
    ingest.step(Input::PeerConnected(Role::Scheduler(Lane(1))));
    ingest.take_turn();

    let visible = ingest.environment.outputs.iter().find_map(|output| match output {
        Output::ToScheduler(Lane(1), ToScheduler::Changed(view)) => view.runs.first().cloned(),
        _ => None,
    });
    assert_eq!(visible, Some(0..1));
}

#[test]
fn step_back_after_a_long_idle_time_proves_that_time_to_the_next_boot() {
    let mut ingest = LoneIngest::with_a_timer();
    ingest.now = ingest.now + HOUR / 2;
    ingest.host.clock.step(-(5 * SECOND.as_micros() as i64));
    let report = ingest.send(OPERATOR, Request::Command(Command::ReportLevels));
    ingest.await_response(report);

    let recovered = duemq_store::recover(ingest.leader.store(), &|| {}).unwrap();
    let doubt = recovered.state.doubts.clock.expect("the clock is behind");
    assert!(recovered.reached >= doubt.last_step, "{:?} is before {doubt:?}", recovered.reached);
}
