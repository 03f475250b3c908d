//! Hands the pending messages to another broker.
//!
//! Each batch is claimed here, sent there, and only then closed here. After an interruption, the claim says
//! which messages are in doubt, and the broker holds those.

mod destination;
mod exporter;

use std::fs::{File, TryLockError};

use anyhow::{Context, Result, ensure};
use duemq_admin::connection::connect;
use duemq_admin::local::replica_status;
use duemq_client::Client;
use duemq_host::config::Config;
use duemq_host::process::Runtime;

use crate::remote::RemoteBroker;
use exporter::Exporter;

pub use exporter::{ExportOptions, ExportReport, StayingMessage};

/// The right to change the claim of the broker on this host, which one process has at a time.
///
/// A second process would take a running export's claim for that of an interrupted one.
pub struct ExportLock {
    _file: File,
}

impl ExportLock {
    /// `None` while an export is running.
    pub fn try_take(config: &Config) -> Result<Option<ExportLock>> {
        let path = Runtime::of_store(&config.store).export_lock();
        let file = File::create(path).context("cannot write to the runtime directory")?;
        match file.try_lock() {
            Ok(()) => Ok(Some(ExportLock { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}

/// An export from the broker on this host that is ready to start.
pub struct ExportSession<'a> {
    config: &'a Config,
    client: Client,
    _lock: ExportLock,
}

impl<'a> ExportSession<'a> {
    /// Connects to the broker of `config`, which has to lead, and locks out other exports.
    pub fn open(config: &'a Config) -> Result<ExportSession<'a>> {
        let client = connect(config)?;
        let runtime = Runtime::of_store(&config.store);
        let is_leader = replica_status(&runtime).is_none_or(|status| status.is_leader);
        ensure!(is_leader, "this broker is a follower: export on the leader's host");
        let lock = ExportLock::try_take(config)?.context("another export is running")?;
        Ok(ExportSession { config, client, _lock: lock })
    }

    /// Exports to `to` all that can go there, and calls `on_staying` with each message that cannot.
    pub fn export(
        self,
        to: RemoteBroker,
        options: ExportOptions,
        on_staying: &mut dyn FnMut(&StayingMessage) -> Result<()>,
    ) -> Result<ExportReport> {
        Exporter::new(self.config, self.client, to, options, on_staying)?.run()
    }
}
