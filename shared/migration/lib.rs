//! Moving in from RocketMQ, and out again.
//!
//! There are two ways in. `takeover` prepares this broker to run beside a RocketMQ broker while `drain`
//! watches that one empty, and `import` brings a stopped store over. `export` is the way out. Apart from
//! progress bars on a terminal, nothing here prints.

pub mod drain;
pub mod export;
pub mod import;
mod metadata;
mod parked;
mod progress;
pub mod remote;
mod rocketmq_store;
mod scan;
pub mod takeover;
