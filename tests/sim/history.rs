//! When each part of the log was written, by true time.
//!
//! A message tells when it was released by the broker's time, which may be wrong. The judge goes by
//! true time.

use std::ops::{Range, RangeInclusive};

use duemq_model::units::{Position, Time};

use crate::message::{Delivered, Released};
use crate::time::SimTime;

/// What one turn of a leader wrote.
struct Writing {
    positions: Range<Position>,
    time: SimTime,
    /// The broker's time in the turn's steps. There are several if it jumped.
    brokers_times: Vec<Time>,
}

#[derive(Default)]
pub struct WriteHistory(Vec<Writing>);

impl WriteHistory {
    pub fn note_turn(&mut self, positions: Range<Position>, time: SimTime, brokers_times: &[Time]) {
        if !positions.is_empty() {
            self.0.push(Writing { positions, time, brokers_times: brokers_times.to_vec() });
        }
    }

    /// The furthest that any leader has written.
    pub fn end(&self) -> Position {
        self.0.iter().map(|writing| writing.positions.end).max().unwrap_or_default()
    }

    /// The first and the last time at which a turn wrote any of `stretches`.
    pub fn times_of_writing(&self, stretches: &[Range<Position>]) -> Option<RangeInclusive<SimTime>> {
        let has_written = |Writing { positions, .. }: &&Writing| {
            stretches.iter().any(|stretch| stretch.start < positions.end && positions.start < stretch.end)
        };
        Some(self.0.iter().find(has_written)?.time..=self.0.iter().rfind(has_written)?.time)
    }

    /// The message, with its times as a right clock would have shown them when it entered its queue.
    pub fn in_true_time(&self, delivered: Delivered) -> Delivered {
        // Two leaders may have written the same position, but not at the same time.
        let has_written = |writing: &&Writing| {
            writing.positions.start <= delivered.position
                && writing.brokers_times.contains(&delivered.entered)
        };
        let writing = self.0.iter().rfind(has_written);
        let entered = writing.unwrap_or_else(|| panic!("no leader has written {delivered:?}")).time.wall();
        let shift = |released: Released| Released {
            due: Time(released.due.0 + (entered.0 - delivered.entered.0)),
            ..released
        };
        Delivered { entered, release: delivered.release.map(shift), ..delivered }
    }
}
