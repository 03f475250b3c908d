//! The ticket logic against a model that is a plain map, under stale offers, cancels, a brake, clock steps and restarts.

use std::collections::BTreeMap;

use duemq_model::entry::{Entry, Parked};
use duemq_model::lane::{Lane, Ticket};
use duemq_model::record::{CloseReason, Message, Placement, Record};
use duemq_model::state::{Brake, State, TicketState, TopicConfig};
use duemq_model::units::{Position, Queue, Time, TopicId};

use super::judge::{Ruling, judge};
use super::lanes::visible_runs;

const QUEUE: Queue = Queue { topic: TopicId(1), id: 0 };
const LEVELS: [Lane; 2] = [Lane(1), Lane(2)];
const HELD: Lane = Lane(128);

#[derive(Default)]
struct World {
    now: Time,
    state: State,
    snapshot: Vec<u8>,
    since_snapshot: Vec<Record<'static>>,
    /// Every ticket ever opened, as the index would give it.
    index: BTreeMap<Ticket, Entry>,
    model: BTreeMap<Ticket, TicketState>,
    model_released: u64,
    model_paused: bool,
}

impl World {
    fn append(&mut self, record: Record<'static>) {
        if let Some(Parked { ticket, entry }) = Parked::opened_by(&record, Position(1), 0) {
            assert!(self.index.insert(ticket, entry).is_none(), "a ticket was given out twice");
            self.model.insert(ticket, TicketState::Pending);
        }
        self.state.apply(&record);
        self.since_snapshot.push(record);
    }

    fn park(&mut self, lane: Lane, due: Time) {
        self.append(Record::Message(Message {
            queue: QUEUE,
            placement: Placement::Parked { ticket: self.state.next_ticket(lane), due },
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

    fn due(&self, lane: Lane) -> impl Iterator<Item = Ticket> {
        let pending = self
            .model
            .iter()
            .filter(move |&(ticket, &fate)| ticket.lane == lane && fate == TicketState::Pending);
        pending.map(|(&ticket, _)| ticket).filter(|ticket| self.index[ticket].time <= self.now)
    }

    fn offer(&mut self, ticket: Ticket) {
        let is_due = self.model[&ticket] == TicketState::Pending && self.index[&ticket].time <= self.now;
        let any_held = self
            .model
            .range(Ticket { lane: HELD, offset: 0 }..)
            .any(|(_, &fate)| fate == TicketState::Pending);
        let expected = match ticket.lane {
            _ if !is_due => None,
            HELD => (!self.model_paused).then_some(TicketState::Released),
            _ => Some(if self.model_paused || any_held { TicketState::Moved } else { TicketState::Released }),
        };
        match (
            judge(&self.state, Parked { ticket, entry: self.index[&ticket] }, self.now, |_| true),
            expected,
        ) {
            (Ruling::Close(record), Some(fate)) => {
                match record {
                    Record::Release(release) => {
                        assert_eq!((fate, release.offset), (TicketState::Released, self.model_released))
                    }
                    _ => assert!(
                        matches!(record, Record::Move { to, .. } if to.ticket.lane == HELD)
                            && fate == TicketState::Moved
                    ),
                }
                self.model.insert(ticket, fate);
                self.model_released += u64::from(fate == TicketState::Released);
                self.append(record);
            }
            (ruling, _) => {
                assert!(expected.is_none() && !matches!(ruling, Ruling::Close(_)), "{ticket:?}: {ruling:?}")
            }
        }
    }

    fn cancel(&mut self, ticket: Ticket) {
        if self.state.is_open(ticket) {
            self.model.insert(ticket, TicketState::Cancelled);
            self.append(Record::Close { ticket, time: self.now, reason: CloseReason::Cancelled });
        }
    }

    fn pause(&mut self, paused: bool) {
        self.model_paused = paused;
        self.append(Record::Brake(Brake { topic: QUEUE.topic, lane: HELD, paused, per_second: 0 }));
    }

    /// What a scheduler does: it reads each run until a ticket is not due.
    fn schedule(&mut self, lane: Lane) {
        for run in visible_runs(&self.state, lane, u64::MAX) {
            let tickets = run.map(|offset| Ticket { lane, offset });
            let due: Vec<_> = tickets.take_while(|ticket| self.index[ticket].time <= self.now).collect();
            due.into_iter().for_each(|ticket| self.offer(ticket));
        }
        assert!(lane == HELD || self.due(lane).next().is_none(), "it is due, and behind one that is not");
    }

    fn restart(&mut self) {
        self.state = State::from_snapshot(&self.snapshot).unwrap();
        self.since_snapshot.iter().for_each(|record| self.state.apply(record));
    }
}

#[test]
fn tickets_follow_the_model() {
    for seed in 0..50 {
        let (mut random, mut world) = (fastrand::Rng::with_seed(seed), World::default());
        let mut delay = 50;
        world.append(Record::Topic(TopicConfig::new(QUEUE.topic, "t", 1)));
        world.park(LEVELS[0], world.now);
        for _ in 0..1000 {
            let (lane, ticket) =
                (random.choice(LEVELS).unwrap(), *random.choice(world.index.keys()).unwrap());
            match random.u8(..115) {
                0..40 => world.park(lane, Time(world.now.0 + delay * i64::from(lane.0))),
                40..60 => world.now.0 += random.i64(0..20),
                60..75 => world.schedule(lane),
                75..90 => world.offer(ticket),
                90..93 => world.now.0 -= random.i64(0..40),
                93..95 => delay = random.i64(0..100),
                95..97 => (world.snapshot, world.since_snapshot) = (world.state.snapshot(), Vec::new()),
                97..100 => world.restart(),
                100..108 => world.cancel(ticket),
                108..110 => world.pause(random.u8(..3) == 0),
                _ => world.schedule(HELD),
            }
            assert!(
                world.model.iter().all(|(&ticket, &fate)| world.state.ticket_state(ticket) == fate),
                "seed {seed}"
            );
        }
        assert!(world.model_released > 20, "seed {seed}");
    }
}
