//! The ticket logic against a model that is a plain map, under stale offers, clock steps and restarts.

use std::collections::BTreeMap;

use duemq::index::Entry;
use duemq::lane::{Lane, Ticket};
use duemq::log::{Message, Placement, Record};
use duemq::state::{State, TopicConfig};
use duemq::units::{Position, Queue, Time, TopicId};

use super::lanes::{judge, visible_runs};

const QUEUE: Queue = Queue { topic: TopicId(1), id: 0 };
const LANES: [Lane; 2] = [Lane(1), Lane(2)];

#[derive(Default)]
struct World {
    now: Time,
    state: State,
    snapshot: Vec<u8>,
    since_snapshot: Vec<Record<'static>>,
    /// Every ticket ever opened, as the index would give it.
    index: BTreeMap<Ticket, Entry>,
    model_pending: BTreeMap<Ticket, Time>,
    model_released: u64,
}

impl World {
    fn append(&mut self, record: Record<'static>) {
        self.state.apply(&record);
        self.since_snapshot.push(record);
    }

    fn park(&mut self, lane: Lane, due: Time) {
        let ticket = Ticket { lane, offset: self.state.lanes.get(&lane).map_or(0, |lane| lane.end) };
        let mut entry = Entry::gap(due);
        (entry.position, entry.queue) = (Position(1), QUEUE);
        assert!(self.index.insert(ticket, entry).is_none(), "a ticket was given out twice");
        self.model_pending.insert(ticket, due);
        self.append(Record::Message(Message {
            queue: QUEUE,
            placement: Placement::Parked { ticket, due },
            stored: self.now,
            born_millis: 0,
            born_host: ([127, 0, 0, 1], 1).into(),
            flag: 0,
            sys_flag: 0,
            reconsume_times: 0,
            tag_hash: 0,
            properties: "",
            body: b"",
        }));
    }

    fn offer(&mut self, ticket: Ticket) {
        let verdict = judge(&self.state, ticket, &self.index[&ticket], self.now);
        let is_due = self.model_pending.get(&ticket).is_some_and(|&due| due <= self.now);
        assert_eq!(verdict.is_some(), is_due, "{ticket:?} at {:?}", self.now);
        if let Some(record) = verdict {
            assert!(matches!(record, Record::Release(release) if release.offset == self.model_released));
            self.model_pending.remove(&ticket);
            self.model_released += 1;
            self.append(record);
        }
    }

    /// What a scheduler does: it reads each run until a ticket is not due.
    fn schedule(&mut self, lane: Lane) {
        for run in visible_runs(&self.state, lane, u64::MAX) {
            let tickets = run.map(|offset| Ticket { lane, offset });
            let due: Vec<_> = tickets.take_while(|ticket| self.index[ticket].time <= self.now).collect();
            due.into_iter().for_each(|ticket| self.offer(ticket));
        }
        let stuck = self.model_pending.iter().find(|&(ticket, &due)| ticket.lane == lane && due <= self.now);
        assert_eq!(stuck, None, "it is due, and behind one that is not");
    }

    fn restart(&mut self) {
        self.state = State::from_snapshot(&self.snapshot).unwrap();
        self.since_snapshot.iter().for_each(|record| self.state.apply(record));
    }
}

#[test]
fn tickets_follow_the_model() {
    for seed in 0..100 {
        let (mut random, mut world) = (fastrand::Rng::with_seed(seed), World::default());
        let mut delay = 50;
        world.append(Record::Topic(TopicConfig::new(QUEUE.topic, "t", 1)));
        for _ in 0..1000 {
            let lane = random.choice(LANES).unwrap();
            match random.u8(..100) {
                0..40 => world.park(lane, Time(world.now.0 + delay * i64::from(lane.0))),
                40..60 => world.now.0 += random.i64(0..20),
                60..75 => world.schedule(lane),
                75..90 => random
                    .choice(world.index.keys())
                    .copied()
                    .into_iter()
                    .for_each(|ticket| world.offer(ticket)),
                90..93 => world.now.0 -= random.i64(0..40),
                93..95 => delay = random.i64(0..100),
                95..97 => (world.snapshot, world.since_snapshot) = (world.state.snapshot(), Vec::new()),
                _ => world.restart(),
            }
            let lanes = world.state.lanes.iter();
            let open = lanes
                .flat_map(|(&lane, state)| state.open_offsets().map(move |offset| Ticket { lane, offset }));
            assert!(open.eq(world.model_pending.keys().copied()), "seed {seed}");
        }
        assert!(world.model_released > 100, "seed {seed}");
    }
}
