//! duemq beside RocketMQ: the same client, the same disk, and each in turn while the others are frozen.

mod contender;
pub mod curve;
mod echo;
mod heats;
pub mod stock_client;
mod table;

use contender::{Contender, Field, Flush};
use heats::Heat;
use table::{Figure, Table};

use crate::host;

pub fn run() {
    let rounds =
        std::env::var("DUEMQ_ROUNDS").map_or(3, |text| text.parse().expect("DUEMQ_ROUNDS is a number"));
    let (field, mut table, mut limits) = (Field::new(), Table::default(), Vec::new());
    for flush in Flush::BOTH {
        let start = |name| {
            let contender = Contender::start(name, flush);
            heats::warm_up(&contender);
            contender.freeze();
            contender
        };
        let contenders: Vec<_> = field.names.iter().copied().map(start).collect();
        for round in 1..=rounds {
            for contender in &contenders {
                eprintln!("  {}, round {round}: {}", flush.name(), contender.name);
                if flush == Flush::Async {
                    table.add(
                        contender,
                        Figure::Start,
                        Contender::start(contender.name, flush).start.as_secs_f64() * 1000.0,
                    );
                }
                contender.thaw();
                Heat { contender, table: &mut table }.run();
                contender.freeze();
            }
            limits.push(machine_limits());
        }
    }
    table.print(&field.names);
    println!("\n| The machine's limit | Sends a second | duemq, of that |\n|---|---|---|");
    for (slot, (name, flush, figure)) in LIMITS.into_iter().enumerate() {
        let limit = host::median(limits.iter().map(|round| round[slot]).collect());
        let share = table.median(contender::DUEMQ, flush, figure).unwrap() / limit * 100.0;
        println!("| {name} | {} | {share:.0}% |", table::rounded(limit));
    }
    table.judge();
}

const LIMITS: [(&str, Flush, Figure); 6] = [
    ("An echo server, 4 × 16 in flight", Flush::Async, Figure::Sends),
    ("An echo server, one at a time", Flush::Async, Figure::Single),
    ("An echo server that appends and syncs, 4 × 16 in flight", Flush::Sync, Figure::Sends),
    ("An echo server that appends and syncs, one at a time", Flush::Sync, Figure::Single),
    ("Appends of 64 records with `fdatasync`, and no network", Flush::Sync, Figure::Sends),
    ("Appends of one record with `fdatasync`, and no network", Flush::Sync, Figure::Single),
];

fn machine_limits() -> [f64; 6] {
    const RECORD: usize = 1200;
    let appends = |records: usize| records as f64 * 1000.0 / host::sync_millis(records * RECORD, true);
    let ([many, single], [synced_many, synced_single]) = (echo::rates(false), echo::rates(true));
    [many, single, synced_many, synced_single, appends(64), appends(1)]
}
