//! How much a process may have written that is not on the disk yet.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use duemq_model::link::Role;
use duemq_model::units::{GIB, KIB, MIB};
use serde::{Deserialize, Serialize};

use super::Config;
use super::file::{Settings, number, size};
use crate::process::Runtime;

const SMALLEST: u64 = 64 * KIB;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DirtyBudget {
    Bytes(u64),
    /// Of the process's memory limit, or else of the host's memory.
    Percent(f64),
}

impl DirtyBudget {
    pub(super) fn take(
        settings: &mut Settings,
        bytes_key: &'static str,
        ratio_key: &'static str,
    ) -> Result<Self> {
        let budget = match (settings.take(bytes_key, Self::bytes)?, settings.take(ratio_key, Self::percent)?)
        {
            (Some(_), Some(_)) => bail!("set {bytes_key} or {ratio_key}, not both"),
            (bytes, ratio) => bytes.or(ratio),
        };
        Ok(budget.unwrap_or(DirtyBudget::Bytes(8 * MIB)))
    }

    /// What a unit's drop-in says. It overrides the file.
    pub fn from_env() -> Result<Option<DirtyBudget>> {
        let read = |name, parse: fn(&str) -> Result<Self>| match std::env::var(name) {
            Ok(text) if !text.is_empty() => {
                parse(&text).map(Some).with_context(|| format!("{name} is {text:?}"))
            }
            _ => Ok(None),
        };
        match (read("DUEMQ_DIRTY_BYTES", Self::bytes)?, read("DUEMQ_DIRTY_RATIO", Self::percent)?) {
            (Some(_), Some(_)) => bail!("set DUEMQ_DIRTY_BYTES or DUEMQ_DIRTY_RATIO, not both"),
            (bytes, ratio) => Ok(bytes.or(ratio)),
        }
    }

    fn bytes(text: &str) -> Result<DirtyBudget> {
        size(SMALLEST..=64 * GIB)(text).map(DirtyBudget::Bytes)
    }

    fn percent(text: &str) -> Result<DirtyBudget> {
        number(0.001..=100.0)(text).map(DirtyBudget::Percent)
    }

    /// The calling process's budget in bytes: from the latest reload, else from the environment,
    /// else from the settings that ingest started with.
    pub fn in_force(runtime: &Runtime, role: Role, pick: impl Fn(&Config) -> DirtyBudget) -> Result<u64> {
        match runtime.reloaded_budget(role).or(DirtyBudget::from_env()?) {
            Some(budget) => budget.resolve(),
            None => pick(&runtime.settings().context("ingest has published no settings")?.parse()?).resolve(),
        }
    }

    fn resolve(self) -> Result<u64> {
        Ok(match self {
            DirtyBudget::Bytes(bytes) => bytes,
            DirtyBudget::Percent(percent) => {
                let host = nix::sys::sysinfo::sysinfo()?.ram_total();
                let memory = cgroup_memory_limit().map_or(host, |limit| limit.min(host));
                ((memory as f64 * percent / 100.0) as u64).max(SMALLEST)
            }
        })
    }
}

/// The lowest limit on this process's cgroup and those above it, in either version of cgroups.
fn cgroup_memory_limit() -> Option<u64> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let limit_files =
        memberships.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => Some(("/sys/fs/cgroup", group, &["memory.max", "memory.high"][..])),
            [_, "memory", group] => Some(("/sys/fs/cgroup/memory", group, &["memory.limit_in_bytes"][..])),
            _ => None,
        });
    limit_files
        .flat_map(|(mount, group, files)| {
            let groups = Path::new(group).ancestors();
            groups.flat_map(move |group| {
                files.iter().map(move |file| format!("{mount}{}/{file}", group.display()))
            })
        })
        .filter_map(|path| fs::read_to_string(path).ok()?.trim().parse().ok())
        .min()
}
