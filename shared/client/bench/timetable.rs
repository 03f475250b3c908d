//! A producer that sends at fixed times, whether or not it has its answers.

use std::time::{Duration, Instant};

use anyhow::Result;
use duemq_host::clock::wall_time;
use duemq_model::units::Time;

use super::Arrivals;
use super::course::{Course, Delay, Sender};
use super::flood::{Rate, take_answers};

#[derive(Clone, Copy, Debug)]
pub struct Timetable {
    pub per_second: u32,
    pub duration: Duration,
    pub delay: Delay,
    pub body_len: usize,
}

impl Timetable {
    /// RocketMQ refuses sends when 10,000 are queued.
    const MOST_UNANSWERED: u64 = 8000;
    const SENDS_PER_WRITE: u64 = 64;

    pub fn count(&self) -> u64 {
        (self.duration.as_secs_f64() * f64::from(self.per_second)).ceil() as u64
    }

    /// The rate falls short if the broker cannot take the messages. It gives up at twice the planned time.
    pub fn send(&self, course: &Course) -> Result<Rate> {
        let (mut client, mut sender) =
            (course.target.connect()?, Sender::new(course, self.delay, self.body_len));
        // Answers are read when they are old, so that waiting for one does not upset the timetable.
        let most_unanswered = u64::from(self.per_second / 2).clamp(1, Timetable::MOST_UNANSWERED);
        let time_of = |number: u64| Duration::from_secs(number) / self.per_second;
        let (mut count, mut answered, started) = (0, 0, Instant::now());
        while count < self.count() && started.elapsed() < 2 * self.duration {
            std::thread::sleep(time_of(count).saturating_sub(started.elapsed()));
            let (elapsed, now, end) =
                (started.elapsed(), wall_time(), self.count().min(count + Timetable::SENDS_PER_WRITE));
            while count < end && time_of(count) <= elapsed {
                sender.post(&mut client, now);
                count += 1;
            }
            client.flush()?;
            while count - answered > most_unanswered {
                answered += take_answers(&mut client)?;
            }
        }
        let took = started.elapsed().max(time_of(count));
        while answered < count {
            answered += take_answers(&mut client)?;
        }
        Ok(Rate { count, took, last_due: sender.last_due })
    }

    /// With a consumer that waits on every queue of a course that has had no messages.
    pub fn measure(&self, course: &Course) -> Result<(Rate, Arrivals)> {
        let (done, sent) = crossbeam::channel::bounded(1);
        let mut consumer = course.consumer()?;
        std::thread::scope(|scope| {
            let consuming = scope.spawn(move || {
                while sent.is_empty() {
                    consumer.listen()?;
                }
                consumer.finish(sent.recv()?)
            });
            let rate = self.send(course);
            let _ = done.send(rate.as_ref().map_or(Time::default(), |rate| rate.last_due));
            let arrivals = consuming.join().expect("the consumer does not panic");
            Ok((rate?, arrivals?))
        })
    }
}
