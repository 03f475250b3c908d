//! Asking ingest for what is not in the files: refusals, and who is connected.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::Result;
use duemq_admin::connection::connect;
use duemq_admin::local::LocalBroker;
use duemq_client::{Client, succeeded};
use duemq_host::process::Runtime;
use duemq_remoting::frame::Kind;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::view::ProcessList;

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(3);

/// A connection to ingest that diagnosis can do without.
///
/// The connection is dropped at its first failure, and the rest is told from the files.
pub struct IngestProbe(RefCell<Option<Client>>);

impl IngestProbe {
    /// Connects if ingest looks able to respond.
    pub fn connect(broker: &LocalBroker) -> Result<IngestProbe> {
        let config = broker.config()?;
        let processes = ProcessList::read(&Runtime::of_store(&config.store), &config);
        // Otherwise a connection would wait in vain, or have systemd start a broker that was stopped.
        let can_respond = processes.ingest().is_up() && !processes.is_sync_overdue();
        let client = if can_respond { connect(&config).ok() } else { None };
        Ok(IngestProbe(RefCell::new(client)))
    }

    /// Makes one of duemq's own requests. `None` if this or an earlier one has failed.
    pub fn request<T: DeserializeOwned>(&self, code: i32, body: &impl Serialize) -> Option<T> {
        let mut client = self.0.take()?;
        client.post(Kind::Request, code, &[], &serde_json::to_vec(body).ok()?);
        let reply = client.receive(RESPONSE_TIMEOUT).ok()??;
        let response = succeeded(reply).ok()?.json_body().ok()?;
        self.0.replace(Some(client));
        Some(response)
    }

    /// Whether ingest was not reached, or has failed to respond.
    pub fn has_failed(&self) -> bool {
        self.0.borrow().is_none()
    }
}
