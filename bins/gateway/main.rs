//! `duemq-gateway`: serves RocketMQ 5's gRPC protocol and the HTTP API, as one more client of ingest.

use std::process::ExitCode;

use clap::Parser;
use duemq_host::process::{self, Location};
use duemq_host::sys::allocator;
use duemq_model::link::Role;

/// Serves gRPC and HTTP at gatewayAddress. `duemq up` or systemd runs it.
#[derive(Parser)]
#[command(name = "duemq-gateway", version)]
struct Arguments {
    #[command(flatten)]
    location: Location,
}

fn main() -> ExitCode {
    let Arguments { location } = Arguments::parse();
    allocator::keep_large_buffers_apart();
    allocator::merge_freed_blocks_at_once();
    process::run(Role::Gateway, || duemq_gateway::run(&location))
}
