//! Several brokers at once. `run` beside this file provides what they need.

#[path = "../support/mod.rs"]
mod support;

mod chaos;
mod etcd_access;
mod failover;
mod gateway;
mod group_size;
mod keys;
mod keys_over_remoting;
mod mending;
mod mishaps;
mod moving_in;
mod moving_out;
mod name_servers;
mod network;
mod old_copies;
mod old_stores;
mod relay;
mod stock;
