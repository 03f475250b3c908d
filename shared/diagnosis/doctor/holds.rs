//! The holds that are in force.

use duemq_model::state::HoldCause;

use super::finding::{DoctorCheck, Finding, Severity};
use crate::holds::ExplainedHold;
use crate::view::StoreView;

/// One finding for each hold.
pub fn examine(view: &StoreView) -> Vec<Finding> {
    let holds = view.holds();
    let finding = |hold: &ExplainedHold| {
        let (check, severity) = match hold.cause() {
            HoldCause::Clock => (DoctorCheck::Clock, Severity::Critical),
            // An export that is running has a claim too, which does no harm until a message is due.
            HoldCause::Export if holds.waiting == 0 => (DoctorCheck::Export, Severity::Warning),
            HoldCause::Export => (DoctorCheck::Export, Severity::Critical),
            _ => (DoctorCheck::Hold, Severity::Critical),
        };
        let problem = hold.problem();
        check.finds(severity, problem.text.and(holds.waiting_text()), problem.command)
    };
    holds.holds.iter().map(finding).collect()
}
