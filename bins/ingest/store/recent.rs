//! The names in the log's latest records, which the dispatcher may not have sorted yet.

use duemq::index::Parked;
use duemq::log::Record;
use duemq::sorted::keys::{self, Name};
use duemq::store::Secret;
use duemq::units::Position;
use rustc_hash::FxHashMap;

/// As many as a hash table of 131,072 slots holds, and far more than the dispatcher gathers for a run.
const NAMES_PER_GENERATION: usize = 114_688;
const NONE: u32 = u32::MAX;

#[derive(Default)]
struct Generation {
    start: Position,
    /// Each name's newest link.
    newest: FxHashMap<Name, u32>,
    links: Vec<Link>,
    tickets: Vec<Parked>,
}

struct Link {
    position: Position,
    /// A place in `tickets`, or `NONE` for a record that clears the name.
    ticket: u32,
    older: u32,
}

pub struct RecentNames {
    secret: Secret,
    /// The newer is first.
    generations: [Generation; 2],
    /// Retention may have removed the records before it.
    pub horizon: Position,
}

impl RecentNames {
    pub fn new(secret: Secret, start: Position) -> RecentNames {
        RecentNames {
            secret,
            horizon: start,
            generations: [(); 2].map(|()| Generation { start, ..Generation::default() }),
        }
    }

    /// It knows every record from here on.
    pub fn start(&self) -> Position {
        self.generations[1].start.max(self.horizon)
    }

    pub fn note(&mut self, record: &Record, position: Position, len: usize) {
        if self.generations[0].links.len() >= NAMES_PER_GENERATION - 16 {
            self.generations.swap(0, 1);
            let Generation { start, newest, links, tickets } = &mut self.generations[0];
            *start = position;
            newest.clear();
            links.clear();
            tickets.clear();
        }
        let Generation { newest, links, tickets, .. } = &mut self.generations[0];
        let (parked, first_link) = (Parked::opened_by(record, position, len), links.len());
        keys::each_name_of_tickets(self.secret, record, |name| {
            let newest = newest.entry(name).or_insert(NONE);
            if *newest == NONE || (*newest as usize) < first_link {
                links.push(Link {
                    position,
                    ticket: parked.map_or(NONE, |_| tickets.len() as u32),
                    older: *newest,
                });
                *newest = links.len() as u32 - 1;
            }
        });
        tickets.extend(parked.filter(|_| links.len() > first_link));
    }

    /// The tickets that were opened under a name, newest first. `None` is a record that cleared it.
    pub fn find(&self, name: Name) -> impl Iterator<Item = Option<Parked>> {
        self.generations.iter().flat_map(move |Generation { newest, links, tickets, .. }| {
            let first = newest.get(&name).map(|&link| &links[link as usize]);
            std::iter::successors(first, |link| links.get(link.older as usize))
                .take_while(|link| link.position >= self.horizon)
                .map(|link| tickets.get(link.ticket as usize).copied())
        })
    }

    /// The message's latest ticket, as far as the records here tell.
    pub fn follow(&self, parked: Parked) -> Parked {
        self.find(keys::of_moves(self.secret, parked.entry.position)).next().flatten().unwrap_or(parked)
    }
}
