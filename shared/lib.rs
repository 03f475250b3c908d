//! What the five duemq binaries have in common. This is not a public API.

pub mod acl;
pub mod bench;
pub mod config;
pub mod index;
pub mod lane;
pub mod levels;
pub mod limits;
pub mod link;
pub mod log;
pub mod process;
pub mod replication;
pub mod sorted;
pub mod sql;
pub mod state;
pub mod store;
pub mod sys;
pub mod tls;
pub mod units;
pub mod wire;
