//! `duemq doctor`: everything that is wrong or about to be, each with its remedy.

mod broker;
pub mod cluster;
mod consumers;
mod disk;
mod finding;
mod holds;
mod host;
mod replicas;
mod report;
mod reserve;
mod settings;

use std::cmp::Reverse;

use anyhow::Result;
use duemq_admin::local::LocalBroker;

use crate::view::{LaneBacklogs, StoreView};

pub use finding::{DoctorCheck, Finding, Severity};
pub use replicas::silent_leader;
pub use report::{DoctorQuery, DoctorReport, DoctorStatus};

/// A check lists only its worst findings, so that a thousand lagging groups do not hide the rest.
const FINDINGS_PER_CHECK_MAX: usize = 10;

/// Runs every check of one broker, and reports as `query` asks.
pub fn examine(broker: &LocalBroker, query: &DoctorQuery) -> Result<DoctorReport> {
    let view = StoreView::read(broker)?;
    let findings = findings(broker, &view, &view.overdue()?)?;
    let checks = DoctorCheck::ALL.into_iter().filter(|check| !check.needs_several_brokers());
    Ok(DoctorReport::new(findings, checks, query))
}

/// What the checks of one broker find, the worst first. `overdue` is from `StoreView::overdue`.
pub fn findings(broker: &LocalBroker, view: &StoreView, overdue: &LaneBacklogs) -> Result<Vec<Finding>> {
    let mut findings = broker::examine(view, overdue)?;
    findings.extend(holds::examine(view));
    findings.extend(disk::examine(view)?);
    findings.extend(reserve::examine(view));
    findings.extend(host::examine(view));
    findings.extend(settings::examine(broker, view));
    findings.extend(consumers::examine(broker, view)?);
    findings.extend(replicas::examine(view));
    findings.sort_by_key(|finding| Reverse(finding.severity));

    let mut counts = [0; DoctorCheck::ALL.len()];
    findings.retain(|finding| {
        let count = &mut counts[finding.check as usize];
        *count += 1;
        *count <= FINDINGS_PER_CHECK_MAX
    });
    Ok(findings)
}
