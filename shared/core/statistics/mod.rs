//! The rates and totals that RocketMQ's admin tools ask for. They count from ingest's start.
//!
//! A message only adds to a few plain sums. Each tick moves those into the meters, which have the windows of time.

mod meter;
mod send_times;
mod topics;

use std::cell::Cell;
use std::time::Duration;

use duemq_model::lane::Lane;
use duemq_model::record::{Message, Placement, Record};
use duemq_model::units::{Monotonic, TopicId};
use jiff::civil::Date;
use rustc_hash::FxHashMap;

use meter::Meter;
pub use meter::Traffic;
use send_times::SendTimes;
pub use topics::GroupMeters;
use topics::TopicMeters;

use crate::command::RateUnit;
use crate::context::{Budget, Context};
use crate::reply::{DailyTotals, RATE_WINDOW_SECONDS, RECENT_WINDOW_SECONDS, Rate, TrafficReport};

/// What a rate is about.
#[derive(Clone, Copy)]
pub enum Flow<'a> {
    /// Every message once, when it is stored.
    Stored,
    /// To any group.
    Delivered,
    Parked(Parking),
    /// A delayed message enters its topic when it is released.
    Entered(TopicId),
    DeliveredTo(TopicId, &'a str),
    SentBackBy(TopicId, &'a str),
}

/// The ways to park a message, for each of which RocketMQ has a topic.
#[derive(Clone, Copy)]
pub enum Parking {
    Level,
    Timer,
    Transaction,
}

impl Parking {
    #[inline]
    pub fn of(lane: Lane) -> Parking {
        match lane {
            Lane::HALF => Parking::Transaction,
            _ if lane.is_level() => Parking::Level,
            _ => Parking::Timer,
        }
    }
}

/// One kind of traffic of the whole broker.
struct BrokerMeter {
    /// What has come since the last sample. Responses count too, and have no mutable access.
    unsampled: Cell<Traffic>,
    total: Traffic,
    recent: Meter,
    daily: Meter,
}

impl Default for BrokerMeter {
    fn default() -> BrokerMeter {
        BrokerMeter {
            unsampled: Cell::default(),
            total: Traffic::default(),
            recent: Meter::new(&RECENT_WINDOW_SECONDS),
            daily: Meter::new(&RATE_WINDOW_SECONDS),
        }
    }
}

impl BrokerMeter {
    #[inline]
    fn count(&self, traffic: Traffic) {
        let mut sum = self.unsampled.get();
        sum += traffic;
        self.unsampled.set(sum);
    }

    fn sample(&mut self, now: Monotonic) {
        let traffic = self.unsampled.take();
        self.total += traffic;
        self.recent.add(now, traffic);
        self.daily.add(now, traffic);
    }

    fn recent_per_second(&self, now: Monotonic) -> [f64; 3] {
        self.recent.message_rates(now).map(|rate| rate.per_second)
    }
}

#[derive(Default)]
pub struct Statistics {
    stored: BrokerMeter,
    /// By `Parking`.
    parked: [BrokerMeter; 3],
    delivered: BrokerMeter,
    /// The pulls and receives that got messages, and those that got none.
    fruitful_reads: BrokerMeter,
    empty_reads: BrokerMeter,

    /// What has entered each topic since the last sample.
    entered: FxHashMap<TopicId, Traffic>,
    topics: TopicMeters,

    totals: DailyTotals,
    today: Option<Date>,

    pub send_times: SendTimes,
    /// When delivery was given the work that it has not finished.
    delivery_busy_since: Option<Monotonic>,
    longest_delivery: Duration,
}

impl Statistics {
    // Counting

    #[inline]
    pub fn count_stored(&mut self, message: &Message) {
        let traffic = Traffic::of(message.size());
        self.stored.count(traffic);
        match message.placement {
            Placement::Queued { .. } => *self.entered.entry(message.queue.topic).or_default() += traffic,
            Placement::Parked { ticket, .. } => self.parked[Parking::of(ticket.lane) as usize].count(traffic),
        }
    }

    /// Takes the record that has closed a ticket, and counts it if it is a release.
    #[inline]
    pub fn count_release(&mut self, record: &Record) {
        if let Record::Release(release) = record {
            *self.entered.entry(release.queue.topic).or_default() += Traffic::of(release.size);
        }
    }

    /// Counts the response to a pull or a receive.
    pub fn count_read(&self, now: Monotonic, reader: Option<&GroupMeters>, traffic: Traffic) {
        if traffic.messages == 0 {
            return self.empty_reads.count(Traffic::events(1));
        }
        self.fruitful_reads.count(Traffic::events(1));
        self.delivered.count(traffic);
        if let Some(reader) = reader {
            reader.with(|meters| meters.delivered.add(now, traffic));
        }
    }

    pub fn note_work_for_delivery(&mut self, now: Monotonic) {
        self.delivery_busy_since = Some(now);
    }

    pub fn note_delivery_done(&mut self, now: Monotonic) {
        if let Some(since) = self.delivery_busy_since.take() {
            self.longest_delivery = self.longest_delivery.max(now - since);
        }
    }

    pub fn forget_topic(&mut self, topic: TopicId) {
        self.entered.remove(&topic);
        self.topics.forget_topic(topic);
    }

    pub fn forget_group(&mut self, group: &str) {
        self.topics.forget_group(group);
    }

    /// Brings the meters up to date. Its work grows only with the topics that have had traffic since the last call.
    pub fn sample(&mut self, now: Monotonic) {
        let others = [&mut self.stored, &mut self.delivered, &mut self.fruitful_reads, &mut self.empty_reads];
        for meter in self.parked.iter_mut().chain(others) {
            meter.sample(now);
        }
        for (topic, traffic) in self.entered.drain() {
            self.topics.count_entered(now, topic, traffic);
        }
        self.totals.by_now.stored = self.stored.total.messages;
        self.totals.by_now.delivered = self.delivered.total.messages;
    }

    // Reading, as of the last sample

    /// One for each of `RATE_WINDOW_SECONDS`.
    pub fn rates(&self, now: Monotonic, flow: Flow, unit: RateUnit) -> [Rate; 3] {
        let rates_of = |meter: &Meter| match unit {
            RateUnit::Messages => meter.message_rates(now),
            RateUnit::Bytes => meter.rates(now, |traffic| traffic.bytes),
        };
        let rates = match flow {
            Flow::Stored => Some(rates_of(&self.stored.daily)),
            Flow::Delivered => Some(rates_of(&self.delivered.daily)),
            Flow::Parked(parking) => Some(rates_of(&self.parked[parking as usize].daily)),
            Flow::Entered(topic) => self.topics.entered(topic).map(rates_of),
            Flow::DeliveredTo(topic, group) => self
                .topics
                .of_group(topic, group)
                .map(|group| group.with(|meters| rates_of(&meters.delivered))),
            Flow::SentBackBy(topic, group) => self
                .topics
                .of_group(topic, group)
                .map(|group| group.with(|meters| rates_of(&meters.sent_back))),
        };
        rates.unwrap_or_default()
    }

    /// Messages a second, over the last minute.
    pub fn per_second(&self, now: Monotonic, flow: Flow) -> f64 {
        self.rates(now, flow, RateUnit::Messages)[0].per_second
    }

    pub fn report(&self, now: Monotonic) -> TrafficReport {
        TrafficReport {
            stored_per_second: self.stored.recent_per_second(now),
            delivered_per_second: self.delivered.recent_per_second(now),
            fruitful_reads_per_second: self.fruitful_reads.recent_per_second(now),
            empty_reads_per_second: self.empty_reads.recent_per_second(now),
            totals: self.totals,
            stored_bytes: self.stored.total.bytes,
            send_times: self.send_times.report(now),
            longest_read: self.longest_delivery,
        }
    }
}

/// The meters of a group in a topic. `None`, with a warning, if too many pairs have meters.
pub fn group_meters(context: &mut Context, topic: TopicId, group: &str) -> Option<GroupMeters> {
    let meters = context.statistics.topics.open_group(topic, group);
    if meters.is_none() {
        context.warn(
            "groups without rates",
            format_args!(
                "admin tools get no rates for the group {group:.255}: they are kept for {} pairs of a group and a topic",
                duemq_model::limits::METERED_SUBSCRIPTIONS
            ),
        );
    }
    meters
}

pub fn count_send_back(context: &mut Context, topic: TopicId, group: &str) {
    if let Some(group) = group_meters(context, topic, group) {
        group.with(|meters| meters.sent_back.add(context.monotonic, Traffic::events(1)));
    }
}

/// Samples, starts a new day at midnight, and drops some idle meters.
pub fn tick(context: &mut Context) {
    let today = context.local_time().map(|time| time.date());
    let statistics = &mut *context.statistics;
    statistics.sample(context.monotonic);
    if statistics.today.is_some() && statistics.today != today {
        statistics.totals.by_yesterday_morning = statistics.totals.by_this_morning;
        statistics.totals.by_this_morning = statistics.totals.by_now;
    }
    statistics.today = today;

    let mut budget = Budget::default();
    while !budget.is_spent(context) && context.statistics.topics.sweep_one(context.monotonic) {}
}
