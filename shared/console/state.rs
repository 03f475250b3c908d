//! What all of the console's requests share.

use std::net::SocketAddr;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duemq_admin::connection::connect_as;
use duemq_admin::local::LocalBroker;
use duemq_client::Client;
use duemq_diagnosis::localized::localized;
use duemq_diagnosis::view::ProcessStatus;
use duemq_host::process::Runtime;
use duemq_model::link::Role;

use crate::failure::not_up;
use crate::forecast::ForecastCache;
use crate::history::LaneHistory;

/// The broker that the console shows, and what the console remembers of it.
pub struct ConsoleState {
    pub broker: LocalBroker,
    pub runtime: Runtime,
    /// The `consoleToken`. Without one, the console changes nothing.
    pub token: Option<String>,
    history: Mutex<LaneHistory>,
    forecast: Mutex<ForecastCache>,
}

impl ConsoleState {
    /// Starts with no history.
    pub fn new(broker: LocalBroker, runtime: Runtime, token: Option<String>) -> ConsoleState {
        ConsoleState { broker, runtime, token, history: Mutex::default(), forecast: Mutex::default() }
    }

    /// Locks the samples for the plots.
    pub fn history(&self) -> MutexGuard<'_, LaneHistory> {
        self.history.lock().expect("a panic ends the process")
    }

    /// Locks the latest forecast.
    pub fn forecast(&self) -> MutexGuard<'_, ForecastCache> {
        self.forecast.lock().expect("a panic ends the process")
    }

    /// Connects to ingest, and returns the address in the broker's ids too.
    ///
    /// A request would hang unless ingest and the processes that are `also_needed` are up,
    /// so that is an error.
    pub fn connect(&self, also_needed: &[Role], reply_timeout: Duration) -> Result<(Client, SocketAddr)> {
        for &role in [Role::Ingest].iter().chain(also_needed) {
            let process = ProcessStatus::read(&self.runtime, role);
            ensure!(process.is_up(), not_up(&process));
        }
        let config = self.broker.config()?;
        let mut client = connect_as(&config, "console")
            .context(localized!("the console cannot connect to ingest", "控制台无法连接 ingest。"))?;
        client.reply_timeout = reply_timeout;
        Ok((client, config.network.advertised()?))
    }
}
