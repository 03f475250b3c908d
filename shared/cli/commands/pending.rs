//! `duemq pending`: lists or counts the messages that are waiting.

use anyhow::Result;
use duemq_admin::pending::{PendingFilter, PendingRow};
use duemq_admin::text::local_time_of_millis;
use duemq_admin::time_input::parse_time;
use duemq_model::lane::Lane;
use duemq_model::units::Time;
use serde_json::json;

use crate::brokers::{BrokerConnections, FromBroker};
use crate::options::GlobalOptions;
use crate::table::Column::{self, Left, Right};
use crate::table::or_dash;

const DEFAULT_LIMIT: u64 = 50;
/// The last column is shown only with `-n`.
const COLUMNS: [Column; 7] =
    [Left("DUE"), Right("LEVEL"), Left("TOPIC"), Left("ID"), Left("TAG"), Left("KEYS"), Left("BROKER")];

/// The arguments of `duemq pending`.
#[derive(clap::Args)]
pub struct PendingArgs {
    /// Print only how many there are
    #[arg(long)]
    count: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

/// The filters of `duemq pending`, `duemq cancel` and `duemq reschedule`.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Filters")]
pub struct FilterArgs {
    /// Only this topic's messages
    #[arg(short, long)]
    topic: Option<String>,
    /// Only those with this business key
    #[arg(long, requires = "topic")]
    key: Option<String>,
    /// Only those of this level, or with `timer`, of none
    #[arg(long, value_name = "N")]
    level: Option<Lane>,
    /// Only those with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only those due before this time: "2030-01-31 09:30", now, +2h or -10m
    #[arg(long, value_name = "TIME", value_parser = parse_time, allow_hyphen_values = true)]
    due_before: Option<Time>,
    /// Only those due at or after this time
    #[arg(long, value_name = "TIME", value_parser = parse_time, allow_hyphen_values = true)]
    due_after: Option<Time>,
    /// Only those that reached the broker before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time, allow_hyphen_values = true)]
    sent_before: Option<Time>,
    /// Only those that reached the broker at or after this time
    #[arg(long, value_name = "TIME", value_parser = parse_time, allow_hyphen_values = true)]
    sent_after: Option<Time>,
    /// Only those that a hold covers, due or not
    #[arg(long)]
    held: bool,
    /// At most this many, the soonest due [pending lists 50 without it]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
}

impl FilterArgs {
    /// The filter that these arguments describe.
    pub fn to_filter(&self) -> PendingFilter {
        let FilterArgs {
            topic,
            key,
            level,
            tag,
            due_before,
            due_after,
            sent_before,
            sent_after,
            held,
            limit,
        } = self.clone();
        PendingFilter { topic, key, level, tag, due_before, due_after, sent_before, sent_after, held, limit }
    }
}

/// Lists or counts what passes the filters.
pub fn run(options: &GlobalOptions, args: &PendingArgs) -> Result<()> {
    let filter = args.filter.to_filter();
    let mut brokers = BrokerConnections::open(options, filter.topic.as_deref())?;
    if args.count { count(options, &mut brokers, &filter) } else { list(options, &mut brokers, &filter) }
}

fn count(options: &GlobalOptions, brokers: &mut BrokerConnections, filter: &PendingFilter) -> Result<()> {
    let counts = brokers.ask_each(|broker| filter.count(&mut broker.client))?;
    let total: u64 = counts.iter().map(|count| count.value).sum();
    let count = total.min(filter.limit.unwrap_or(u64::MAX));
    if brokers.unreachable().is_empty() {
        options.print(&json!({ "count": count }), |_| count.to_string())?;
    } else {
        options.print(&json!({ "at_least": count }), |_| format!("at least {count}"))?;
    }
    brokers.finish(options)
}

fn list(options: &GlobalOptions, brokers: &mut BrokerConnections, filter: &PendingFilter) -> Result<()> {
    let limit = filter.limit.unwrap_or(DEFAULT_LIMIT);
    let limited = PendingFilter { limit: Some(limit), ..filter.clone() };
    let shown = match options.namesrv {
        Some(_) => print_merged(options, brokers, &limited, limit)?,
        None => print_page_by_page(options, brokers, &limited)?,
    };
    brokers.finish(options)?;
    if shown == 0 && !options.json {
        eprintln!("Nothing is pending{}.", if filter.is_empty() { "" } else { " that matches" });
    } else if shown == DEFAULT_LIMIT && filter.limit.is_none() {
        eprintln!("These are the first {DEFAULT_LIMIT}. --limit N lists more, and --count counts them.");
    }
    Ok(())
}

/// Prints one broker's pages as they come, and returns the number of rows.
fn print_page_by_page(
    options: &GlobalOptions,
    brokers: &mut BrokerConnections,
    filter: &PendingFilter,
) -> Result<u64> {
    let counts = brokers.ask_each(|broker| {
        let mut count = 0;
        filter.visit_rows(&mut broker.client, broker.address, |page| {
            count += page.len() as u64;
            let rows: Vec<_> = FromBroker { broker: None, value: page }.into_each().collect();
            print_pending_rows(options, &rows)
        })?;
        Ok(count)
    })?;
    Ok(counts.iter().map(|count| count.value).sum())
}

/// Prints the `limit` soonest due of several brokers' messages, and returns the number of rows.
fn print_merged(
    options: &GlobalOptions,
    brokers: &mut BrokerConnections,
    filter: &PendingFilter,
    limit: u64,
) -> Result<u64> {
    let listings = brokers.ask_each(|broker| filter.rows(&mut broker.client, broker.address))?;
    let mut rows: Vec<_> = listings.into_iter().flat_map(FromBroker::into_each).collect();
    rows.sort_by_key(|row| row.value.due_ms);
    rows.truncate(limit as usize);
    print_pending_rows(options, &rows)?;
    Ok(rows.len() as u64)
}

/// Prints pending messages as a table, or as JSON.
pub fn print_pending_rows(options: &GlobalOptions, rows: &[FromBroker<PendingRow>]) -> Result<()> {
    let columns = if options.namesrv.is_some() { &COLUMNS[..] } else { &COLUMNS[..COLUMNS.len() - 1] };
    options.print_table(rows, columns, |FromBroker { broker, value: row }| {
        let level = row.level.map_or("timer".to_string(), |level| level.to_string());
        let remark = match (row.holds.is_empty(), row.held) {
            (false, _) => ", on hold",
            (true, true) => ", held",
            (true, false) => "",
        };
        let mut cells = vec![
            local_time_of_millis(row.due_ms),
            level + remark,
            row.topic.clone(),
            row.msg_id.clone(),
            or_dash(row.tag.as_ref()),
            row.keys.join(" "),
        ];
        if let Some(broker) = broker {
            cells.push(broker.clone());
        }
        cells
    })
}
