//! Rations pulls with large answers, which take long to check and to copy, so that the others need not wait for them.

use duemq_model::units::{KIB, MIB};

use super::{ClientId, Clients};

const LARGE: usize = 64 * KIB as usize;
const BYTES_PER_TURN: usize = MIB as usize;

/// The bytes that one turn of delivery is expected to bring in large answers.
#[derive(Default)]
pub struct LargeAnswers(usize);

impl LargeAnswers {
    /// Says whether a pull fits into the turn, going by the last one of its connection.
    pub fn admit(&mut self, pulled_bytes: &mut Option<usize>) -> bool {
        match *pulled_bytes {
            // Its first pull shows what it is like. Until then, the worst is assumed.
            None => *pulled_bytes = Some(BYTES_PER_TURN),
            Some(..LARGE) => {}
            Some(bytes) if self.0 < BYTES_PER_TURN => self.0 += bytes,
            Some(_) => return false,
        }
        true
    }
}

impl Clients {
    /// How many of its put-off requests to try in one turn. More would only be put off again.
    pub fn share_of_pulls(&self, id: ClientId) -> usize {
        let bytes = self.connections.get(&id).and_then(|connection| connection.pulled_bytes);
        if self.is_congested(id) { 0 } else { BYTES_PER_TURN.div_ceil(bytes.unwrap_or(0).max(LARGE)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_takes_few_large_answers_and_every_small_one() {
        let mut turn = LargeAnswers::default();
        let mut admitted = |mut last| (0..100).filter(|_| turn.admit(&mut last)).count();
        assert_eq!(admitted(Some(300_000)), 4);
        assert_eq!(admitted(Some(LARGE - 1)), 100);
        assert_eq!(admitted(None), 1, "a new connection gets one pull, however full the turn is");
    }
}
