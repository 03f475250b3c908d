//! Hands the pending messages to another broker.
//!
//! Each batch is claimed here, sent there, and only then closed here. After an interruption, the claim says
//! which messages are in doubt.

mod destination;
mod exporter;

use std::fs::{File, TryLockError};

use anyhow::{Context, Result, bail, ensure};
use duemq_admin::connection::connect;
use duemq_admin::local::replica_status;
use duemq_client::Client;
use duemq_host::config::Config;
use duemq_host::process::Runtime;

use crate::remote::RemoteBroker;
use exporter::Exporter;

pub use exporter::{ExportOptions, ExportReport, StayingMessage};

/// The right to export from the broker on this host, which one process has at a time.
///
/// A second export would take the first one's claim for that of an interrupted one.
pub struct ExportSession<'a> {
    config: &'a Config,
    client: Client,
    _lock: File,
}

impl<'a> ExportSession<'a> {
    /// Connects to the broker of `config`, which has to lead, and locks out other exports.
    pub fn open(config: &'a Config) -> Result<ExportSession<'a>> {
        let client = connect(config)?;
        let runtime = Runtime::of_store(&config.store);
        let is_leader = replica_status(&runtime).is_none_or(|status| status.is_leader);
        ensure!(is_leader, "this broker is a follower: export on the leader's host");
        let lock = File::create(runtime.export_lock()).context("cannot write to the runtime directory")?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another export is running"),
            locked => locked?,
        }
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
