//! What the operator's tools do with a broker: find it, connect to it, and list or change its messages.
//!
//! The command line, the console, diagnosis and migration all build on this crate. Nothing here prints or
//! parses arguments.

pub mod connection;
pub mod dead_letters;
pub mod holds;
pub mod local;
pub mod message;
pub mod pending;
pub mod requests;
pub mod running;
pub mod text;
pub mod time_input;
