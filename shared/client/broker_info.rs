//! Requests that ask a broker about itself. Both duemq and RocketMQ serve them.

use std::collections::BTreeMap;

use duemq_remoting::Frame;
use duemq_remoting::codes::request;
use serde::Deserialize;

use crate::{Client, ClientError};

impl Client {
    /// The broker's settings, by their keys in `broker.conf`.
    pub fn settings(&mut self) -> Result<BTreeMap<String, String>, ClientError> {
        let reply = self.call(request::READ_CONFIG, &[], &[])?;
        // RocketMQ writes the values as they are, with no escapes.
        let text = String::from_utf8_lossy(&reply.body);
        let pairs = text.lines().filter_map(|line| line.split_once('='));
        Ok(pairs.map(|(key, value)| (key.into(), value.trim().into())).collect())
    }

    /// The figures that `mqadmin brokerStatus` prints.
    pub fn runtime_info(&mut self) -> Result<BTreeMap<String, String>, ClientError> {
        key_value_table(&self.call(request::RUNTIME, &[], &[])?)
    }

    /// Whether the broker is duemq, and not RocketMQ.
    pub fn is_duemq(&mut self) -> Result<bool, ClientError> {
        Ok(self.runtime_info()?.contains_key("duemqVersion"))
    }
}

/// Reads a body that has the form of RocketMQ's `KVTable`.
pub(crate) fn key_value_table(reply: &Frame) -> Result<BTreeMap<String, String>, ClientError> {
    #[derive(Deserialize)]
    struct KeyValueTable {
        table: BTreeMap<String, String>,
    }
    let body: KeyValueTable = reply.json_body().map_err(ClientError::bad_reply)?;
    Ok(body.table)
}
