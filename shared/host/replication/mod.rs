//! The connections that replication needs: to etcd, and between replicas.

pub mod connection;
mod etcd;

pub use etcd::open_registry;
