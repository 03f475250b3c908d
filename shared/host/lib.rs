//! What a process needs of its host: configuration, links, TLS, etcd, the runtime directory and the clock.

pub mod acl;
pub mod clock;
pub mod config;
pub mod link;
pub mod process;
pub mod replication;
pub mod storage;
pub mod stream;
pub mod sys;
pub mod tls;
