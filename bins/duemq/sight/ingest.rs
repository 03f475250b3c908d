//! Asking ingest for what is not in the files: refusals, and who is connected.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::Result;
use duemq_client::{Client, succeeded};
use duemq_host::process::Runtime;
use duemq_remoting::frame::Kind;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{OVERDUE_AFTER, Processes};
use crate::context::{Options, connect};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);

/// A connection to ingest. It is dropped at its first failure, and the rest is told from the files.
pub struct Ingest(RefCell<Option<Client>>);

impl Ingest {
    pub fn reach(options: &Options) -> Result<Ingest> {
        let config = options.config()?;
        let processes = Processes::watch(&Runtime::of_store(&config.store), &config);
        // A connection would wait in vain, or have systemd start a broker that was stopped.
        let can_answer = processes.ingest().is_up() && processes.sync_wait() < OVERDUE_AFTER;
        Ok(Ingest(can_answer.then(|| connect(&config).ok()).flatten().into()))
    }

    pub fn ask<T: DeserializeOwned>(&self, code: i32, body: &impl Serialize) -> Option<T> {
        let mut client = self.0.take()?;
        client.post(Kind::Request, code, &[], &serde_json::to_vec(body).ok()?);
        let answer = succeeded(client.receive(ANSWER_TIMEOUT).ok()??).ok()?.json_body().ok()?;
        self.0.replace(Some(client));
        Some(answer)
    }

    pub fn has_failed(&self) -> bool {
        self.0.borrow().is_none()
    }
}
