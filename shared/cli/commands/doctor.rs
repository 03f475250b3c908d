//! `duemq doctor`: everything that is wrong or about to be, each with its remedy.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use duemq_admin::requests::level_table;
use duemq_diagnosis::doctor::cluster::ClusterExamination;
use duemq_diagnosis::doctor::{self, DoctorCheck, DoctorQuery, DoctorReport, Finding, Severity};

use crate::brokers::{BrokerConnections, UnreachableBroker};
use crate::inquiry::{InquiryRequest, inquire};
use crate::options::GlobalOptions;
use crate::output::printable_lines;

/// What monitoring plugins exit with when they cannot tell.
pub const EXIT_UNKNOWN: u8 = 3;

/// The arguments of `duemq doctor`.
#[derive(clap::Args)]
pub struct DoctorArgs {
    /// Leave out these checks, as open_port behind a firewall
    #[arg(long, value_name = "CHECK", value_delimiter = ',', value_parser = check_parser())]
    ignore: Vec<DoctorCheck>,
}

fn check_parser() -> impl TypedValueParser<Value = DoctorCheck> {
    let names = PossibleValuesParser::new(DoctorCheck::ALL.map(DoctorCheck::name));
    names.try_map(|name| {
        DoctorCheck::ALL.into_iter().find(|check| check.name() == name).ok_or("no such check")
    })
}

/// Examines this broker, or with `-n`, every broker. The exit status is that of a monitoring plugin.
pub fn run(options: &GlobalOptions, DoctorArgs { ignore }: DoctorArgs) -> Result<ExitCode> {
    let query = DoctorQuery { ignore };
    let report = match &options.namesrv {
        Some(name_servers) => examine_cluster(options, name_servers, &query)?,
        None => doctor::examine(&options.broker(), &query)?,
    };
    options.print(&report, describe_doctor_report)?;
    Ok(ExitCode::from(report.status as u8))
}

fn examine_cluster(options: &GlobalOptions, name_servers: &str, query: &DoctorQuery) -> Result<DoctorReport> {
    let mut brokers = BrokerConnections::open(options, None)?;
    let mut examination = ClusterExamination::new(&options.broker(), name_servers);
    for table in brokers.ask_each(|broker| level_table(&mut broker.client))? {
        examination.add_level_table(table.broker.unwrap_or_default(), &table.value);
    }
    for result in inquire(&mut brokers, &InquiryRequest::Doctor(query.clone()))? {
        let broker = result.broker.unwrap_or_default();
        for mut response in result.value {
            examination.add_findings(&broker, serde_json::from_value(response.json["findings"].take())?);
        }
    }
    for UnreachableBroker { broker, error } in brokers.unreachable() {
        examination.add_unreachable(broker, error);
    }
    Ok(examination.report(query))
}

/// A report as text for the terminal. A monitoring system shows only the first line.
pub fn describe_doctor_report(DoctorReport { status, findings, passed }: &DoctorReport) -> String {
    let failed: BTreeSet<_> = findings
        .iter()
        .filter(|finding| finding.severity > Severity::Note)
        .map(|finding| finding.check.name())
        .collect();
    let summary =
        if failed.is_empty() { "nothing needs doing".into() } else { Vec::from_iter(failed).join(", ") };
    let status = format!("{status:?}").to_uppercase();
    let mut lines = vec![format!("{status}: {summary}"), String::new()];
    for Finding { broker, check, severity, text, command } in findings {
        let place = broker.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
        lines.push(format!("{severity:?}, {}{place}: {}", check.name(), text.english));
        lines.push(format!("  $ {command}"));
    }
    let passed: Vec<_> = passed.iter().map(|check| check.name()).collect();
    lines.push(format!("Passed: {}", passed.join(", ")));
    printable_lines(lines)
}
