//! Requests that wait: for a message, for the delivery process, or for their client to read.

use std::collections::{BTreeSet, VecDeque};
use std::hash::Hash;
use std::time::Instant;

use duemq_model::admin::LaneRange;
use duemq_model::entry::IndexId;
use duemq_model::link::{Filter, Job, JobId, Outcome};
use duemq_model::units::{MIB, Position, Time, TopicId};
use duemq_remoting::Refusal;
use duemq_remoting::codes::request;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::broker::Broker;
use crate::net::{Caller, ClientId};

/// One message or one moment can concern every waiting request, so a turn takes only this many of each kind.
const ALARMS_PER_TURN: usize = 1024;
const READY_PER_TURN: usize = 2048;

pub type Then = Box<dyn FnOnce(&mut Broker, Outcome) -> Result<(), Refusal>>;

pub enum Ask {
    Pull(Pull),
    /// For the first entry at or after `time`, or with `or_before`, the last before it.
    Search {
        index: IndexId,
        time: Time,
        or_before: bool,
    },
    Levels,
    Scan {
        source: LaneRange,
        topic: Option<TopicId>,
    },
    /// Any job, which is handed out once the log is committed up to `after`.
    Read {
        job: Job,
        after: Position,
        code: i32,
        then: Then,
    },
}

impl Ask {
    /// About what it takes in memory while it waits.
    pub fn size(&self) -> usize {
        512 + match self {
            Ask::Pull(Pull { stored_tags: Some(tags), .. }) => {
                tags.group.len() + tags.topic.len() + 4 * tags.hashes.len()
            }
            Ask::Pull(Pull { filter: Filter::Tags(tags), .. }) => 4 * tags.len(),
            Ask::Pull(Pull { filter: Filter::Sql(text), .. }) => text.len(),
            // Its answer is half made.
            Ask::Read { code: request::GROUP_OFFSETS, .. } => MIB as usize,
            Ask::Read { job, .. } => 4 * job.size(),
            _ => 0,
        }
    }
}

pub struct Pull {
    pub index: IndexId,
    pub offset: u64,
    pub most: usize,
    pub filter: Filter,
    pub stored_tags: Option<Box<StoredTags>>,
    /// Until then an empty queue is no answer.
    pub hold_until: Instant,
}

/// A group's tags as the store has them, for a pull whose consumer has yet to send a heartbeat.
/// The consumer may want others by now, so the pull stops at a message that they leave out, and never passes it.
pub struct StoredTags {
    pub group: String,
    pub topic: String,
    /// Sorted.
    pub hashes: Vec<i32>,
}

pub struct Request {
    pub caller: Caller,
    pub ask: Ask,
    /// By then it is answered, whatever process is down.
    pub give_up_at: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// It is being added or removed.
    Nowhere,
    Ready,
    AtDelivery,
    /// Until the index changes.
    Held(IndexId),
    /// Until more of the log is committed.
    Uncommitted,
    /// Until its client has read what it was sent, and there is room for a large answer.
    Congested,
}

struct Slot {
    request: Request,
    place: Place,
    alarm: Instant,
}

#[derive(Default)]
pub struct Waiting {
    /// In boxes, so that the table grows quickly.
    slots: FxHashMap<JobId, Box<Slot>>,
    last_id: JobId,
    by_client: BTreeSet<(ClientId, JobId)>,
    /// May name requests that have gone or moved.
    ready: VecDeque<JobId>,
    /// The requests of places that were woken, on their way to `ready`. They too may have gone or moved.
    woken: VecDeque<(Place, BTreeSet<JobId>)>,
    at_delivery: FxHashSet<JobId>,
    held: FxHashMap<IndexId, BTreeSet<JobId>>,
    congested: FxHashMap<ClientId, BTreeSet<JobId>>,
    /// In the order of asking, so that retries keep theirs.
    uncommitted: BTreeSet<JobId>,
    committed: Position,
    alarms: BTreeSet<(Instant, JobId)>,
    /// How many `next_alarm` and `next_ready` have given out in this turn.
    alarms_taken: usize,
    ready_taken: usize,
}

impl Waiting {
    pub fn begin_turn(&mut self) {
        self.alarms_taken = 0;
        self.ready_taken = 0;
        self.ready_some_woken();
    }

    /// `alarm` is when to look at it again even if nothing happens.
    pub fn add(&mut self, request: Request, alarm: Instant) -> JobId {
        self.last_id += 1;
        self.by_client.insert((request.caller.client, self.last_id));
        self.slots.insert(self.last_id, Box::new(Slot { request, place: Place::Nowhere, alarm }));
        self.alarms.insert((alarm, self.last_id));
        self.last_id
    }

    pub fn get(&self, id: JobId) -> Option<&Request> {
        self.slots.get(&id).map(|slot| &slot.request)
    }

