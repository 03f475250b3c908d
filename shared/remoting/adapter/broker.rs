//! The requests about the broker as a whole: its settings, and imports.

use std::collections::BTreeMap;

use duemq_core::command::{ChangeSettings, Command};
use duemq_core::reply::DataVersion;
use duemq_core::{Error, ErrorKind};
use duemq_model::levels::LevelTable;
use duemq_model::migration::Import;
use duemq_model::state::Setting;
use serde_json::json;

use super::errors::rejection;
use super::request::RequestContext;
use super::response::Response;
use crate::codes::{message_flag, result};
use crate::frame::Frame;

/// `broker.conf` as it was at the start. The shell has it, together with the rules for its keys.
///
/// `stored` is always the settings that were changed while the broker ran, by key.
pub trait SettingsFile {
    /// The keys and values that the body of a request for changes names. Only some keys can change.
    fn read_request(&self, body: &[u8]) -> Result<BTreeMap<String, String>, SettingsError>;

    /// What the settings come to with these changes. `remap` is passed on.
    fn apply(
        &self,
        changes: BTreeMap<String, String>,
        stored: &BTreeMap<String, Setting>,
        remap: bool,
    ) -> Result<ChangeSettings, SettingsError>;

    /// The settings in force that admin tools show, as keys and values.
    fn list(
        &self,
        stored: &BTreeMap<String, Setting>,
        levels: &LevelTable,
    ) -> Result<Vec<(&'static str, String)>, SettingsError>;
}

/// What is wrong with some settings, in words for the operator.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(pub String);

pub(super) fn read_settings_change(
    frame: &Frame,
    context: &RequestContext,
) -> Result<Command<'static>, Error> {
    let file = context.settings_file;
    let refuse = |kind, error: SettingsError| rejection(kind, format!("nothing was changed: {error}"));
    let changes = file.read_request(&frame.body).map_err(|error| refuse(ErrorKind::Forbidden, error))?;
    let change = file
        .apply(changes, context.stored_settings, frame.is_true("remap"))
        .map_err(|error| refuse(ErrorKind::Other, error))?;
    Ok(Command::ChangeSettings(Box::new(change)))
}

pub(super) fn read_import<'a>(frame: &'a Frame) -> Result<Command<'a>, Error> {
    let mut import = Import::decode(&frame.body)
        .ok_or_else(|| rejection(ErrorKind::IllegalMessage, "that is not an import"))?;
    for message in import.items.iter_mut().filter_map(|item| item.message.as_mut()) {
        message.sys_flag &= message_flag::OF_THE_SENDER;
    }
    Ok(Command::Import(import))
}

/// RocketMQ's tools expect a version beside each table.
pub(super) fn data_version(version: DataVersion) -> serde_json::Value {
    json!({ "counter": version.committed, "timestamp": version.time.millis() })
}

pub(super) fn write_settings(
    response: Response,
    settings: Result<Vec<(&str, String)>, SettingsError>,
    version: DataVersion,
) {
    let settings = match settings {
        Ok(settings) => settings,
        Err(error) => return response.write(result::ERROR, &error.to_string(), &[], |_| {}),
    };
    let lines: String = settings.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
    let version = data_version(version).to_string();
    response.succeed(&[("version", version.as_str().into())], |out| out.extend_from_slice(lines.as_bytes()));
}
