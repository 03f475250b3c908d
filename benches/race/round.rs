//! One round of the race against RocketMQ, on one broker.

use std::thread::{scope, sleep};
use std::time::Duration;

use duemq_client::bench::{Arrivals, ClosedLoopLoad, DelayPlan, Workload};
use duemq_host::clock::wall_time;
use duemq_model::units::Time;

use super::brokers::BrokerUnderTest;
use super::figure::Figure;
use super::table::Table;
use crate::host;
use crate::load::{HEADLINE, ONE_SECOND_TIMER, new_workload, steady};

/// Many sends in flight. Level 2 is five seconds, so nothing falls due while this load runs.
pub const PIPELINED: ClosedLoopLoad =
    ClosedLoopLoad { delay: DelayPlan::Level(2), duration: Duration::from_millis(2500), ..HEADLINE };
/// One send at a time.
pub const SINGLE: ClosedLoopLoad =
    ClosedLoopLoad { connections: 1, in_flight: 1, duration: Duration::from_secs(1), ..PIPELINED };

/// Sends, releases and pulls for a while, so that a JVM has compiled the code for those.
pub fn warm_up(broker: &BrokerUnderTest) {
    let duration = Duration::from_secs(if broker.product.is_duemq() { 1 } else { 8 });
    let workload = new_workload(broker.address);
    let levels = ClosedLoopLoad { delay: DelayPlan::Level(1), duration, max_messages: 200_000, ..HEADLINE };
    let mut last_due = levels.send(&workload).unwrap().last_due;
    if broker.measures_timers() {
        let timers = ClosedLoopLoad { delay: ONE_SECOND_TIMER, max_messages: 50_000, ..levels };
        last_due = timers.send(&workload).unwrap().last_due;
    }
    workload.collect(last_due).unwrap();
}

/// Takes every measurement once, and notes the figures in a table.
pub struct Round<'a> {
    pub broker: &'a BrokerUnderTest,
    pub table: &'a mut Table,
}

impl Round<'_> {
    pub fn run(&mut self) {
        self.settle();
        let calm = self.lateness(1000, DelayPlan::Level(1));
        self.note(Figure::Median, calm.percentile(50));
        self.note(Figure::P99, calm.percentile(99));
        let busy = self.lateness(10_000, DelayPlan::Level(1));
        self.note(Figure::BusyMedian, busy.percentile(50));
        self.note(Figure::BusyP99, busy.percentile(99));
        self.single_sends_and_lateness_beside_a_flood();
        self.pipelined_sends_and_their_release();
        if self.broker.measures_timers() {
            let timers = self.lateness(1000, ONE_SECOND_TIMER);
            self.note(Figure::TimerMedian, timers.percentile(50));
            self.burst();
        }
        self.settle();
    }

    fn lateness(&mut self, per_second: u32, delay: DelayPlan) -> Arrivals {
        let workload = new_workload(self.broker.address);
        let (sent, arrivals) = steady(per_second, delay, 2).measure(&workload).unwrap();
        self.table.add_checked(self.broker, sent.count, arrivals.faults);
        arrivals
    }

    /// The two share a workload, so that its messages are waited for only once.
    fn single_sends_and_lateness_beside_a_flood(&mut self) {
        let workload = new_workload(self.broker.address);
        self.note(Figure::Single, SINGLE.send(&workload).unwrap().per_second());

        // The flood runs from just before the first probe is due until after the last.
        let flood =
            ClosedLoopLoad { max_messages: 1_200_000, duration: Duration::from_millis(2100), ..PIPELINED };
        let flooded = scope(|scope| {
            let flooding = scope.spawn(|| {
                sleep(Duration::from_millis(950));
                flood.send(&workload).unwrap()
            });
            let arrivals = self.lateness(1000, DelayPlan::Level(1));
            self.note(Figure::FloodedP99, arrivals.percentile(99));
            flooding.join().unwrap()
        });
        self.consume_and_check(&workload, flooded.last_due);
    }

    fn pipelined_sends_and_their_release(&mut self) {
        let workload = new_workload(self.broker.address);
        let mut client = workload.target.connect().unwrap();
        let processes = self.broker.processes();
        self.settle();
        let written_before = host::bytes_written();

        let mut memory_after_sends = 0.0;
        let (cpu_micros, sent) = host::cpu_micros_during(&processes, || {
            let sent = PIPELINED.send(&workload).unwrap();
            memory_after_sends = host::anonymous_mebibytes(&processes);
            sent
        });
        let count = sent.count as f64;
        self.note(Figure::Sends, sent.per_second());
        self.note(Figure::CpuPerSend, cpu_micros / count);
        assert_eq!(workload.released(&mut client).unwrap(), 0, "sending took too long");

        // The broker is frozen while the messages fall due, so that all are overdue at once.
        self.broker.freeze();
        sleep((sent.last_due + Duration::from_millis(100)).since(wall_time()));
        let thawed = wall_time();
        self.broker.thaw();
        let took = workload.await_release(&mut client, thawed).unwrap().since(thawed);
        self.note(Figure::Overdue, count / took.as_secs_f64());
        self.note(Figure::Memory, host::anonymous_mebibytes(&processes).max(memory_after_sends));

        self.settle();
        self.note(Figure::Bytes, (host::bytes_written() - written_before) as f64 / count);
        self.consume_and_check(&workload, sent.last_due);
    }

    fn burst(&mut self) {
        let workload = new_workload(self.broker.address);
        // The timers are due at the end of one of RocketMQ's steps of 100 ms, so that it need not wait for
        // that.
        let due = Time::from_millis(wall_time().millis() / 100 * 100 + 5099);
        let sent = ClosedLoopLoad { delay: DelayPlan::At(due), ..PIPELINED }.send(&workload).unwrap();
        let released = workload.await_release(&mut workload.target.connect().unwrap(), due).unwrap();
        self.note(Figure::Burst, sent.count as f64 / released.since(due).as_secs_f64());
        self.consume_and_check(&workload, due);
    }

    fn note(&mut self, figure: Figure, value: f64) {
        self.table.add(self.broker, figure, value);
    }

    fn consume_and_check(&mut self, workload: &Workload, last_due: Time) {
        let arrivals = workload.collect(last_due).unwrap();
        self.table.add_checked(self.broker, workload.sent(), arrivals.faults);
    }

    /// Waits until the broker is idle, and what it has written is on the disk.
    fn settle(&self) {
        host::settle(&self.broker.processes());
        host::write_back();
    }
}
