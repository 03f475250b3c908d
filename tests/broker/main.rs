//! Drives the real processes over their real sockets and files. It needs only Rust.

#[path = "../support/mod.rs"]
mod support;

mod brakes;
mod cancels;
mod commands;
mod consumers;
mod crashes;
mod damage;
mod delays;
mod isolation;
mod pending;
mod refusals;
mod retention;
mod schema;
mod starting;
mod timers;
