//! The checks, and what one of them finds.

use std::fmt::Debug;

use serde::{Deserialize, Serialize};

use crate::localized::LocalizedText;

/// One thing that the doctor looks at. The names are part of `--json` and of `--ignore`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DoctorCheck {
    Processes,
    Hold,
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

impl DoctorCheck {
    /// Every check, in the order in which a report lists those that passed.
    pub const ALL: [DoctorCheck; 24] = [
        Self::Processes,
        Self::Hold,
        Self::Overdue,
        Self::Disk,
        Self::Damage,
        Self::DirtyPages,
        Self::FileLimit,
        Self::Clock,
        Self::Address,
        Self::OpenPort,
        Self::Secrets,
        Self::ClampedLevels,
        Self::ConfigFile,
        Self::Brakes,
        Self::Lag,
        Self::Expiry,
        Self::DeadLetters,
        Self::ClientIds,
        Self::StoreFormat,
        Self::NameServers,
        Self::Export,
        Self::Replicas,
        Self::Brokers,
        Self::LevelTables,
    ];

    /// The check as `--json` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Processes => "processes",
            Self::Hold => "hold",
            Self::Overdue => "overdue",
            Self::Disk => "disk",
            Self::Damage => "damage",
            Self::DirtyPages => "dirty_pages",
            Self::FileLimit => "file_limit",
            Self::Clock => "clock",
            Self::Address => "address",
            Self::OpenPort => "open_port",
            Self::Secrets => "secrets",
            Self::ClampedLevels => "clamped_levels",
            Self::ConfigFile => "config_file",
            Self::Brakes => "brakes",
            Self::Lag => "lag",
            Self::Expiry => "expiry",
            Self::DeadLetters => "dead_letters",
            Self::ClientIds => "client_ids",
            Self::StoreFormat => "store_format",
            Self::NameServers => "name_servers",
            Self::Export => "export",
            Self::Replicas => "replicas",
            Self::Brokers => "brokers",
            Self::LevelTables => "level_tables",
        }
    }

    /// Whether the check compares brokers, and so runs only with `-n`.
    pub(super) fn needs_several_brokers(self) -> bool {
        matches!(self, DoctorCheck::Brokers | DoctorCheck::LevelTables)
    }

    /// A finding of this check, with the `command` that fixes it or shows more.
    pub(super) fn finds(
        self,
        severity: Severity,
        text: LocalizedText,
        command: impl Into<String>,
    ) -> Finding {
        Finding { broker: None, check: self, severity, text, command: command.into() }
    }
}

/// How urgent a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing, and no reason to wake anybody.
    Note,
    Warning,
    Critical,
}

/// One thing that is wrong, or about to be.
#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    /// The broker's name, where several were examined.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broker: Option<String>,
    pub check: DoctorCheck,
    pub severity: Severity,
    #[serde(flatten)]
    pub text: LocalizedText,
    /// The command that fixes the problem, or shows more.
    pub command: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_are_listed_in_order_and_named_as_in_json() {
        for (number, check) in DoctorCheck::ALL.into_iter().enumerate() {
            assert_eq!(check as usize, number);
            assert_eq!(serde_json::json!(check), check.name());
        }
    }
}
