//! What a suite takes from its surroundings: ports, and numbers in environment variables.

use std::net::{Ipv4Addr, SocketAddr};
use std::str::FromStr;
use std::sync::atomic::{AtomicU16, Ordering};

/// A loopback address that no other caller gets, nor any of the four ports on either side of it.
///
/// Nothing checks that the ports are free, so this is for a suite that has a network namespace to itself.
pub fn free_address() -> SocketAddr {
    static NEXT_PORT: AtomicU16 = AtomicU16::new(20_005);
    (Ipv4Addr::LOCALHOST, NEXT_PORT.fetch_add(10, Ordering::Relaxed)).into()
}

/// The number in an environment variable, or `default` if that is not set.
pub fn number_from_env<T: FromStr>(name: &str, default: T) -> T {
    match std::env::var(name) {
        Ok(text) => text.parse().unwrap_or_else(|_| panic!("{name} is not a number")),
        Err(_) => default,
    }
}
