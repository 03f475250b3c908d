//! What to do next in a lane that is in runs, given its runs and the time.

use std::io;
use std::ops::Range;

use duemq_model::entry::{Entry, Parked};
use duemq_model::lane::{Lane, Ticket};
use duemq_model::link::{FromScheduler, TICKETS_PER_OFFER};
use duemq_model::units::Time;

/// Most wake-ups find a few tickets due, so the first read is short.
const FIRST_READ: u64 = 32;

#[derive(Debug, PartialEq)]
pub enum Plan {
    Say(FromScheduler),
    /// Until this time, or until the lane changes.
    Wait(Option<Time>),
}

/// `read` gives the entries at the start of a range, as far as they are whole.
pub fn plan(
    lane: Lane,
    runs: &[Range<u64>],
    now: Time,
    mut read: impl FnMut(Range<u64>) -> io::Result<Vec<Entry>>,
) -> io::Result<Plan> {
    let (mut due, mut next_due, mut broken) = (Vec::new(), None, None);
    for run in runs {
        let end = run.end.min(run.start + TICKETS_PER_OFFER as u64);
        let mut offset = run.start;
        'run: while offset < end {
            let entries = read(offset..if offset == run.start { end.min(offset + FIRST_READ) } else { end })?;
            if entries.is_empty() {
                broken = Some(offset);
                break;
            }
            for entry in entries {
                if entry.time > now {
                    next_due = Some(entry.time.min(next_due.unwrap_or(entry.time)));
                    break 'run;
                }
                due.push(Parked { ticket: Ticket { lane, offset }, entry });
                offset += 1;
            }
        }
    }
    if runs.len() > 1 {
        due.sort_by_key(|parked| parked.entry.time);
        due.truncate(TICKETS_PER_OFFER);
    }
    Ok(match broken {
        _ if !due.is_empty() => Plan::Say(FromScheduler::Offer { tickets: due, known_end: 0 }),
        Some(offset) => Plan::Say(FromScheduler::Broken(offset)),
        None => Plan::Wait(next_due),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A due time of `None` stands for a damaged entry.
    fn plan_for(lane: &[Option<i64>], runs: &[Range<u64>], now: i64) -> Plan {
        let read = |range: Range<u64>| {
            let slots = &lane[range.start as usize..range.end as usize];
            Ok(slots.iter().map_while(|due| due.map(|due| Entry::gap(Time(due)))).collect())
        };
        plan(Lane(1), runs, Time(now), read).unwrap()
    }

    fn offered(plan: Plan) -> Vec<u64> {
        let Plan::Say(FromScheduler::Offer { tickets, .. }) = plan else { panic!("{plan:?}") };
        tickets.into_iter().map(|parked| parked.ticket.offset).collect()
    }

    #[test]
    fn nothing_is_offered_a_microsecond_early() {
        let (lane, runs) = ([10, 20, 15].map(Some), [0..2, 2..3]);
        assert_eq!(plan_for(&lane, &runs, 9), Plan::Wait(Some(Time(10))));
        assert_eq!(offered(plan_for(&lane, &runs, 10)), [0]);
        assert_eq!(plan_for(&lane, &[], 99), Plan::Wait(None));
    }

    #[test]
    fn runs_merge_in_due_order_and_ties_keep_their_sending_order() {
        let lane = [10, 30, 50, 10, 20, 40].map(Some);
        assert_eq!(offered(plan_for(&lane, &[0..3, 3..6], 40)), [0, 3, 4, 1, 5]);
    }

    #[test]
    fn an_offer_is_bounded() {
        let tickets = offered(plan_for(&[Some(1); 5000], &[7..2500, 2500..5000], 1));
        assert_eq!(tickets, (7..7 + TICKETS_PER_OFFER as u64).collect::<Vec<_>>());
    }

    #[test]
    fn a_damaged_entry_is_reported_once_all_else_is_offered() {
        let lane = [Some(1), None, Some(3), Some(99)];
        assert_eq!(offered(plan_for(&lane, &[0..3, 3..4], 5)), [0]);
        assert_eq!(plan_for(&lane, &[1..3, 3..4], 5), Plan::Say(FromScheduler::Broken(1)));
    }
}
