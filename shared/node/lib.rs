//! One ingest without sockets, threads or a clock.

pub mod replication;
