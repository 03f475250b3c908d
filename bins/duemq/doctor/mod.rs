//! `duemq doctor`: everything that is wrong or about to be, each with its remedy.

mod broker;
mod consumers;
mod disk;
mod fleet;
mod host;
mod replicas;
mod settings;

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use duemq_host::process::printable;
use duemq_model::diagnostics::InquiryResponse;
use duemq_model::lane::Lane;
use serde::{Deserialize, Serialize};

use crate::context::Options;
use crate::sight::{Backlog, Say, Sight};

/// What monitoring plugins exit with when they cannot tell.
pub const EXIT_UNKNOWN: u8 = 3;
/// By exit status, and by `Severity`.
const STATUSES: [&str; 3] = ["ok", "warning", "critical"];
const FINDINGS_PER_CHECK: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Check {
    Processes,
    Overdue,
    Disk,
    Damage,
    DirtyPages,
    FileLimit,
    Clock,
    Address,
    OpenPort,
    Secrets,
    ClampedLevels,
    ConfigFile,
    Brakes,
    Lag,
    Expiry,
    DeadLetters,
    ClientIds,
    StoreFormat,
    NameServers,
    Export,
    Replicas,
    Brokers,
    LevelTables,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing, and no reason to wake anybody.
    Note,
    Warning,
    Critical,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    /// With `-n`.
    #[serde(skip_serializing_if = "Option::is_none")]
    broker: Option<String>,
    check: Check,
    severity: Severity,
    #[serde(flatten)]
    say: Say,
    command: String,
}

impl Check {
    fn finds(self, severity: Severity, (say, command): (Say, String)) -> Finding {
        Finding { broker: None, check: self, severity, say, command }
    }

    fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }
}

#[derive(clap::Args, Serialize, Deserialize)]
pub struct Arguments {
    /// Leave out these checks, as open_port behind a firewall
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    ignore: Vec<Check>,
}

#[derive(Serialize)]
struct Report {
    status: &'static str,
    findings: Vec<Finding>,
    passed: Vec<Check>,
}

/// The worst first.
pub fn examine(options: &Options, sight: &Sight, overdue: &BTreeMap<Lane, Backlog>) -> Result<Vec<Finding>> {
    let mut findings = broker::examine(sight, overdue)?;
    findings.extend(disk::examine(sight)?);
    findings.extend(host::examine(sight));
    findings.extend(settings::examine(options, sight));
    findings.extend(consumers::examine(sight));
    findings.extend(consumers::shared_ids(options, sight)?);
    findings.extend(replicas::examine(sight));
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let mut counts = vec![0; Check::value_variants().len()];
    findings.retain(|finding| {
        counts[finding.check as usize] += 1;
        counts[finding.check as usize] <= FINDINGS_PER_CHECK
    });
    Ok(findings)
}

pub fn run(options: &Options, arguments: &Arguments) -> Result<ExitCode> {
    let report = if options.namesrv.is_some() {
        fleet::examine(options, arguments)?
    } else {
        of_this_broker(options, arguments)?
    };
    options.print(&report, describe)?;
    Ok((STATUSES.iter().position(|status| *status == report.status).unwrap_or(0) as u8).into())
}

pub fn tell(options: &Options, arguments: &Arguments) -> Result<InquiryResponse> {
    of_this_broker(options, arguments)
        .map(|report| InquiryResponse { json: serde_json::json!(report), text: describe(&report) })
}

fn of_this_broker(options: &Options, arguments: &Arguments) -> Result<Report> {
    let sight = Sight::take(options)?;
    let checks = Check::value_variants().iter().copied().filter(|check| !fleet::CHECKS.contains(check));
    Ok(Report::new(examine(options, &sight, &sight.overdue()?)?, checks, arguments))
}

impl Report {
    /// The worst finding is first.
    fn new(
        mut findings: Vec<Finding>,
        checks: impl Iterator<Item = Check>,
        Arguments { ignore }: &Arguments,
    ) -> Report {
        findings.retain(|finding| !ignore.contains(&finding.check));
        let passed = checks
            .filter(|check| !ignore.contains(check) && findings.iter().all(|finding| finding.check != *check))
            .collect();
        Report {
            status: STATUSES[findings.first().map_or(0, |finding| finding.severity as usize)],
            findings,
            passed,
        }
    }
}

/// A monitoring system shows the first line.
fn describe(Report { status, findings, passed }: &Report) -> String {
    let mut failed: Vec<_> = findings
        .iter()
        .filter(|finding| finding.severity > Severity::Note)
        .map(|finding| finding.check.name())
        .collect();
    failed.sort();
    failed.dedup();
    let summary = if failed.is_empty() { "nothing needs doing".into() } else { failed.join(", ") };
    let mut lines = vec![format!("{}: {summary}", status.to_uppercase()), String::new()];
    for Finding { broker, check, severity, say, command } in findings {
        let place = broker.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
        lines.push(format!("{severity:?}, {}{place}: {}", check.name(), say.text));
        lines.push(format!("  $ {command}"));
    }
    lines.push(format!("Passed: {}", passed.iter().map(|check| check.name()).collect::<Vec<_>>().join(", ")));
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}
