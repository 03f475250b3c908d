//! Connections that wait to be read, in one line for each topic. The lines take turns, so a producer that floods
//! its topic over many connections lengthens only its own line.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use duemq_core::SessionId;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// Names the line of one topic. The default is that of the connections which have sent no message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LineId(u64);

impl LineId {
    pub fn of(topic: &str) -> LineId {
        LineId(FxBuildHasher.hash_one(topic))
    }
}

#[derive(Default)]
pub struct Lines {
    /// None of them is empty.
    lines: FxHashMap<LineId, VecDeque<SessionId>>,
    /// The same lines, in the order of their turns.
    turns: VecDeque<LineId>,
    len: usize,
}

impl Lines {
    /// The connections in all lines.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, line: LineId, connection: SessionId) {
        let waiting = self.lines.entry(line).or_default();
        if waiting.is_empty() {
            self.turns.push_back(line);
        }
        waiting.push_back(connection);
        self.len += 1;
    }

    /// Takes the first connection of the line whose turn it is.
    pub fn pop(&mut self) -> Option<SessionId> {
        let line = self.turns.pop_front()?;
        let waiting = self.lines.get_mut(&line).expect("only a line with connections has a turn");
        let connection = waiting.pop_front();
        if waiting.is_empty() {
            self.lines.remove(&line);
        } else {
            self.turns.push_back(line);
        }
        self.len -= 1;
        connection
    }

    /// Gives every line the same chance to go first, however long it is.
    pub fn shuffle_turns(&mut self) {
        fastrand::shuffle(self.turns.make_contiguous());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_does_not_keep_a_short_one_waiting() {
        let mut lines = Lines::default();
        for (topic, connections) in [("campaign", 0..4), ("orders", 10..12)] {
            connections.for_each(|connection| lines.push(LineId::of(topic), connection));
        }
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| lines.pop())), [0, 10, 1, 11, 2, 3]);
        assert_eq!(lines.len(), 0);
    }
}
