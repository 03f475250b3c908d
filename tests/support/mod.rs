//! What the process tests and the benchmarks share: real brokers, the servers around them, and clients.
//!
//! Most tests need only [`broker::Broker`], the functions in [`messages`], and [`wait_until`].
#![allow(dead_code, unused_imports, reason = "each suite uses its own part")]

pub mod broker;
pub mod certificates;
pub mod chaos;
pub mod crowd;
mod directories;
pub mod disk;
mod environment;
pub mod etcd;
pub mod grpc;
pub mod http;
pub mod leases;
pub mod messages;
pub mod pipeline;
mod programs;
pub mod requests;
pub mod rocketmq;
pub mod tutorial;
mod waiting;

pub use directories::{
    contents, copy_directory, files, flip_a_bit_of, remove_parity, scratch_directory, segments, zero,
};
pub use environment::{free_address, number_from_env};
pub use programs::{output_of, pid_of};
pub use waiting::{DEADLINE, wait_for, wait_until};
