//! The doctor's result as a whole.

use std::fmt::Debug;

use serde::{Deserialize, Serialize};

use super::finding::{DoctorCheck, Finding, Severity};

/// What the doctor is asked. Other versions of duemq send and read this as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub struct DoctorQuery {
    /// The checks to leave out.
    pub ignore: Vec<DoctorCheck>,
}

/// The worst that was found. Each number is the exit status that monitoring plugins give it.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DoctorStatus {
    Ok = 0,
    Warning = 1,
    Critical = 2,
}

/// The findings, and the checks that found nothing.
#[derive(Serialize)]
pub struct DoctorReport {
    pub status: DoctorStatus,
    /// The worst finding is first.
    pub findings: Vec<Finding>,
    pub passed: Vec<DoctorCheck>,
}

impl DoctorReport {
    /// Sums up the `findings` of the checks that were `run`, without those that `query` ignores.
    pub(super) fn new(
        mut findings: Vec<Finding>,
        run: impl Iterator<Item = DoctorCheck>,
        query: &DoctorQuery,
    ) -> DoctorReport {
        findings.retain(|finding| !query.ignore.contains(&finding.check));
        let passed = run
            .filter(|check| !query.ignore.contains(check))
            .filter(|check| findings.iter().all(|finding| finding.check != *check))
            .collect();
        let status = match findings.iter().map(|finding| finding.severity).max() {
            None | Some(Severity::Note) => DoctorStatus::Ok,
            Some(Severity::Warning) => DoctorStatus::Warning,
            Some(Severity::Critical) => DoctorStatus::Critical,
        };
        DoctorReport { status, findings, passed }
    }
}
