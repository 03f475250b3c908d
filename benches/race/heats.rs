//! One round of measurements on one broker.

use std::thread::sleep;
use std::time::Duration;

use duemq_client::bench::{Arrivals, ClosedLoopLoad, DelayPlan, Workload};
use duemq_host::clock::wall_time;
use duemq_model::units::Time;

use super::contender::{Contender, DUEMQ, Flush};
use super::table::{Figure, Table};
use crate::host;
use crate::load::{MANY, ONE_SECOND_TIMER, course, timetable};

/// Level 2 is five seconds, so nothing falls due while it runs.
pub const SENDS: ClosedLoopLoad =
    ClosedLoopLoad { delay: DelayPlan::Level(2), duration: Duration::from_millis(2500), ..MANY };
pub const SINGLE: ClosedLoopLoad =
    ClosedLoopLoad { connections: 1, in_flight: 1, duration: Duration::from_secs(1), ..SENDS };

/// Has a JVM compile its sends, releases and pulls.
pub fn warm_up(contender: &Contender) {
    let seconds = if contender.name == DUEMQ { 1 } else { 8 };
    let flood = ClosedLoopLoad {
        delay: DelayPlan::Level(1),
        duration: Duration::from_secs(seconds),
        max_messages: 200_000,
        ..MANY
    };
    let course = course(contender.address);
    let mut last_due = flood.send(&course).unwrap().last_due;
    if contender.has_timers() && contender.flush == Flush::Async {
        last_due = ClosedLoopLoad { delay: ONE_SECOND_TIMER, max_messages: 50_000, ..flood }
            .send(&course)
            .unwrap()
            .last_due;
    }
    course.collect(last_due).unwrap();
}

pub struct Heat<'a> {
    pub contender: &'a Contender,
    pub table: &'a mut Table,
}

impl Heat<'_> {
    pub fn run(&mut self) {
        self.settle();
        let steady = self.lateness(1000, DelayPlan::Level(1));
        self.note(Figure::Median, steady.percentile(50));
        self.note(Figure::P99, steady.percentile(99));
        let busy = self.lateness(10_000, DelayPlan::Level(1));
        self.note(Figure::BusyMedian, busy.percentile(50));
        self.note(Figure::BusyP99, busy.percentile(99));
        self.single_and_flooded();
        self.send_and_release();
        // Under SYNC_FLUSH, RocketMQ waits for the disk after each timer.
        if self.contender.has_timers() && self.contender.flush == Flush::Async {
            let median = self.lateness(1000, ONE_SECOND_TIMER).percentile(50);
            self.note(Figure::TimerMedian, median);
            self.burst();
        }
        self.settle();
    }

    fn note(&mut self, figure: Figure, value: f64) {
        self.table.add(self.contender, figure, value);
    }

    fn check(&mut self, course: &Workload, last_due: Time) {
        self.table.count(self.contender, course.sent(), course.collect(last_due).unwrap().faults);
    }

    /// Returns the bytes written so far.
    fn settle(&self) -> u64 {
        host::settle(&self.contender.processes());
        host::bytes_written()
    }

    fn lateness(&mut self, per_second: u32, delay: DelayPlan) -> Arrivals {
        let (rate, arrivals) =
            timetable(per_second, delay, 2).measure(&course(self.contender.address)).unwrap();
        self.table.count(self.contender, rate.count, arrivals.faults);
        arrivals
    }

    /// The flood runs as fast as the broker takes it, from before the first probe is due until after the last.
    fn single_and_flooded(&mut self) {
        let course = course(self.contender.address);
        self.note(Figure::Single, SINGLE.send(&course).unwrap().per_second());
        let flood =
            ClosedLoopLoad { max_messages: 1_200_000, duration: Duration::from_millis(2100), ..SENDS };
        let (sent, arrivals) = std::thread::scope(|scope| {
            let flooding = scope.spawn(|| {
                sleep(Duration::from_millis(950));
                flood.send(&course).unwrap()
            });
            let arrivals = self.lateness(1000, DelayPlan::Level(1));
            (flooding.join().unwrap(), arrivals)
        });
        self.note(Figure::FloodedP99, arrivals.percentile(99));
        self.check(&course, sent.last_due);
    }

    /// The broker is frozen while the messages fall due.
    fn send_and_release(&mut self) {
        let (course, processes) = (course(self.contender.address), self.contender.processes());
        let mut client = course.target.connect().unwrap();
        let (written, cpu) = (self.settle(), host::cpu_time(&processes));
        let sent = SENDS.send(&course).unwrap();
        let memory = host::anonymous_mebibytes(&processes);
        host::settle(&processes);
        let count = sent.count as f64;
        self.note(Figure::Sends, sent.per_second());
        self.note(Figure::Cpu, (host::cpu_time(&processes) - cpu).as_secs_f64() * 1e6 / count);
        assert_eq!(course.released(&mut client).unwrap(), 0, "sending took too long");
        self.contender.freeze();
        sleep((sent.last_due + Duration::from_millis(100)).since(wall_time()));
        let thawed = wall_time();
        self.contender.thaw();
        let took = course.await_release(&mut client, thawed).unwrap().since(thawed);
        self.note(Figure::Overdue, count / took.as_secs_f64());
        self.note(Figure::Memory, memory.max(host::anonymous_mebibytes(&processes)));
        self.note(Figure::Bytes, (self.settle() - written) as f64 / count);
        self.check(&course, sent.last_due);
    }

    fn burst(&mut self) {
        // At the end of one of RocketMQ's steps of 100 ms, so that it loses no time waiting for that.
        let (course, due) =
            (course(self.contender.address), Time::from_millis(wall_time().millis() / 100 * 100 + 5099));
        let count = ClosedLoopLoad { delay: DelayPlan::At(due), ..SENDS }.send(&course).unwrap().count;
        let took = course.await_release(&mut course.target.connect().unwrap(), due).unwrap().since(due);
        self.note(Figure::Burst, count as f64 / took.as_secs_f64());
        self.check(&course, due);
    }
}