    pub fn remove(&mut self, id: JobId) -> Option<Request> {
        self.place(id, Place::Nowhere);
        let slot = self.slots.remove(&id)?;
        self.by_client.remove(&(slot.request.caller.client, id));
        self.alarms.remove(&(slot.alarm, id));
        Some(slot.request)
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = Request> + use<> {
        std::mem::take(self).slots.into_values().map(|slot| slot.request)
    }

    pub fn count(&self) -> usize {
        self.slots.len()
    }

    fn of_client(&self, client: ClientId) -> impl Iterator<Item = JobId> {
        self.by_client.range((client, 0)..=(client, JobId::MAX)).map(|&(_, id)| id)
    }

    pub fn of_clients(&self, clients: &FxHashSet<ClientId>) -> Vec<JobId> {
        clients.iter().flat_map(|&client| self.of_client(client)).collect()
    }

    /// Says whether the client had one.
    pub fn remove_one_of(&mut self, client: ClientId) -> bool {
        let first = self.of_client(client).next();
        first.and_then(|id| self.remove(id)).is_some()
    }

    pub fn place(&mut self, id: JobId, place: Place) {
        let Some(slot) = self.slots.get_mut(&id) else { return };
        let client = slot.request.caller.client;
        match std::mem::replace(&mut slot.place, place) {
            Place::Held(index) => remove_from(&mut self.held, index, id),
            Place::Congested => remove_from(&mut self.congested, client, id),
            Place::Uncommitted => drop(self.uncommitted.remove(&id)),
            Place::AtDelivery => drop(self.at_delivery.remove(&id)),
            Place::Ready | Place::Nowhere => {}
        }
        match place {
            Place::Ready => self.ready.push_back(id),
            Place::Held(index) => drop(self.held.entry(index).or_default().insert(id)),
            Place::Congested => drop(self.congested.entry(client).or_default().insert(id)),
            Place::Uncommitted => drop(self.uncommitted.insert(id)),
            Place::AtDelivery => drop(self.at_delivery.insert(id)),
            Place::Nowhere => {}
        }
    }

    pub fn wake(&mut self, index: IndexId) {
        self.woken.extend(self.held.remove(&index).map(|ids| (Place::Held(index), ids)));
    }

    /// Wakes what is held for any index.
    pub fn wake_all(&mut self) {
        self.woken.extend(self.held.drain().map(|(index, ids)| (Place::Held(index), ids)));
    }

    pub fn wake_uncommitted(&mut self, committed: Position) {
        if std::mem::replace(&mut self.committed, committed) != committed && !self.uncommitted.is_empty() {
            self.woken.push_back((Place::Uncommitted, std::mem::take(&mut self.uncommitted)));
            self.ready_some_woken();
        }
    }

    fn ready_some_woken(&mut self) {
        for _ in 0..READY_PER_TURN {
            let Some((place, ids)) = self.woken.front_mut() else { return };
            let place = *place;
            match ids.pop_first() {
                Some(id) if self.slots.get(&id).is_some_and(|slot| slot.place == place) => {
                    self.place(id, Place::Ready)
                }
                Some(_) => {}
                None => drop(self.woken.pop_front()),
            }
        }
    }

    /// Readies each client's `share` of requests. They go first, oldest first, so that none waits for ever.
    pub fn wake_congested(&mut self, share: impl Fn(ClientId) -> usize) {
        let shares = self.congested.iter().flat_map(|(&client, ids)| ids.iter().copied().take(share(client)));
        let ids = BTreeSet::from_iter(shares);
        ids.iter().for_each(|&id| self.place(id, Place::Ready));
        self.ready.rotate_right(ids.len());
    }

    pub fn has_ready(&self, is_congested: impl Fn(ClientId) -> bool) -> bool {
        !self.ready.is_empty()
            || !self.woken.is_empty()
            || self.congested.keys().any(|&client| !is_congested(client))
    }

    /// A new delivery process knows nothing of what the last one was given.
    pub fn take_back_jobs(&mut self) {
        self.woken.push_back((Place::AtDelivery, self.at_delivery.drain().collect()));
    }

    /// `None` also when this turn has had its share.
    pub fn next_ready(&mut self) -> Option<JobId> {
        while self.ready_taken < READY_PER_TURN {
            if self.ready.is_empty() {
                self.ready_some_woken();
            }
            let id = self.ready.pop_front()?;
            self.ready_taken += 1;
            if self.slots.get(&id).is_some_and(|slot| slot.place == Place::Ready) {
                return Some(id);
            }
        }
        None
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.alarms.first().map(|&(alarm, _)| alarm)
    }

    /// A request whose alarm has rung. Its next alarm is the time to give up. `None` also when this turn has had its share.
    pub fn next_alarm(&mut self, now: Instant) -> Option<JobId> {
        if self.alarms_taken == ALARMS_PER_TURN {
            return None;
        }
        self.alarms_taken += 1;
        let (_, id) = self.deadline().filter(|&alarm| alarm <= now).and_then(|_| self.alarms.pop_first())?;
        let slot = self.slots.get_mut(&id)?;
        slot.alarm = slot.request.give_up_at;
        self.alarms.insert((slot.alarm, id));
        Some(id)
    }

    /// Keeps `ready` from growing while delivery is down.
    pub fn tidy(&mut self) {
        if self.ready.len() > 2 * self.slots.len() {
            self.ready.retain(|id| self.slots.contains_key(id));
        }
    }
}

fn remove_from<K: Eq + Hash>(sets: &mut FxHashMap<K, BTreeSet<JobId>>, key: K, id: JobId) {
    let Some(ids) = sets.get_mut(&key) else { return };
    ids.remove(&id);
    if ids.is_empty() {
        sets.remove(&key);
    }
}
