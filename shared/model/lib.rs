//! The values that every part of duemq shares, and the rules that need nothing else.
//!
//! This crate has no I/O and no clock. Start with `record`, which lists what the log can hold, and
//! `state`, which is what those records add up to.

pub mod access;
pub mod admin;
pub mod appended;
pub mod backoff;
pub mod deliverable;
pub mod diagnostics;
pub mod disk;
pub mod entry;
pub mod identity;
pub mod keys;
pub mod lane;
pub mod lease;
pub mod levels;
pub mod limits;
pub mod link;
pub mod maintenance;
pub mod message_type;
pub mod metrics;
pub mod migration;
pub mod names;
pub mod offset_id;
pub mod properties;
pub mod recall;
pub mod record;
pub mod replication;
pub mod retention;
pub mod segment;
pub mod send_once;
pub mod settings;
pub mod sorted;
pub mod sql;
pub mod state;
pub mod units;
