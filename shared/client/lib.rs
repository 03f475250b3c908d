//! A blocking client of the remoting protocol, and a load generator.

pub mod bench;
mod client;
pub mod dialer;
pub mod name_server;

pub use client::{Client, Pull, Pulled, REPLY_TIMEOUT, Send, succeeded, unless};
