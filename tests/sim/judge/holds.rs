//! A hold needs a cause.

use duemq_model::state::HoldCause;

use super::{Judge, RequestId};

impl Judge {
    /// Something has happened for which the broker may hold, from now on.
    pub fn allow_hold(&mut self, cause: HoldCause) {
        self.allowed_holds.insert(cause);
    }

    pub fn may_hold(&self, cause: HoldCause) -> bool {
        self.allowed_holds.contains(&cause)
    }

    /// A report or a metric has shown a hold.
    pub fn hold_shown(&self, cause: HoldCause) {
        assert!(self.may_hold(cause), "the broker holds messages, and it is not true that {cause}");
    }

    /// An operator asks to end a hold for missing records, and so answers for what that releases.
    pub fn end_of_hold_sent(&mut self, request: RequestId) {
        self.ends_of_holds.push(request);
    }
}
