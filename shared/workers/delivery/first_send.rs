//! The job that finds the earlier message which a send with a send-once key may repeat.

use std::io;

use duemq_model::entry::Parked;
use duemq_model::keys;
use duemq_model::link::Outcome;
use duemq_model::properties::{self, DEDUP_KEY, UNIQUE_KEY};
use duemq_model::record::{Placement, Record, Stored};
use duemq_model::send_once::{FirstSend, WaitEnd};
use duemq_model::units::{Position, Time, TopicId};

use super::query::MAX_UNSORTED_RECORDS;
use super::reader::Reader;

/// A message's wait, as far as the records that have been read tell.
struct Wait {
    /// With its latest ticket.
    parked: Parked,
    ended: Option<Time>,
}

impl Wait {
    fn follow(&mut self, record: &Record) {
        let message = self.parked.entry.position;
        match *record {
            Record::Move { to, .. } if to.entry.position == message => self.parked = to,
            Record::Release(release) if release.parked == message => self.ended = Some(release.time),
            Record::Close { ticket, time, .. } if ticket == self.parked.ticket => self.ended = Some(time),
            _ => {}
        }
    }
}

impl<'a> Reader<'a> {
    /// The arguments are those of `Job::FindFirstSend`.
    pub fn find_first_send(
        &self,
        topic: TopicId,
        key: &str,
        recent: &[Position],
        sorted: Position,
        window_start: Time,
    ) -> io::Result<Outcome> {
        let mut found = self.first_with_key(recent.iter().copied().map(Ok), topic, key)?;
        if found.is_none() && sorted > Position::default() {
            let Some(runs) = self.keys_up_to(sorted)? else { return Ok(Outcome::NotSorted) };
            let hash = keys::of_send_once(self.log.store().secret, topic, key);
            let older = self.positions_of(&runs, hash, Position::default()..sorted);
            found = self.first_with_key(older, topic, key)?;
        }
        let Some(stored @ Stored { record: Record::Message(message), .. }) = found else {
            return Ok(Outcome::FirstSend(None));
        };
        let end = match Parked::of(&stored) {
            _ if message.stored >= window_start => WaitEnd::Recent,
            None => WaitEnd::Old,
            Some(parked) => match self.trace_wait(parked)? {
                None => return Ok(Outcome::NotSorted),
                Some(Wait { ended: Some(time), .. }) if time >= window_start => WaitEnd::Recent,
                Some(Wait { ended: Some(_), .. }) => WaitEnd::Old,
                Some(Wait { parked, ended: None }) => WaitEnd::NotFound(parked.ticket),
            },
        };
        let (offset, due) = match message.placement {
            Placement::Queued { offset } => (offset, None),
            Placement::Parked { ticket, due } => (ticket.offset, Some(due)),
        };
        let id = properties::get(message.properties, UNIQUE_KEY).unwrap_or_default().into();
        let first = FirstSend { position: stored.position, id, queue: message.queue, offset, due };
        Ok(Outcome::FirstSend(Some((first, end))))
    }

    /// A message whose body is lost to damage will never arrive, so it does not count.
    fn first_with_key(
        &self,
        positions: impl Iterator<Item = io::Result<Position>>,
        topic: TopicId,
        key: &str,
    ) -> io::Result<Option<Stored<'a>>> {
        for position in positions {
            if let Some(stored @ Stored { record: Record::Message(message), .. }) = self.message(position?)?
                && message.queue.topic == topic
                && properties::get(message.properties, DEDUP_KEY) == Some(key)
                && self.is_intact(&stored)?
            {
                return Ok(Some(stored));
            }
        }
        Ok(None)
    }

    /// Follows a parked message to the end of the log. `None` if too much of that is not sorted.
    fn trace_wait(&self, parked: Parked) -> io::Result<Option<Wait>> {
        self.require_background()?;
        let runs = self.shared.caches.latest_keys(self.log)?;
        let secret = self.log.store().secret;
        let message = parked.entry.position;
        let follow_newest = |wait: &mut Wait, hash| -> io::Result<()> {
            if let Some(position) = self.newest_position_of(&runs, hash, message..runs.covered())?
                && let Some(stored) = self.head(position)?
            {
                wait.follow(&stored.record);
            }
            Ok(())
        };
        let mut wait = Wait { parked, ended: None };
        follow_newest(&mut wait, keys::of_moves(secret, message))?;
        follow_newest(&mut wait, keys::of_release(secret, message))?;
        let of_close = keys::of_close(secret, wait.parked.ticket);
        follow_newest(&mut wait, of_close)?;
        if wait.ended.is_some() {
            return Ok(Some(wait));
        }
        let mut unsorted = self.log.scan(runs.covered().max(message)).records();
        for stored in unsorted.by_ref().take(MAX_UNSORTED_RECORDS) {
            wait.follow(&stored.record);
        }
        Ok(unsorted.next().is_none().then_some(wait))
    }
}
