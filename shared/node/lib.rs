//! One ingest without sockets, threads or a clock.
