//! The words for an administrative request in the audit log.

use std::fmt::Write;

use duemq_core::AuditText;

use super::broker::SettingsFile;
use crate::codes::request;
use crate::frame::Frame;
use crate::signature::{ACCESS_KEY, SECURITY_TOKEN, SIGNATURE};

/// The core cuts the whole line at this length, so more of a body is never shown.
const BODY_LEN_MAX: usize = 2000;

/// `action` is what the request asks for, such as `set a topic`. Credentials are left out.
pub(super) fn text_of(action: &str, frame: &Frame, settings: &dyn SettingsFile) -> AuditText {
    let mut request = format!("{action}:");
    for (key, value) in frame.fields() {
        if ![ACCESS_KEY, SIGNATURE, SECURITY_TOKEN].contains(&key) {
            write!(request, " {key}={value:?}").expect("a string takes any write");
        }
    }
    let body = match frame.code {
        // The parsed form leaves out comments, which could hold anything.
        request::UPDATE_CONFIG => format!("{:?}", settings.read_request(&frame.body).unwrap_or_default()),
        _ => String::from_utf8_lossy(&frame.body[..frame.body.len().min(BODY_LEN_MAX)]).into(),
    };
    AuditText { request, body }
}
