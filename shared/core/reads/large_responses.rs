//! Rations the pulls with large responses, which take long to check and to copy, so
//! that the others need not wait.

use duemq_model::units::{KIB, MIB};

const LARGE_BYTES: usize = 64 * KIB as usize;
const BYTES_PER_TURN: usize = MIB as usize;

/// The bytes that one turn of delivery is expected to bring in large responses.
#[derive(Default)]
pub struct LargeResponses {
    expected_bytes: usize,
}

impl LargeResponses {
    /// Says whether a pull fits into the turn, going by the last response to its connection.
    pub fn admit(&mut self, last_pull_bytes: &mut Option<usize>) -> bool {
        match *last_pull_bytes {
            // A connection's first pull shows what it is like. Until then, the worst is assumed.
            None => *last_pull_bytes = Some(BYTES_PER_TURN),
            Some(..LARGE_BYTES) => {}
            Some(bytes) if self.expected_bytes < BYTES_PER_TURN => self.expected_bytes += bytes,
            Some(_) => return false,
        }
        true
    }

    /// How many of a connection's put-off requests to try in one turn. More would only be put off again.
    pub fn share(last_pull_bytes: Option<usize>) -> usize {
        BYTES_PER_TURN.div_ceil(last_pull_bytes.unwrap_or(0).max(LARGE_BYTES))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_takes_few_large_responses_and_every_small_one() {
        let mut turn = LargeResponses::default();
        let mut admitted = |mut last| (0..100).filter(|_| turn.admit(&mut last)).count();
        assert_eq!(admitted(Some(300_000)), 4);
        assert_eq!(admitted(Some(LARGE_BYTES - 1)), 100);
        assert_eq!(admitted(None), 1, "a new connection gets one pull, however full the turn is");
    }
}
