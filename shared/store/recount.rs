//! Counts from the log what each topic holds, for accounts that have become inexact.

use std::collections::BTreeMap;
use std::io;

use duemq_model::entry::Parked;
use duemq_model::record::{Message, Placement, Record};
use duemq_model::retention::Recounted;
use duemq_model::state::{Amount, Holdings};
use duemq_model::units::{Position, TopicId};

use crate::{Log, Mender};

/// Reads the whole log, and compares it with the accounts at its end.
///
/// A message that the log has lost is in no account, although its ticket or its offset may still be there.
/// The accounts stay inexact while that is so.
pub fn recount(log: &Log, mender: &Mender) -> io::Result<Recounted> {
    let mut log = log.clone();
    let state = mender.latest_state(&mut log)?;
    let accounts =
        state.accounts.as_deref().ok_or_else(|| io::Error::other("the log has no accounts yet"))?;
    let message_at = |position| {
        let stored = log.has_whole_record(position).then(|| log.read(position))??;
        let Record::Message(message) = stored.record else { return None };
        Some(Amount::new(1, message.size().upper_bound()))
    };

    let mut counted: BTreeMap<TopicId, Holdings> = BTreeMap::new();
    let given_up = mender.given_up(log.store());
    let mut scan = log.scan_carefully(Position::default(), &given_up);
    for stored in scan.by_ref() {
        let own_size = match &stored.record {
            Record::Message(message) => Some(Amount::new(1, message.size().upper_bound())),
            _ => None,
        };
        if let Some(Parked { ticket, entry }) =
            Parked::of(&stored).filter(|parked| state.is_open(parked.ticket))
        {
            let known = own_size.or(entry.size.bytes().map(|bytes| Amount::new(1, bytes)));
            let amount = counted.entry(entry.queue.topic).or_default().parked_in(ticket.lane);
            *amount = *amount + known.or_else(|| message_at(entry.position)).unwrap_or(Amount::new(1, 0));
        }
        let (queue, offset, size) = match stored.record {
            Record::Message(Message { queue, placement: Placement::Queued { offset }, .. }) => {
                (queue, offset, own_size)
            }
            Record::Release(release) if state.holds(release.queue, release.offset) => {
                let known = release.size.bytes().map(|bytes| Amount::new(1, bytes));
                (release.queue, release.offset, known.or_else(|| message_at(release.parked)))
            }
            _ => continue,
        };
        if state.holds(queue, offset) {
            let retained = &mut counted.entry(queue.topic).or_default().retained;
            *retained = *retained + size.unwrap_or(Amount::new(1, 0));
        }
    }
    if let Some(position) = scan.damage() {
        mender.mend_records(log.store(), &[position], log.end())?;
        return Err(io::Error::other(format!("the log is damaged at position {position}")));
    }

    let mut corrected = accounts.errors;
    let parked: u64 = counted.values().map(|holdings| holdings.parked().messages()).sum();
    let retained: u64 = counted.values().map(|holdings| holdings.retained.messages()).sum();
    let in_queues: u64 =
        state.topics.iter().flat_map(|topic| topic.queues()).map(|queue| state.count_in(queue)).sum();
    if parked != state.pending() || retained != in_queues {
        corrected.miscounts = 0;
    }
    for (topic, _) in accounts.iter() {
        counted.entry(topic).or_default();
    }
    let compared = counted.into_iter().map(|(topic, holdings)| (topic, accounts.holdings(topic), holdings));
    Ok(Recounted { corrections: compared.filter(|(_, said, is)| said != is).collect(), corrected })
}
