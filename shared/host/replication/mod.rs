//! The connections that replication needs: to etcd, and between replicas.

pub mod connection;
mod etcd;
mod registry;

pub use registry::Registry;
