//! How the clients of a chaos run get over a lost connection.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use duemq_client::{Client, ClientError};
use duemq_remoting::Frame;
use duemq_remoting::codes::result;

use crate::support::DEADLINE;

const RECONNECT_INTERVAL: Duration = Duration::from_millis(5);

/// Where the clients connect to.
pub struct Destination {
    pub address: SocketAddr,
    /// Set once the run has failed, when the broker may never serve them again.
    pub is_abandoned: AtomicBool,
}

/// Runs `session` on one connection after another, until it ends without an error.
///
/// A lost connection is expected. A refusal fails the test, unless it says that a replica is missing.
pub fn reconnecting(
    destination: &Destination,
    mut session: impl FnMut(&mut Client) -> Result<(), ClientError>,
) {
    let mut failed_attempts = 0;
    loop {
        if let Ok(mut client) = Client::connect(destination.address) {
            failed_attempts = 0;
            match session(&mut client) {
                Ok(()) => return,
                Err(ClientError::Io(_)) => {}
                Err(ClientError::Refused(refusal)) => {
                    let names_a_replica =
                        ["a replica", "a follower"].iter().any(|words| refusal.cause.contains(words));
                    assert!(refusal.code == result::UNAVAILABLE && names_a_replica, "{}", refusal.cause);
                }
                Err(error @ ClientError::BadReply(_)) => panic!("{error}"),
            }
        }
        assert!(!destination.is_abandoned.load(Ordering::Relaxed), "the run has failed");
        failed_attempts += 1;
        assert!(failed_attempts * RECONNECT_INTERVAL < DEADLINE, "the broker stays away");
        sleep(RECONNECT_INTERVAL);
    }
}

/// The next frame. A broker that keeps the connection and never replies to `request` fails the test.
pub fn next_reply(client: &mut Client, request: &str) -> Result<Frame<'static>, ClientError> {
    let frame = client.receive(DEADLINE)?;
    Ok(frame.unwrap_or_else(|| panic!("{request} got no reply")))
}
