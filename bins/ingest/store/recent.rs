//! The names in the log's latest records, which the dispatcher may not have sorted yet.

use duemq_model::entry::Parked;
use duemq_model::keys::{self, KeyHash};
use duemq_model::record::Record;
use duemq_model::segment::StoreSecret;
use duemq_model::units::Position;

/// Far more than the dispatcher gathers for a run.
const NAMES_PER_GENERATION: usize = 114_688;
/// Few enough to stay in the processor's cache, as every send touches one.
const BUCKETS: usize = 1 << 15;
const NONE: u32 = u32::MAX;

struct Generation {
    start: Position,
    /// Each bucket's newest link.
    newest: Vec<u32>,
    links: Vec<Link>,
    tickets: Vec<Parked>,
}

struct Link {
    name: KeyHash,
    position: Position,
    /// A place in `tickets`, or `NONE` for a record that clears the name.
    ticket: u32,
    /// In the same bucket.
    older: u32,
}

/// The links of a name from `first` on, newest first.
fn links_of<'a>(
    name: KeyHash,
    newest: &[u32],
    links: &'a [Link],
    first: usize,
) -> impl Iterator<Item = &'a Link> + use<'a> {
    let at = move |link: u32| links.get(link as usize).filter(|_| link as usize >= first);
    std::iter::successors(at(newest[name as usize % BUCKETS]), move |link| at(link.older))
        .filter(move |link| link.name == name)
}

pub struct RecentNames {
    secret: StoreSecret,
    /// The newer is first.
    generations: [Generation; 2],
    /// Retention may have removed the records before it.
    pub horizon: Position,
}

impl RecentNames {
    pub fn new(secret: StoreSecret, start: Position) -> RecentNames {
        RecentNames {
            secret,
            horizon: start,
            generations: [(); 2].map(|()| Generation {
                start,
                newest: vec![NONE; BUCKETS],
                links: Vec::new(),
                tickets: Vec::new(),
            }),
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
            newest.fill(NONE);
            links.clear();
            tickets.clear();
        }
        let Generation { newest, links, tickets, .. } = &mut self.generations[0];
        let (parked, first_link) = (Parked::opened_by(record, position, len), links.len());
        keys::for_each_ticket_hash(self.secret, record, |name| {
            if links_of(name, newest, links, first_link).next().is_none() {
                let older = std::mem::replace(&mut newest[name as usize % BUCKETS], links.len() as u32);
                links.push(Link {
                    name,
                    position,
                    ticket: parked.map_or(NONE, |_| tickets.len() as u32),
                    older,
                });
            }
        });
        tickets.extend(parked.filter(|_| links.len() > first_link));
    }

    /// The tickets that were opened under a name, newest first. `None` is a record that cleared it.
    pub fn find(&self, name: KeyHash) -> impl Iterator<Item = Option<Parked>> {
        self.generations.iter().flat_map(move |Generation { newest, links, tickets, .. }| {
            links_of(name, newest, links, 0)
                .take_while(|link| link.position >= self.horizon)
                .map(|link| tickets.get(link.ticket as usize).copied())
        })
    }

    /// The message's latest ticket, as far as the records here tell.
    pub fn follow(&self, parked: Parked) -> Parked {
        self.find(keys::of_moves(self.secret, parked.entry.position)).next().flatten().unwrap_or(parked)
    }
}
