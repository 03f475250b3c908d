//! `duemq pending`, and the commands that change what it lists.

pub mod change;
mod filter;
mod listing;

use std::net::SocketAddr;

use anyhow::Result;
use duemq_client::Client;
use duemq_model::admin::{LevelsReport, MessageDetails, PendingMessage};
use duemq_model::lane::Lane;
use duemq_model::offset_id::OffsetId;
use duemq_model::units::Time;
use duemq_remoting::codes::request;

use serde::Serialize;
use serde_json::json;

use crate::context::{Options, key_list, local_time};
use crate::fleet::{Fleet, Member, Of};
pub use filter::Filter;
pub use listing::Listing;

const USUAL_LIMIT: u64 = 50;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print only how many there are
    #[arg(long)]
    count: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Serialize)]
pub struct Shown {
    msg_id: String,
    offset_msg_id: String,
    topic: String,
    queue: u16,
    /// Absent for a timer.
    level: Option<u8>,
    /// It is due, and its topic's brake holds it back.
    held: bool,
    due_ms: i64,
    sent_ms: i64,
    tag: Option<String>,
    keys: Vec<String>,
}

pub fn run(options: &Options, Arguments { count, filter }: &Arguments) -> Result<()> {
    let mut fleet = Fleet::reach(options, filter.topic.as_deref())?;
    if *count {
        let counts = fleet.each(|member| count_of(&mut member.client, filter))?;
        let count = filter.limit.unwrap_or(u64::MAX).min(counts.iter().map(|count| count.value).sum());
        if fleet.absent.is_empty() {
            options.print(&json!({ "count": count }), |_| count.to_string())?;
        } else {
            options.print(&json!({ "at_least": count }), |_| format!("at least {count}"))?;
        }
        return fleet.finish(options);
    }
    let limit = filter.limit.unwrap_or(USUAL_LIMIT);
    let limited = Filter { limit: Some(limit), ..filter.clone() };
    // One broker's pages are printed as they come. Those of several have to be merged first.
    let list = |Member { name, address, client }: &mut Member| {
        let (listing, mut count, mut kept) = (filter.listing(client)?, 0, Vec::new());
        limited.apply(client, listing, true, |page| {
            count += page.len() as u64;
            kept.extend(
                page.iter().map(|found| Of { broker: name.clone(), value: Shown::new(*address, found) }),
            );
            if name.is_none() { show(options, &std::mem::take(&mut kept)) } else { Ok(()) }
        })?;
        Ok((count, kept))
    };
    let (counts, kept): (Vec<_>, Vec<_>) = fleet.each(list)?.into_iter().map(|listed| listed.value).unzip();
    let (shown, mut merged): (_, Vec<_>) =
        (limit.min(counts.iter().sum()), kept.into_iter().flatten().collect());
    merged.sort_by_key(|shown| shown.value.due_ms);
    merged.truncate(limit as usize);
    show(options, &merged)?;
    fleet.finish(options)?;
    if shown == 0 && !options.json {
        eprintln!("Nothing is pending{}.", if *filter == Filter::default() { "" } else { " that matches" });
    } else if shown == USUAL_LIMIT && filter.limit.is_none() {
        eprintln!("These are the first {USUAL_LIMIT}. --limit N lists more, and --count counts them.");
    }
    Ok(())
}

pub fn count_in(client: &mut Client, topic: &str) -> Result<u64> {
    count_of(client, &Filter { topic: Some(topic.into()), ..Filter::default() })
}

fn count_of(client: &mut Client, filter: &Filter) -> Result<u64> {
    if *filter == (Filter { level: filter.level, ..Filter::default() }) {
        let levels: LevelsReport = client.call_json(request::LEVELS, &())?;
        let counted = match filter.level {
            _ if !levels.topics_being_deleted.is_empty() => None,
            None => Some(levels.pending()),
            _ if !levels.brakes.is_empty() => None,
            Some(Lane::TIMER) => Some(levels.timers.pending),
            Some(lane) => {
                levels.levels.iter().find(|level| level.level == lane.0).map(|level| level.lane.pending)
            }
        };
        if let Some(count) = counted {
            return Ok(count);
        }
    }
    let (listing, mut count) = (filter.listing(client)?, 0);
    filter.apply(client, listing, false, |page| {
        count += page.len() as u64;
        Ok(())
    })?;
    Ok(count)
}

pub fn next_timer(client: &mut Client) -> Result<Option<Time>> {
    let first = Listing::start(client, None, |lane| lane == Lane::TIMER)?.next(client, Time(i64::MAX))?;
    Ok(first.map(|pending| pending.due))
}

impl Shown {
    pub fn new(broker: SocketAddr, (pending, details): &(PendingMessage, MessageDetails)) -> Shown {
        let offset_msg_id = OffsetId::new(broker, pending.position).as_str().to_string();
        Shown {
            msg_id: if details.id.is_empty() { &offset_msg_id } else { &details.id }.clone(),
            offset_msg_id,
            topic: pending.topic.clone(),
            queue: pending.queue,
            level: if pending.lane.is_held() { details.level } else { Some(pending.lane) }
                .filter(|lane| lane.is_level())
                .map(|lane| lane.0),
            held: pending.lane.is_held(),
            due_ms: pending.due.millis(),
            sent_ms: details.sent.millis(),
            tag: Some(details.tag.clone()).filter(|tag| !tag.is_empty()),
            keys: key_list(Some(&details.keys)),
        }
    }
}

fn show(options: &Options, rows: &[Of<Shown>]) -> Result<()> {
    let header = ["DUE", "LEVEL", "TOPIC", "ID", "TAG", "KEYS", "BROKER"];
    let columns = header.len() - usize::from(options.namesrv.is_none());
    options.print_table(rows, &header[..columns], &[0, 2, 3, 4, 5, 6], |Of { broker, value: shown }| {
        let level = shown.level.map_or("timer".into(), |level| level.to_string())
            + if shown.held { ", held" } else { "" };
        let due = local_time(Time::from_millis(shown.due_ms));
        let cells = [
            due,
            level,
            shown.topic.clone(),
            shown.msg_id.clone(),
            shown.tag.clone().unwrap_or("-".into()),
            shown.keys.join(" "),
        ];
        cells.into_iter().chain(broker.clone()).collect()
    })
}
