//! The promise of replication: a leader's log starts with all that any earlier leader has committed.
//!
//! The judge would see the loss of a message in the end. This check looks into the leaders, so it sees the
//! loss of any record, and at once.

use duemq_model::replication::Term;
use duemq_model::units::Position;

use crate::host::{HostId, ProcessId};
use crate::world::World;

struct LedTerm {
    leader: ProcessId,
    term: Term,
    committed: Position,
}

#[derive(Default)]
pub struct CommitHistory {
    /// By epoch, and within one epoch by time. A leader that was frozen may begin its term after a later one's.
    terms: Vec<LedTerm>,
}

impl CommitHistory {
    /// The host that leads in the latest term.
    pub fn last_leader(&self) -> Option<HostId> {
        self.terms.last().map(|last| last.leader.host)
    }

    /// The furthest that any leader has committed.
    pub fn committed(&self) -> Position {
        self.terms.iter().map(|led| led.committed).max().unwrap_or_default()
    }

    pub fn begin_term(&mut self, leader: ProcessId, term: Term) {
        let slot = self.terms.partition_point(|led| led.term.epoch <= term.epoch);
        self.terms.insert(slot, LedTerm { leader, term, committed: Position::default() });
        for earlier in &self.terms[..slot] {
            check_succession(earlier, &self.terms[slot]);
        }
    }

    fn note_commit(&mut self, leader: ProcessId, committed: Position) {
        let slot = self.terms.iter().rposition(|led| led.leader == leader).expect("a leader has a term");
        self.terms[slot].committed = committed;
        for later in &self.terms[slot + 1..] {
            check_succession(&self.terms[slot], later);
        }
    }
}

fn check_succession(earlier: &LedTerm, later: &LedTerm) {
    assert!(
        earlier.term.epoch < later.term.epoch || earlier.leader.host == later.leader.host,
        "{} and {} have both led in epoch {}",
        earlier.leader,
        later.leader,
        later.term.epoch
    );
    assert!(
        earlier.committed <= later.term.previous_end,
        "{} has committed up to {} in epoch {}, and {} began epoch {} with a log that ends at {}",
        earlier.leader,
        earlier.committed,
        earlier.term.epoch,
        later.leader,
        later.term.epoch,
        later.term.previous_end
    );
}

impl World {
    /// A leader has taken a turn, after which its log is committed up to `committed`.
    pub fn note_commit(&mut self, leader: ProcessId, committed: Position) {
        if let Some(replicas) = &mut self.replicas {
            replicas.commits.note_commit(leader, committed);
        }
    }
}
