//! The doctor's report on several brokers: each one's own findings, and those that only show among them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use duemq_admin::local::LocalBroker;
use duemq_admin::text::shell_quote;
use duemq_client::BROKERS_NAMESPACE;
use duemq_model::levels::LevelTable;

use super::finding::{DoctorCheck, Finding, Severity};
use super::report::{DoctorQuery, DoctorReport};
use crate::localized::localized;

/// Collects what the brokers behind some name servers have said.
pub struct ClusterExamination {
    /// The name servers, quoted for suggested commands.
    name_servers: String,
    command_prefix: String,
    /// The brokers' names, by the text of their level table.
    brokers_by_table: BTreeMap<String, Vec<String>>,
    findings: Vec<Finding>,
    have_all_responded: bool,
}

impl ClusterExamination {
    /// Starts with no broker heard. Suggested commands go through `local` and `name_servers`.
    pub fn new(local: &LocalBroker, name_servers: &str) -> ClusterExamination {
        ClusterExamination {
            name_servers: shell_quote(name_servers),
            command_prefix: local.command_prefix(),
            brokers_by_table: BTreeMap::new(),
            findings: Vec::new(),
            have_all_responded: true,
        }
    }

    /// Notes the level table that a broker has in force.
    pub fn add_level_table(&mut self, broker: String, table: &LevelTable) {
        self.brokers_by_table.entry(table.to_string()).or_default().push(broker);
    }

    /// Adds what the doctor found on a broker's own host.
    pub fn add_findings(&mut self, broker: &str, findings: Vec<Finding>) {
        self.findings
            .extend(findings.into_iter().map(|finding| Finding { broker: Some(broker.into()), ..finding }));
    }

    /// Notes that a broker did not respond.
    pub fn add_unreachable(&mut self, broker: &str, error: &str) {
        let text = localized!(
            "It did not answer: {error}. Run `duemq doctor` on its host. If it has been retired, \
             have the name servers forget it.",
            "它没有应答：{error}。请在它的主机上运行 `duemq doctor`；如果它已下线，请让 NameServer 忘掉它。"
        );
        let command = format!(
            "mqadmin deleteKvConfig -n {} -s {BROKERS_NAMESPACE} -k {}",
            self.name_servers,
            shell_quote(broker)
        );
        self.add_findings(broker, vec![DoctorCheck::Brokers.finds(Severity::Critical, text, command)]);
        self.have_all_responded = false;
    }

    /// Compares the brokers, and reports as `query` asks.
    pub fn report(mut self, query: &DoctorQuery) -> DoctorReport {
        if let Some(finding) = self.differing_tables() {
            self.findings.insert(0, finding);
        }
        self.findings.sort_by_key(|finding| Reverse(finding.severity));
        // No check has passed on a broker that was not heard.
        let run: &[DoctorCheck] = if self.have_all_responded { &DoctorCheck::ALL } else { &[] };
        DoctorReport::new(self.findings, run.iter().copied(), query)
    }

    fn differing_tables(&self) -> Option<Finding> {
        if self.brokers_by_table.len() <= 1 {
            return None;
        }
        let tables: Vec<_> = self
            .brokers_by_table
            .iter()
            .map(|(table, brokers)| format!("{}: \"{table}\"", brokers.join(", ")))
            .collect();
        let tables = tables.join("; ");
        let text = localized!(
            "The level tables differ, so a message's delay depends on the broker that it happens to reach. \
             {tables}.",
            "各 Broker 的级别表不一致，消息的延迟会因落到哪个 Broker 而不同。{tables}。"
        );
        let command = format!("{} -n {} levels", self.command_prefix, self.name_servers);
        Some(DoctorCheck::LevelTables.finds(Severity::Critical, text, command))
    }
}
