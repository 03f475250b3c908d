//! How many messages entered each topic, and each group consumed, in the last minute, hour and day.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use duemq_host::process::Budget;
use duemq_model::state::{Topic, Topics};
use duemq_model::units::TopicId;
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

/// What a rate is about.
#[derive(Clone, Copy)]
pub enum Flow<'a> {
    Entered(TopicId),
    Consumed(TopicId, &'a str),
    AllEntered,
    AllConsumed,
}

#[derive(Default)]
struct TopicRates {
    /// The sum of the topic's queue ends when it was last sampled.
    end: u64,
    entered: Option<Box<Meter>>,
    /// By group.
    consumed: HashMap<String, Box<Meter>>,
}

pub struct Rates {
    started: Instant,
    topics: BTreeMap<TopicId, TopicRates>,
    /// The topic at which the search for idle meters goes on.
    sweep_from: TopicId,
    all_entered: Meter,
    all_consumed: Meter,
    /// What entered and what was consumed since the start: by yesterday's local midnight, by today's, and by now.
    pub totals: [[u64; 2]; 3],
    today: Option<Date>,
    zone: TimeZone,
}

impl Rates {
    pub fn new(topics: &Topics) -> Rates {
        let unmetered = |topic: &Topic| TopicRates { end: topic.sum_of_ends(), ..TopicRates::default() };
        Rates {
            started: Instant::now(),
            topics: topics.iter().map(|topic| (topic.config.id, unmetered(topic))).collect(),
            sweep_from: TopicId::default(),
            all_entered: Meter::default(),
            all_consumed: Meter::default(),
            totals: Default::default(),
            today: None,
            zone: TimeZone::system(),
        }
    }

    /// Counts what has entered the topics since the last call.
    pub fn sample(&mut self, topics: &Topics) {
        let now = self.started.elapsed().as_secs();
        for topic in topics.iter() {
            let end = topic.sum_of_ends();
            let rates = self.topics.entry(topic.config.id).or_default();
            if let count @ 1.. = end - std::mem::replace(&mut rates.end, end) {
                rates.entered.get_or_insert_default().add(now, count);
                self.all_entered.add(now, count);
                self.totals[2][0] += count;
            }
        }
        self.drop_idle_meters(now);
        let today = jiff::Timestamp::now().to_zoned_datetime(self.zone.clone()).date();
        if self.today.replace(today).is_some_and(|before| before != today) {
            self.totals.copy_within(1.., 0);
        }
    }

    fn drop_idle_meters(&mut self, now: u64) {
        let is_idle = |meter: &Meter| meter.sums(now)[2] == 0;
        let mut budget = Budget::default();
        for (&topic, rates) in self.topics.range_mut(std::mem::take(&mut self.sweep_from)..) {
            if budget.is_spent() {
                self.sweep_from = topic;
                return;
            }
            rates.entered.take_if(|meter| is_idle(meter));
            rates.consumed.retain(|_, meter| !is_idle(meter));
        }
    }

    pub fn forget_topic(&mut self, topic: TopicId) {
        self.topics.remove(&topic);
    }

    pub fn forget_group(&mut self, group: &str) {
        for rates in self.topics.values_mut() {
            rates.consumed.remove(group);
        }
    }

    /// For offsets that no message has had here.
    pub fn skip(&mut self, topic: TopicId, count: u64) {
        self.topics.entry(topic).or_default().end += count;
    }

    pub fn count_consumed(&mut self, topic: TopicId, group: &str, count: u64) {
        if count == 0 {
            return;
        }
        let now = self.started.elapsed().as_secs();
        self.totals[2][1] += count;
        self.all_consumed.add(now, count);
        self.topics.entry(topic).or_default().consumed.entry(group.into()).or_default().add(now, count);
    }

    /// One for each window.
    pub fn sums(&self, flow: Flow) -> [u64; 3] {
        self.meter(flow).map_or([0; 3], |meter| meter.sums(self.started.elapsed().as_secs()))
    }

    pub fn per_second(&self, flow: Flow) -> f64 {
        self.sums(flow)[0] as f64 / WINDOW_SECONDS[0] as f64
    }

    fn meter(&self, flow: Flow) -> Option<&Meter> {
        match flow {
            Flow::Entered(topic) => self.topics.get(&topic)?.entered.as_deref(),
            Flow::Consumed(topic, group) => self.topics.get(&topic)?.consumed.get(group).map(Box::as_ref),
            Flow::AllEntered => Some(&self.all_entered),
            Flow::AllConsumed => Some(&self.all_consumed),
        }
    }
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
