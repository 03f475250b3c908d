//! Drives the real processes over their real sockets and files. It needs only Rust.

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod consumers;
mod crashes;
mod damage;
mod delays;
mod isolation;
mod refusals;
mod retention;
mod starting;
