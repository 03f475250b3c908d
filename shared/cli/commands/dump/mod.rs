//! `duemq dump`: prints the log's records.
//!
//! The log is read in order and without an index, so the command works on whatever is left of a store.

mod args;
mod fields;
mod filter;

use anyhow::{Result, ensure};
use duemq_admin::local::open_log;
use duemq_admin::text::local_time;
use duemq_host::process::printable;
use duemq_model::units::{GIB, Position, Time};
use duemq_store::log::{Found, Log, Segment};
use serde_json::json;

use crate::options::GlobalOptions;
use fields::RecordFields;
use filter::RecordFilter;

pub use args::DumpArgs;

const BODY_BYTES_IN_A_LINE: u64 = 80;
const BODY_BYTES_IN_JSON: u64 = GIB / 4;

/// Prints the records that match, and all damage among them.
pub fn run(options: &GlobalOptions, args: &DumpArgs) -> Result<()> {
    let config = options.config()?;
    let log = open_log(&config)?;
    let body_bytes_max = if options.json { BODY_BYTES_IN_JSON } else { BODY_BYTES_IN_A_LINE };
    let mut filter = RecordFilter::new(args, &config, &log);
    let mut printed = 0;
    let mut met_damage = false;
    let start = scan_start(args, &log);
    // A record without a time has that of the one before. The very first get the first time that follows.
    let mut time =
        log.scan(start).records().find_map(|stored| fields::time_of(&stored.record)).unwrap_or_default();
    for found in log.scan(start) {
        match found {
            Found::Damage(range) if range.end.0 <= args.position => {}
            Found::Damage(range) => {
                met_damage = true;
                let damage =
                    RecordFields { kind: "damage", fields: json!({ "bytes": range.end - range.start }) };
                print(options, range.start, time, damage)?;
            }
            Found::Record(stored) => {
                time = fields::time_of(&stored.record).unwrap_or(time);
                // The filter learns from every record, also from those that are not covered.
                if filter.passes(&stored) && args.covers(stored.position, time) {
                    print(
                        options,
                        stored.position,
                        time,
                        RecordFields::of(&stored, filter.topic_names(), body_bytes_max),
                    )?;
                    printed += 1;
                }
            }
        }
        if Some(printed) == args.limit {
            break;
        }
    }
    ensure!(
        printed > 0,
        "no record matches{}",
        if met_damage { ", unless it was in the damage" } else { "" }
    );
    Ok(())
}

/// Passes over the segments that are too early, unless a message in them could make a later record match.
fn scan_start(args: &DumpArgs, log: &Log) -> Position {
    if !args.wants_every_subject() {
        return Position(0);
    }
    let starts_early = |segment: &&Segment| {
        let is_before_since =
            args.since.zip(log.opened(segment)).is_some_and(|(since, opened)| opened < since);
        segment.name.base.0 <= args.position || is_before_since
    };
    let whole_segments = log.segments().iter().filter(|segment| !segment.name.compacted);
    whole_segments.take_while(starts_early).last().map_or(Position(0), |segment| segment.name.base)
}

fn print(options: &GlobalOptions, position: Position, time: Time, record: RecordFields) -> Result<()> {
    let RecordFields { kind, mut fields } = record;
    if options.json {
        fields["position"] = position.0.into();
        fields["time_ms"] = time.millis().into();
        fields["kind"] = kind.into();
    }
    options.print(&fields, |fields| {
        let pairs = fields.as_object().into_iter().flatten();
        let pairs: String = pairs.map(|(name, value)| format!(" {name}={value}")).collect();
        printable(&format!("{:>12} {} {kind:8}{pairs}", position.0, local_time(time)))
    })
}
