//! How many messages entered each topic, and each group consumed, in the last minute, hour and day.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use duemq::state::Topics;
use duemq::units::TopicId;
use jiff::civil::Date;
use jiff::tz::TimeZone;

pub const WINDOW_SECONDS: [u64; 3] = [60, 3600, 86_400];
/// A window is this many parts, of which the newest is still filling.
const PARTS: u64 = 12;

/// For each window and part, the part's number since the start and its count.
#[derive(Default)]
struct Meter([[(u64, u64); PARTS as usize]; 3]);

impl Meter {
    fn add(&mut self, now: u64, count: u64) {
        for (parts, seconds) in self.0.iter_mut().zip(WINDOW_SECONDS) {
            let number = now * PARTS / seconds;
            let part = &mut parts[(number % PARTS) as usize];
            *part = (number, count + if part.0 == number { part.1 } else { 0 });
        }
    }

    fn sums(&self, now: u64) -> [u64; 3] {
        std::array::from_fn(|window| {
            let is_recent = |(number, _): &&(u64, u64)| number + PARTS > now * PARTS / WINDOW_SECONDS[window];
            self.0[window].iter().filter(is_recent).map(|(_, count)| count).sum()
        })
    }
}

pub struct Rates {
    started: Instant,
    /// The sum of each topic's queue ends when it was last sampled.
    ends: HashMap<TopicId, u64>,
    /// Without a group, what entered the topic.
    meters: BTreeMap<(TopicId, Option<String>), Meter>,
    /// What entered and what was consumed since the start: by yesterday's local midnight, by today's, and by now.
    pub totals: [[u64; 2]; 3],
    today: Option<Date>,
    zone: TimeZone,
}

impl Rates {
    pub fn new(topics: &Topics) -> Rates {
        Rates {
            started: Instant::now(),
            ends: ends(topics).collect(),
            meters: BTreeMap::new(),
            totals: Default::default(),
            today: None,
            zone: TimeZone::system(),
        }
    }

    pub fn sample(&mut self, topics: &Topics) {
        let now = self.started.elapsed().as_secs();
        for (topic, end) in ends(topics) {
            if let count @ 1.. = end - self.ends.insert(topic, end).unwrap_or(0) {
                self.meters.entry((topic, None)).or_default().add(now, count);
                self.totals[2][0] += count;
            }
        }
        self.meters.retain(|_, meter| meter.sums(now)[2] > 0);
        let today = jiff::Timestamp::now().to_zoned_datetime(self.zone.clone()).date();
        if self.today.replace(today).is_some_and(|before| before != today) {
            self.totals.copy_within(1.., 0);
        }
    }

    /// For offsets that no message has had here.
    pub fn skip(&mut self, topic: TopicId, count: u64) {
        *self.ends.entry(topic).or_default() += count;
    }

    pub fn count_consumed(&mut self, topic: TopicId, group: &str, count: u64) {
        self.totals[2][1] += count;
        self.meters
            .entry((topic, Some(group.into())))
            .or_default()
            .add(self.started.elapsed().as_secs(), count);
    }

    /// One for each window, over the meters that `is_wanted` takes by topic and group.
    pub fn sums(&self, is_wanted: impl Fn(TopicId, Option<&str>) -> bool) -> [u64; 3] {
        let now = self.started.elapsed().as_secs();
        let meters = self.meters.iter().filter(|((topic, group), _)| is_wanted(*topic, group.as_deref()));
        meters
            .map(|(_, meter)| meter.sums(now))
            .fold([0; 3], |all, one| std::array::from_fn(|window| all[window] + one[window]))
    }

    pub fn per_second(&self, is_wanted: impl Fn(TopicId, Option<&str>) -> bool) -> f64 {
        self.sums(is_wanted)[0] as f64 / WINDOW_SECONDS[0] as f64
    }
}

fn ends(topics: &Topics) -> impl Iterator<Item = (TopicId, u64)> {
    topics.iter().map(|topic| (topic.config.id, topic.queues().map(|queue| topics.span(queue).end).sum()))
}

#[cfg(test)]
mod tests {
    use super::Meter;

    #[test]
    fn a_count_leaves_each_window_in_its_time() {
        let mut meter = Meter::default();
        meter.add(0, 7);
        meter.add(60, 1);
        assert_eq!(
            [60, 120, 3600, 86_400].map(|now| meter.sums(now)),
            [[1, 8, 8], [0, 8, 8], [0, 0, 8], [0, 0, 0]]
        );
    }
}
