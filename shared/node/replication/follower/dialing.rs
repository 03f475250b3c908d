//! When a follower connects to its leader, and when it tries again.

use std::time::Duration;

use duemq_model::units::Monotonic;

use super::FollowerOutput;

const MIN_RETRY_DELAY: Duration = Duration::from_millis(20);
const MAX_RETRY_DELAY: Duration = Duration::from_millis(400);

/// Names one attempt to connect, and the connection that it makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AttemptId(u64);

/// The follower's connection to its leader.
pub(super) struct Dialing {
    /// The leader's host and `listenPort`.
    leader: Option<String>,
    /// The latest attempt. What earlier ones report is ignored.
    attempt: AttemptId,
    /// When to try again. `None` while an attempt is under way, or there is no leader.
    retry_at: Option<Monotonic>,
    retry_delay: Duration,
    /// Why nothing is being copied.
    trouble: Option<String>,
    /// The last trouble that was logged.
    logged: Option<String>,
}

impl Dialing {
    pub fn new() -> Dialing {
        Dialing {
            leader: None,
            attempt: AttemptId::default(),
            retry_at: None,
            retry_delay: MIN_RETRY_DELAY,
            trouble: Some("it has not reached a leader yet".into()),
            logged: None,
        }
    }

    pub fn trouble(&self) -> Option<&str> {
        self.trouble.as_deref()
    }

    pub fn deadline(&self) -> Option<Monotonic> {
        self.retry_at
    }

    /// Connects to `leader` if that is another than before, or if it is time to try again.
    pub fn follow(&mut self, now: Monotonic, leader: Option<&str>, out: &mut dyn FnMut(FollowerOutput)) {
        if self.leader.as_deref() != leader {
            out(FollowerOutput::Disconnect);
            self.leader = leader.map(String::from);
            self.attempt.0 += 1;
            self.trouble = Some("it has not reached the leader yet".into());
            self.retry_at = leader.map(|_| now);
            self.forget_failures();
        }
        if let Some(leader) = &self.leader
            && self.retry_at.take_if(|retry_at| *retry_at <= now).is_some()
        {
            self.attempt.0 += 1;
            out(FollowerOutput::Connect { attempt: self.attempt, leader: leader.clone() });
        }
    }

    /// A chunk has arrived.
    pub fn note_copying(&mut self, attempt: AttemptId) {
        if attempt == self.attempt {
            self.trouble = None;
            self.forget_failures();
        }
    }

    /// A failure is logged only once it has lasted, as a leader that restarts is soon back.
    pub fn note_failure(&mut self, now: Monotonic, attempt: AttemptId, cause: &str) {
        let Some(leader) = self.leader.as_ref().filter(|_| attempt == self.attempt) else { return };
        let trouble = format!("cannot follow {leader}: {cause}");
        if self.retry_delay == MAX_RETRY_DELAY && self.logged.as_ref() != Some(&trouble) {
            log::warn!("{trouble}");
            self.logged = Some(trouble.clone());
        }
        self.trouble = Some(trouble);
        self.retry_at = Some(now + self.retry_delay);
        self.retry_delay = (self.retry_delay + self.retry_delay / 4).min(MAX_RETRY_DELAY);
    }

    fn forget_failures(&mut self) {
        self.retry_delay = MIN_RETRY_DELAY;
        self.logged = None;
    }
}
