//! A consumer that waits on every queue, and notes when each message arrives.

use std::fmt;
use std::ops::{AddAssign, Range};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duemq_host::clock::wall_time;
use duemq_model::names::TOOLS_GROUP;
use duemq_model::units::Time;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use roaring::RoaringTreemap;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::course::{Course, label};
use crate::{Client, Pull, Pulled};

/// A message is missing once it is this late, and nothing else has come for as long.
const PATIENCE: Duration = Duration::from_secs(15);
const LISTEN: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Faults {
    pub early: u64,
    pub missing: u64,
    pub repeated: u64,
}

impl Faults {
    pub fn is_none(&self) -> bool {
        *self == Faults::default()
    }
}

impl AddAssign for Faults {
    fn add_assign(&mut self, other: Faults) {
        self.early += other.early;
        self.missing += other.missing;
        self.repeated += other.repeated;
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} early, {} missing, {} repeated", self.early, self.missing, self.repeated)
    }
}

#[derive(Default)]
pub struct Arrivals {
    /// Each message's due time, and how many milliseconds after it the message arrived.
    lateness: Vec<(Time, f64)>,
    pub faults: Faults,
}

impl Arrivals {
    /// In milliseconds. Not a number if nothing arrived.
    pub fn percentile(&self, percent: usize) -> f64 {
        let mut millis: Vec<_> = self.lateness.iter().map(|&(_, late)| late).collect();
        let Some(last) = millis.len().checked_sub(1) else { return f64::NAN };
        *millis.select_nth_unstable_by(last * percent / 100, f64::total_cmp).1
    }

    pub fn due_between(&self, times: Range<Time>) -> Arrivals {
        let lateness = self.lateness.iter().copied().filter(|(due, _)| times.contains(due)).collect();
        Arrivals { lateness, faults: self.faults }
    }
}

impl fmt::Display for Arrivals {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [median, p99, worst] = [50, 99, 100].map(|percent| self.percentile(percent));
        write!(f, "median {median:.2} ms, p99 {p99:.2} ms, worst {worst:.1} ms, of {}", self.lateness.len())
    }
}

pub(super) struct Consumer<'a> {
    course: &'a Course,
    client: Client,
    /// The queue of each open pull, and the offset that it asks for.
    pulls: FxHashMap<i32, (u64, u64)>,
    seen: RoaringTreemap,
    last_arrival: Time,
    arrivals: Arrivals,
}

impl Course {
    pub(super) fn consumer(&self) -> Result<Consumer<'_>> {
        let (pulls, seen, arrivals) = Default::default();
        let mut consumer = Consumer {
            course: self,
            client: self.target.connect()?,
            pulls,
            seen,
            last_arrival: wall_time(),
            arrivals,
        };
        self.queues().for_each(|queue| consumer.pull(queue, 0));
        consumer.client.flush()?;
        Ok(consumer)
    }

    /// Consumes all that was sent. None of it is due after `last_due`.
    pub fn collect(&self, last_due: Time) -> Result<Arrivals> {
        self.consumer()?.finish(last_due)
    }

    /// How many messages have entered the queues.
    pub fn released(&self, client: &mut Client) -> Result<u64> {
        self.queues().map(|queue| self.end_of(client, queue)).sum()
    }

    fn end_of(&self, client: &mut Client, queue: u64) -> Result<u64> {
        let (topic, queue) = self.queue(queue);
        client.offset(request::MAX_OFFSET, topic, queue, &[])
    }

    /// Returns the time at which the last message of every queue had been pulled, with no others read.
    pub fn await_release(&self, client: &mut Client, due: Time) -> Result<Time> {
        std::thread::sleep(due.since(wall_time()));
        let (queues, mut last_change) = (self.queues().end, (0, wall_time()));
        for number in self.queues().filter(|&queue| queue < self.sent()) {
            let wanted = (self.sent() - number).div_ceil(queues);
            while let end = self.end_of(client, number)?
                && end < wanted
            {
                last_change = if end == last_change.0 { last_change } else { (end, wall_time()) };
                ensure!(
                    wall_time().since(last_change.1) < PATIENCE,
                    "{} messages of a queue were never released",
                    wanted - end
                );
                std::thread::sleep(Duration::from_millis(3));
            }
            let pulled = client.pull(&self.pull_of(number, wanted - 1))?;
            ensure!(pulled.code == result::SUCCESS, "a released message cannot be pulled");
        }
        Ok(wall_time())
    }

    fn pull_of(&self, queue: u64, offset: u64) -> Pull<'_> {
        let (topic, queue) = self.queue(queue);
        // The Java client's batch size and hold time.
        Pull {
            group: TOOLS_GROUP,
            topic,
            queue,
            offset,
            most: 32,
            hold: Duration::from_secs(15),
            tags: Some("*"),
        }
    }
}

impl Consumer<'_> {
    fn pull(&mut self, queue: u64, offset: u64) {
        self.pulls.insert(self.client.post_pull(&self.course.pull_of(queue, offset)), (queue, offset));
    }

    pub fn listen(&mut self) -> Result<()> {
        let (mut replies, mut arrived) = (Vec::new(), None);
        self.client.read_frames(LISTEN, |frame| {
            if frame.kind == Kind::Reply {
                arrived.get_or_insert_with(wall_time);
                replies.push((frame.opaque, Pulled::from_reply(frame)));
            }
        })?;
        // The broker's clock is this one only on the same host.
        let shares_clock = self.course.target.address.ip().is_loopback();
        for (opaque, pulled) in replies {
            let (queue, _) = self.pulls.remove(&opaque).context("the broker answered a pull twice")?;
            let (pulled, arrived) =
                (pulled.context("the broker refused a pull")?, arrived.unwrap_or_default());
            for message in &pulled.messages {
                let (number, due) = label(&message.body).context("another program sends to the topic")?;
                let Arrivals { lateness, faults } = &mut self.arrivals;
                let released = if shares_clock { message.store_millis } else { i64::MAX };
                // RocketMQ counts in whole milliseconds.
                faults.early += u64::from(released.min(arrived.millis()) < due.millis());
                if self.seen.insert(number) {
                    lateness.push((due, (arrived.0 - due.0) as f64 / 1000.0));
                } else {
                    faults.repeated += 1;
                }
                self.last_arrival = arrived;
            }
            self.pull(queue, pulled.next_offset);
        }
        Ok(())
    }

    pub fn finish(mut self, last_due: Time) -> Result<Arrivals> {
        let sent = self.course.sent();
        while self.seen.len() < sent && wall_time().since(self.last_arrival.max(last_due)) < PATIENCE {
            self.listen()?;
        }
        self.arrivals.faults.missing = sent.saturating_sub(self.seen.len());
        // A repeat may come after the last message.
        let read: u64 = self.pulls.values().map(|&(_, offset)| offset).sum();
        self.arrivals.faults.repeated +=
            self.course.released(&mut self.course.target.connect()?)?.saturating_sub(read);
        Ok(self.arrivals)
    }
}
