//! How many messages entered each topic, and each group consumed, in the last minute, hour and day.

use std::collections::BTreeMap;

use duemq_model::state::{Topic, Topics};
use duemq_model::units::{Monotonic, TopicId};
use jiff::civil::Date;

use crate::context::{Budget, Context};
use crate::reply::{DailyTotals, RATE_WINDOW_SECONDS};

/// A window is this many parts, of which the newest is still filling.
const PARTS: u64 = 12;

/// A count of messages in each window. Its times are seconds since ingest started.
#[derive(Default)]
struct Meter {
    windows: [[Part; PARTS as usize]; RATE_WINDOW_SECONDS.len()],
}

#[derive(Clone, Copy, Default)]
struct Part {
    /// Counted from the start.
    number: u64,
    messages: u64,
}

impl Meter {
    fn add(&mut self, now: u64, messages: u64) {
        for (parts, seconds) in self.windows.iter_mut().zip(RATE_WINDOW_SECONDS) {
            let number = now * PARTS / seconds;
            let part = &mut parts[(number % PARTS) as usize];
            if part.number != number {
                *part = Part { number, messages: 0 };
            }
            part.messages += messages;
        }
    }

    fn sums(&self, now: u64) -> [u64; 3] {
        std::array::from_fn(|window| {
            let newest = now * PARTS / RATE_WINDOW_SECONDS[window];
            let recent = self.windows[window].iter().filter(|part| part.number + PARTS > newest);
            recent.map(|part| part.messages).sum()
        })
    }

    fn is_idle(&self, now: u64) -> bool {
        self.sums(now) == [0; 3]
    }
}

/// What a rate is about.
#[derive(Clone, Copy)]
pub enum Flow<'a> {
    Entered(TopicId),
    /// By this group.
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
    consumed: BTreeMap<String, Box<Meter>>,
}

#[derive(Default)]
pub struct Rates {
    started: Monotonic,
    topics: BTreeMap<TopicId, TopicRates>,
    /// The topic at which the search for idle meters goes on.
    sweep_from: TopicId,
    all_entered: Meter,
    all_consumed: Meter,
    totals: DailyTotals,
    today: Option<Date>,
}

impl Rates {
    pub fn new(topics: &Topics, now: Monotonic) -> Rates {
        let unmetered = |topic: &Topic| TopicRates { end: topic.sum_of_ends(), ..TopicRates::default() };
        let topics = topics.iter().map(|topic| (topic.config.id, unmetered(topic))).collect();
        Rates { started: now, topics, ..Rates::default() }
    }

    fn seconds(&self, now: Monotonic) -> u64 {
        (now - self.started).as_secs()
    }

    /// Counts what has entered the topics since the last call.
    pub fn sample(&mut self, context: &mut Context) {
        let now = self.seconds(context.monotonic);
        for topic in context.state().topics.iter() {
            let rates = self.topics.entry(topic.config.id).or_default();
            let entered = topic.sum_of_ends() - rates.end;
            if entered > 0 {
                rates.end += entered;
                rates.entered.get_or_insert_default().add(now, entered);
                self.all_entered.add(now, entered);
                self.totals.by_now.entered += entered;
            }
        }
        self.drop_idle_meters(context, now);

        let today = context.local_time().map(|time| time.date());
        if self.today.is_some() && self.today != today {
            self.totals.by_yesterday_morning = self.totals.by_this_morning;
            self.totals.by_this_morning = self.totals.by_now;
        }
        self.today = today;
    }

    fn drop_idle_meters(&mut self, context: &mut Context, now: u64) {
        let mut budget = Budget::default();
        for (&topic, rates) in self.topics.range_mut(std::mem::take(&mut self.sweep_from)..) {
            if budget.is_spent(context) {
                self.sweep_from = topic;
                return;
            }
            rates.entered.take_if(|meter| meter.is_idle(now));
            rates.consumed.retain(|_, meter| !meter.is_idle(now));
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

    /// Leaves out offsets that no message has had here, as at the start of an imported queue.
    pub fn skip(&mut self, topic: TopicId, offsets: u64) {
        self.topics.entry(topic).or_default().end += offsets;
    }

    pub fn count_consumed(&mut self, now: Monotonic, topic: TopicId, group: &str, messages: u64) {
        if messages == 0 {
            return;
        }
        let now = self.seconds(now);
        self.totals.by_now.consumed += messages;
        self.all_consumed.add(now, messages);
        self.topics.entry(topic).or_default().consumed.entry(group.into()).or_default().add(now, messages);
    }

    pub fn totals(&self) -> DailyTotals {
        self.totals
    }

    /// A count for each of `RATE_WINDOW_SECONDS`.
    pub fn sums(&self, now: Monotonic, flow: Flow) -> [u64; 3] {
        self.meter(flow).map_or([0; 3], |meter| meter.sums(self.seconds(now)))
    }

    /// Over the last minute.
    pub fn per_second(&self, now: Monotonic, flow: Flow) -> f64 {
        self.sums(now, flow)[0] as f64 / RATE_WINDOW_SECONDS[0] as f64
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
