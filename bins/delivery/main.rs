//! `duemq-delivery`: decides what a pull returns, and waits for the disk so that ingest never does.

mod caches;
mod cold;
mod jobs;
mod matching;
mod parked;
mod query;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use duemq_host::link::{Link, Peer, Wake};
use duemq_host::process::{self, Location, Watchdog};
use duemq_model::link::{Done, HighWatermark, Role, Work};
use duemq_store::Store;
use duemq_store::index::ReadMode;
use duemq_store::log::Log;

use caches::Caches;
use cold::ColdReads;
use jobs::Reader;

/// Answers consumers' pulls. `duemq up` or systemd runs it.
#[derive(Parser)]
#[command(name = "duemq-delivery", version)]
struct Arguments {
    #[command(flatten)]
    location: Location,
}

fn main() -> ExitCode {
    let Arguments { location } = Arguments::parse();
    process::run(Role::Delivery, || {
        let peer = Peer::start(Role::Delivery, &location)?;
        peer.serve(|link, store| {
            let caches = &Caches::default();
            std::thread::scope(|scope| {
                deliver(&peer, link, store, caches, ColdReads::start(scope, &peer.pulse.metrics, caches)?)
            })
        })
    })
}

fn deliver(
    peer: &Peer,
    link: &Link<Done, Work>,
    store: &Store,
    caches: &Caches,
    mut cold: ColdReads,
) -> Result<()> {
    let mut edge = HighWatermark::default();
    let mut log = Arc::new(Log::open(store, edge.committed)?);
    let (mut may_send_later, mut tidied) = (true, Instant::now());
    while let Wake::Messages(messages) =
        peer.wait(link, may_send_later.then(|| cold.bell()), Watchdog::INTERVAL)?
    {
        let mut answers = Vec::new();
        for work in messages {
            if work.high_watermark != edge {
                let log = Arc::make_mut(&mut log);
                if work.high_watermark.generation != edge.generation {
                    log.refresh()?;
                }
                log.advance(work.high_watermark.committed)?;
                edge = work.high_watermark;
            }
            may_send_later |= work.got_later;
            let reader = Reader::new(&log, ReadMode::CachedOnly, &peer.pulse.metrics, caches);
            let mut done = Vec::new();
            for (id, job) in work.jobs {
                match reader.run(&job) {
                    Some(outcome) => done.push((id, outcome)),
                    None => cold.submit(id, job, log.clone()),
                }
            }
            answers.push(Done::Now(done));
        }
        if may_send_later && let Some(done) = cold.finished() {
            may_send_later = false;
            answers.push(Done::Later(done));
        }
        if answers.into_iter().any(|answer| link.send(answer).is_err()) {
            break;
        }
        if tidied.elapsed() >= Watchdog::INTERVAL {
            caches.tidy();
            tidied = Instant::now();
        }
    }
    Ok(())
}
