//! All that the broker is unsure of, as one value that a record replaces whole.

use serde::{Deserialize, Serialize};

use super::{ClockDoubt, Hold, LaneEnds, Postponement, Setting};

/// Beyond this sum of their `weight`, two postponements become one. It keeps the stored form within a record's
/// head, and has room for six that name every lane, or for about seventy that name a few.
const MAX_POSTPONEMENTS_WEIGHT: usize = 850;

/// The holds, and what a doubtful clock has left to remember.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doubts {
    /// At most one for each cause.
    pub holds: Vec<Hold>,
    pub clock: Option<ClockDoubt>,
    /// The lanes' ends when the doubt about the clock began.
    pub tickets_before_clock_doubt: LaneEnds,
    /// Oldest first.
    pub postponements: Vec<Postponement>,
}

impl Doubts {
    /// Doubts are stored as a setting with this key, which a store of format 3 can hold too.
    pub(crate) const SETTING_KEY: &str = "duemq.doubts";

    /// Adds a hold, or widens the one that has the same cause.
    pub fn add_hold(&mut self, new: Hold) {
        let Some(old) = self.holds.iter_mut().find(|old| old.cause == new.cause) else {
            return self.holds.push(new);
        };
        old.since = new.since;
        old.missing_from = old.missing_from.min(new.missing_from);
        old.missing_until = old.missing_until.max(new.missing_until);
        old.tickets.raise_to(&new.tickets);
    }

    pub fn add_postponement(&mut self, new: Postponement) {
        self.postponements.push(new);
        while self.postponements.iter().map(Postponement::weight).sum::<usize>() > MAX_POSTPONEMENTS_WEIGHT {
            let [earlier, later] = self.cheapest_pair();
            let later = self.postponements.remove(later);
            self.postponements[earlier].absorb(&later);
        }
    }

    /// The places of the two postponements that make the fewest messages late, and by
    /// the least, if they are joined.
    ///
    /// Those that cover dates come from changes of leader. They are short, and the oldest cover the fewest
    /// messages. The others can be long, so among them the shortest are taken.
    fn cheapest_pair(&self) -> [usize; 2] {
        let (of_leaders, mut others): (Vec<_>, Vec<_>) =
            (0..self.postponements.len()).partition(|&place| self.postponements[place].covers_dates);
        if let [oldest, next, ..] = of_leaders[..] {
            return [oldest, next];
        }
        others.sort_by_key(|&place| self.postponements[place].millis);
        [others[0].min(others[1]), others[0].max(others[1])]
    }

    /// The stored form. No `broker.conf` has a value for its key, so a release without holds drops it.
    pub(crate) fn to_setting(&self) -> Setting {
        let value = serde_json::to_string(self).expect("doubts have a form in JSON");
        Setting { value, in_file: "none".into() }
    }

    pub(crate) fn from_setting(setting: &Setting) -> Option<Doubts> {
        serde_json::from_str(&setting.value).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::entry::{Entry, Parked};
    use crate::lane::{Lane, Ticket};
    use crate::record::{Record, Stored};
    use crate::segment::StoreSecret;
    use crate::state::{HoldCause, State};
    use crate::units::{Position, Time};

    /// A state in which every lane has given out the most tickets that a record can name.
    fn state_with_every_lane() -> State {
        let mut state = State::default();
        for lane in (1..=Lane::HALF.0).map(Lane).chain(Lane::all_held()).chain([Lane::HOLD]) {
            state.open_ticket(Ticket { lane, offset: (1 << 56) - 2 }, Time(0));
        }
        state
    }

    fn postponement(first_tickets: LaneEnds, end_tickets: LaneEnds, millis: i64) -> Postponement {
        let jumped_at = Time(1_000_000);
        Postponement {
            first_tickets,
            end_tickets,
            covers_dates: false,
            doubted_since: jumped_at,
            jumped_at,
            millis,
        }
    }

    #[test]
    fn the_largest_doubts_fit_a_record_and_a_snapshot() {
        let tickets = state_with_every_lane().lane_ends();
        let for_clock = state_with_every_lane().lane_ends_without_brakes();
        let mut doubts = Doubts { tickets_before_clock_doubt: for_clock.clone(), ..Doubts::default() };
        for cause in HoldCause::ALL.repeat(3) {
            let time = Time(i64::MIN);
            doubts.add_hold(Hold {
                cause,
                since: time,
                missing_from: time,
                missing_until: time,
                tickets: tickets.clone(),
            });
            doubts.add_postponement(postponement(for_clock.clone(), for_clock.clone(), i64::MAX));
        }
        let record = Record::Doubts(doubts.clone());
        let mut bytes = Vec::new();
        record.encode(StoreSecret(1), Position(8), &mut bytes);
        assert_eq!(Stored::decode(StoreSecret(1), Position(8), &bytes).unwrap().record, record);

        let mut state = State::default();
        state.apply(&record);
        let restored = State::from_snapshot(&state.snapshot()).unwrap();
        assert_eq!(restored.doubts, doubts);
        assert!(restored.settings.is_empty());
    }

    #[test]
    fn many_changes_of_leader_spread_no_long_postponement() {
        let mut state = State::default();
        let park = |state: &mut State| {
            let ticket = state.next_ticket(Lane::TIMER);
            state.open_ticket(ticket, Time(0));
            Parked { ticket, entry: Entry::gap(Time(2_000_001)) }
        };
        let before = park(&mut state);
        let doubt_began = state.lane_ends();
        let doubted = park(&mut state);
        state.doubts.add_postponement(postponement(doubt_began, state.lane_ends(), 1_000_000));
        let mut newest = before;
        for _ in 0..100 {
            newest = park(&mut state);
            let lead = postponement(LaneEnds::default(), state.lane_ends(), 2);
            state.doubts.add_postponement(Postponement { covers_dates: true, ..lead });
        }
        let added = |parked: Parked| state.due_time(&parked).since(parked.entry.time).as_millis();
        assert_eq!([before, doubted, newest].map(added), [200, 1_000_200, 2]);
    }

    #[test]
    fn any_number_of_jumps_postpones_a_delay_by_at_least_their_sum_and_no_date() {
        let mut state = State::default();
        let ticket = Ticket { lane: Lane::TIMER, offset: 0 };
        state.open_ticket(ticket, Time(0));
        let due_time = |state: &State, due| state.due_time(&Parked { ticket, entry: Entry::gap(Time(due)) });
        for jumps in 1..200 {
            state.doubts.add_postponement(postponement(LaneEnds::default(), state.lane_ends(), 7));
            assert_eq!(due_time(&state, 2_000_001), Time(2_000_001).plus_millis(7 * jumps));
            assert_eq!(due_time(&state, 2_000_000), Time(2_000_000));
            // What was overdue at the jump is no more overdue after it, or a shift of its due time would be cut short.
            assert_eq!(due_time(&state, 999_999), Time(999_999).plus_millis(7 * jumps));
        }
    }
}
