//! Every decision of a leading ingest, without I/O or a clock.

pub mod replication;
