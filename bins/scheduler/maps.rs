//! The log, mapped when it is first needed.

use std::io;

use duemq_model::entry::Entry;
use duemq_model::link::HighWatermark;
use duemq_model::units::{MIB, Position};
use duemq_store::Store;
use duemq_store::log::Log;

const BYTES_PER_ROUND: u64 = 8 * MIB;

pub struct Maps<'a> {
    store: &'a Store,
    log: Option<Log>,
    generation: u64,
}

impl<'a> Maps<'a> {
    pub fn new(store: &'a Store) -> Maps<'a> {
        Maps { store, log: None, generation: 0 }
    }

    /// Old maps would keep removed segments on the disk.
    pub fn drop_if_replaced(&mut self, edge: HighWatermark) {
        if std::mem::replace(&mut self.generation, edge.generation) != edge.generation {
            self.log = None;
        }
    }

    pub fn log(&mut self, edge: HighWatermark) -> io::Result<&Log> {
        self.drop_if_replaced(edge);
        let log = match &mut self.log {
            Some(log) => log,
            empty => empty.insert(Log::open(self.store, edge.committed)?),
        };
        log.advance(edge.committed)?;
        Ok(log)
    }

    pub fn read_ahead(&mut self, edge: HighWatermark, entries: &[Entry]) -> io::Result<()> {
        if !entries.is_empty() {
            advise(self.log(edge)?, entries.iter().map(|entry| (entry.position, entry.size() as u64)));
        }
        Ok(())
    }
}

/// One request for each stretch of neighbouring records.
fn advise(log: &Log, records: impl Iterator<Item = (Position, u64)>) {
    const LONGEST_REQUEST: u64 = MIB / 8;
    let mut stretches: Vec<(Position, u64)> = Vec::new();
    for (position, size) in records {
        match stretches.last_mut() {
            Some((start, len)) if (*start..=*start + *len).contains(&position) && *len < LONGEST_REQUEST => {
                *len = position - *start + size;
            }
            _ => stretches.push((position, size)),
        }
    }
    let mut total = 0;
    for (position, len) in stretches {
        log.read_ahead(position, len as usize);
        total += len;
        if total >= BYTES_PER_ROUND {
            break;
        }
    }
}
