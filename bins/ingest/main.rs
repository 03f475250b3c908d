//! `duemq-ingest`: holds the clients' connections and the name service, and is the log's only writer.

mod access;
mod broker;
mod clock;
mod complaints;
mod event_loop;
mod group_queue_map;
mod groups;
mod long_requests;
mod lookups;
mod net;
mod peers;
mod progress;
mod rates;
mod rebalances;
mod registrar;
mod reloaded;
mod replication;
mod requests;
mod resends;
mod routes;
mod source;
mod start;
mod store;
mod turn;
mod waiting;

use std::process::ExitCode;

use clap::Parser;
use duemq_host::process::{self, Location};
use duemq_model::link::Role;

/// Holds the clients' connections and writes the log. `duemq up` or systemd runs it.
#[derive(Parser)]
#[command(name = "duemq-ingest", version)]
struct Arguments {
    #[command(flatten)]
    location: Location,
}

fn main() -> ExitCode {
    let Arguments { location } = Arguments::parse();
    duemq_host::sys::allocator::keep_large_buffers_apart();
    duemq_host::sys::allocator::merge_freed_blocks_at_once();
    process::run(Role::Ingest, || start::start(&location)?.map_or(Ok(()), event_loop::EventLoop::run))
}
