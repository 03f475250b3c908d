//! One line in the log for each administrative change: who, what and when.

use std::collections::HashMap;
use std::fmt::Write;

use duemq_host::process::AUDIT;
use duemq_remoting::codes::request;
use duemq_remoting::signature::{ACCESS_KEY, SIGNATURE};
use duemq_remoting::{Frame, Refusal};

use crate::broker::Broker;
use crate::net::Caller;

const LONGEST_LINE: usize = 2000;
const LINES_REMEMBERED: usize = 1024;

/// The lines since the last tick, and how often each has been repeated. A change of very many messages is many equal requests.
#[derive(Default)]
pub struct Audit(HashMap<String, u64>);

impl Audit {
    pub fn tick(&mut self) {
        for (line, repeats) in self.0.drain().filter(|&(_, repeats)| repeats > 0) {
            log::info!(target: AUDIT, "{line} ({repeats} more times)");
        }
    }
}

impl Broker {
    pub fn audit(&mut self, caller: Caller, what: &str) {
        let Some((from, grant)) = self.clients.peer(caller.client).zip(self.clients.grant(caller.client))
        else {
            return;
        };
        let mut line = format!("audit: {:?} from {from} asks to {what}", grant.name());
        line.truncate(line.floor_char_boundary(LONGEST_LINE));
        if let Some(repeats) = self.audit.0.get_mut(&line) {
            *repeats += 1;
            return;
        }
        log::info!(target: AUDIT, "{line}");
        if self.audit.0.len() < LINES_REMEMBERED {
            self.audit.0.insert(line, 0);
        }
    }

    /// The body of a request that was refused is left out, as it could hold anything.
    pub fn audit_request(&mut self, caller: Caller, what: &str, frame: &Frame, refusal: Option<&Refusal>) {
        let mut text = format!("{what}:");
        for (key, value) in
            frame.fields().filter(|(key, _)| ![ACCESS_KEY, SIGNATURE, "SecurityToken"].contains(key))
        {
            let _ = write!(text, " {key}={value:?}");
        }
        let _ = match refusal {
            Some(refusal) => write!(text, " refused: {refusal}"),
            None if frame.code == request::UPDATE_CONFIG => {
                write!(text, " {:?}", duemq_host::config::live::requested(&frame.body).unwrap_or_default())
            }
            None => write!(
                text,
                " {}",
                String::from_utf8_lossy(&frame.body[..frame.body.len().min(LONGEST_LINE)])
            ),
        };
        self.audit(caller, text.trim_end_matches([' ', ':']));
    }
}
