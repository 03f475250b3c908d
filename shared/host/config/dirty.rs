//! How much a process may have written that is not on the disk yet.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use duemq_model::link::Role;
use duemq_model::units::{GIB, KIB, MIB};
use serde::{Deserialize, Serialize};

use super::Config;
use super::file::Settings;
use super::values::{number, size};
use crate::process::Runtime;

const MIN_BYTES: u64 = 64 * KIB;

/// The most that a process may have written and not synced.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DirtyBudget {
    Bytes(u64),
    /// A share of the process's memory limit, or else of the host's memory.
    Percent(f64),
}

impl DirtyBudget {
    pub(super) fn take(
        settings: &mut Settings,
        bytes_key: &'static str,
        ratio_key: &'static str,
    ) -> Result<Self> {
        let bytes = settings.take(bytes_key, Self::bytes)?;
        let ratio = settings.take(ratio_key, Self::percent)?;
        ensure!(bytes.is_none() || ratio.is_none(), "set {bytes_key} or {ratio_key}, not both");
        Ok(bytes.or(ratio).unwrap_or(DirtyBudget::Bytes(8 * MIB)))
    }

    /// The budget that a unit's drop-in sets, which overrides the file.
    pub fn from_env() -> Result<Option<DirtyBudget>> {
        let read = |name, parse: fn(&str) -> Result<Self>| match std::env::var(name) {
            Ok(text) if !text.is_empty() => {
                parse(&text).map(Some).with_context(|| format!("{name} is {text:?}"))
            }
            _ => Ok(None),
        };
        let bytes = read("DUEMQ_DIRTY_BYTES", Self::bytes)?;
        let ratio = read("DUEMQ_DIRTY_RATIO", Self::percent)?;
        ensure!(bytes.is_none() || ratio.is_none(), "set DUEMQ_DIRTY_BYTES or DUEMQ_DIRTY_RATIO, not both");
        Ok(bytes.or(ratio))
    }

    fn bytes(text: &str) -> Result<DirtyBudget> {
        size(MIN_BYTES..=64 * GIB)(text).map(DirtyBudget::Bytes)
    }

    fn percent(text: &str) -> Result<DirtyBudget> {
        number(0.001..=100.0)(text).map(DirtyBudget::Percent)
    }

    /// The calling process's budget in bytes: from the latest reload, else from the environment,
    /// else from the settings that ingest started with.
    pub fn in_force(runtime: &Runtime, role: Role, pick: impl Fn(&Config) -> DirtyBudget) -> Result<u64> {
        if let Some(budget) = runtime.reloaded_budget(role).or(DirtyBudget::from_env()?) {
            return budget.resolve();
        }
        let config = runtime.settings().context("ingest has published no settings")?.parse()?;
        pick(&config).resolve()
    }

    fn resolve(self) -> Result<u64> {
        Ok(match self {
            DirtyBudget::Bytes(bytes) => bytes,
            DirtyBudget::Percent(percent) => {
                let host = nix::sys::sysinfo::sysinfo()?.ram_total();
                let memory = cgroup_memory_limit().map_or(host, |limit| limit.min(host));
                ((memory as f64 * percent / 100.0) as u64).max(MIN_BYTES)
            }
        })
    }
}

/// The lowest limit on this process's cgroup and those above it, in either version of cgroups.
fn cgroup_memory_limit() -> Option<u64> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let mut limits = Vec::new();
    for line in memberships.lines() {
        let (mount, group, files) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", group, &["memory.max", "memory.high"][..]),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", group, &["memory.limit_in_bytes"][..]),
            _ => continue,
        };
        for group in Path::new(group).ancestors() {
            let paths = files.iter().map(|file| format!("{mount}{}/{file}", group.display()));
            limits.extend(paths.filter_map(read_limit));
        }
    }
    limits.into_iter().min()
}

/// `None` if the file is missing, or says "max".
fn read_limit(path: String) -> Option<u64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}
