//! Every broker's own findings, and those that only show among several.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::ValueEnum;
use duemq_client::BROKERS_NAMESPACE;

use super::{Arguments, Check, Finding, Report, Severity};
use crate::context::{Options, quoted};
use crate::fleet::{Absence, Fleet, Of};
use crate::inquire::{self, Question};
use crate::levels::table_of;
use crate::sight::say;

pub const CHECKS: [Check; 2] = [Check::Brokers, Check::LevelTables];

pub fn examine(options: &Options, arguments: &Arguments) -> Result<Report> {
    let (mut fleet, mut findings) = (Fleet::reach(options, None)?, Vec::new());
    let names = quoted(options.namesrv.as_deref().unwrap_or_default());
    let mut by_table = BTreeMap::<_, Vec<_>>::new();
    for Of { broker, value } in fleet.each(|member| table_of(&mut member.client))? {
        by_table.entry(value.to_string()).or_default().extend(broker);
    }
    if by_table.len() > 1 {
        let tables = by_table
            .iter()
            .map(|(table, brokers)| format!("{}: \"{table}\"", brokers.join(", ")))
            .collect::<Vec<_>>()
            .join("; ");
        let say = say!(
            "The level tables differ, so a message's delay depends on the broker that it happens to reach. {tables}.",
            "各 Broker 的级别表不一致，消息的延迟会因落到哪个 Broker 而不同。{tables}。"
        );
        findings.push(
            Check::LevelTables
                .finds(Severity::Critical, (say, format!("{} -n {names} levels", options.command()))),
        );
    }
    for Of { broker, value } in inquire::ask(&mut fleet, Question::Doctor(arguments))? {
        for mut told in value {
            let own: Vec<Finding> = serde_json::from_value(told.json["findings"].take())?;
            findings.extend(own.into_iter().map(|finding| Finding { broker: broker.clone(), ..finding }));
        }
    }
    for Absence { broker, error } in &fleet.absent {
        let say = say!(
            "It did not answer: {error}. Run `duemq doctor` on its host. If it has been retired, have the name servers forget it.",
            "它没有应答：{error}。请在它的主机上运行 `duemq doctor`；如果它已下线，请让 NameServer 忘掉它。"
        );
        let command =
            format!("mqadmin deleteKvConfig -n {names} -s {BROKERS_NAMESPACE} -k {}", quoted(broker));
        findings.push(Finding {
            broker: Some(broker.clone()),
            ..Check::Brokers.finds(Severity::Critical, (say, command))
        });
    }
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    // Nothing has passed on a broker that was not heard.
    Ok(Report::new(
        findings,
        Check::value_variants().iter().copied().filter(|_| fleet.absent.is_empty()),
        arguments,
    ))
}
