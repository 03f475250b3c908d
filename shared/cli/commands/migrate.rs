//! `duemq migrate`: takes over from a running RocketMQ broker, and watches that one empty.

use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use duemq_admin::text::local_time_of_millis;
use duemq_admin::time_input::parse_duration;
use duemq_host::process::printable;
use duemq_migration::drain::{self, DrainStatus};
use duemq_migration::remote::RemoteBroker;
use duemq_migration::takeover::{self, TakeoverReport};
use duemq_model::levels::format_delay;

use crate::options::GlobalOptions;
use crate::output::printable_lines;
use crate::table::Column::{Left, Right};
use crate::table::{format_table, or_dash};

/// The arguments of `duemq migrate`.
#[derive(clap::Args)]
pub struct MigrateArgs {
    #[command(subcommand)]
    command: Option<MigrateCommand>,
    /// The name servers of the RocketMQ broker [default: namesrvAddr in broker.conf]
    #[arg(long, value_name = "HOST:PORT;…", global = true)]
    from: Option<String>,
    /// Its brokerName, if they know several
    #[arg(long, value_name = "NAME", global = true)]
    broker: Option<String>,
    /// Show what would be copied, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Subcommand)]
enum MigrateCommand {
    /// Say what the RocketMQ broker still holds, and when it can be switched off
    Status {
        /// Once it holds nothing, look again after this long: more than its clients keep their routes
        #[arg(long, value_name = "D", default_value = "35s", value_parser = parse_duration)]
        watch: Duration,
    },
}

/// Copies the RocketMQ broker's topics and groups, or with `status`, says what it still holds.
pub fn run(options: &GlobalOptions, args: &MigrateArgs) -> Result<()> {
    let config = options.config()?;
    let own_name_servers = &config.network.name_servers;
    let from = match &args.from {
        Some(from) => from.clone(),
        None if own_name_servers.is_empty() => bail!("give the RocketMQ broker's name server with --from"),
        None => own_name_servers.join(";"),
    };
    let mut old = RemoteBroker::find_rocketmq(&config, &from, args.broker.as_deref())?;
    if let Some(MigrateCommand::Status { watch }) = args.command {
        return print_status(options, &mut old, watch);
    }
    let mut report = takeover::prepare(&config, old, args.dry_run)?;
    if own_name_servers.is_empty() {
        report
            .notes
            .push(format!("namesrvAddr is not set, so the clients of {from} will not find this broker."));
    }
    options.print(&report, describe_takeover)
}

fn describe_takeover(
    TakeoverReport { from, dry_run, topics, groups, offsets, notes }: &TakeoverReport,
) -> String {
    let mut lines: Vec<_> = topics.iter().map(|topic| format!("topic  {topic}")).collect();
    lines.extend(groups.iter().map(|group| format!("group  {group}")));
    lines.extend(notes.iter().map(|note| format!("Note: {note}")));
    if topics.is_empty() && groups.is_empty() && *offsets == 0 {
        lines.push(format!("This broker has all the topics and groups of {from} already."));
    } else {
        let verb = if *dry_run { "This would copy" } else { "Copied" };
        let topics = topics.len();
        let groups = groups.len();
        lines.push(format!(
            "{verb} from {from}: topics {topics}, groups {groups}, starting offsets {offsets}."
        ));
    }
    printable_lines(lines)
}

fn print_status(options: &GlobalOptions, old: &mut RemoteBroker, watch: Duration) -> Result<()> {
    let mut status = drain::fetch_status(old)?;
    if status.can_switch_off {
        if !options.json {
            eprintln!("It holds nothing now. Watching for {} whether it gets more.", format_delay(watch));
        }
        thread::sleep(watch);
        status = drain::confirm_status(old, &status)?;
    }
    options.print(&status, describe_status)
}

fn describe_status(status: &DrainStatus) -> String {
    let counts = [
        ("Delayed, with retries that wait", status.delayed),
        ("Timers", status.timers),
        ("Half messages, at most", status.half_messages),
        ("Retries that are due", status.retries),
        ("Unconsumed", status.unconsumed),
        ("Dead letters", status.dead_letters),
    ];
    let heading = format!("STILL ON {}", printable(&status.broker));
    let rows = counts.map(|(what, count)| vec![what.into(), count.to_string()]);
    let mut parts = vec![format_table(&[Left(&heading), Right("MESSAGES")], rows)];
    if !status.lags.is_empty() {
        let rows = status.lags.iter().map(|lag| {
            vec![lag.topic.clone(), printable(&or_dash(lag.group.as_ref())), lag.messages.to_string()]
        });
        parts.push(format_table(&[Left("TOPIC"), Left("GROUP"), Right("UNREAD")], rows));
    }
    if !status.unread_topics.is_empty() {
        parts.push(format!(
            "No group has an offset in these topics, so their messages are not counted: {}.",
            status.unread_topics.join(", ")
        ));
    }
    parts.push(advise(status));
    parts.join("\n\n")
}

/// What the operator has to do or wait for next.
fn advise(status: &DrainStatus) -> String {
    let broker = printable(&status.broker);
    if status.can_switch_off {
        format!("{broker} holds nothing, and can be switched off.")
    } else if !status.read_only {
        format!(
            "{broker} still takes sends. Close it with: mqadmin updateBrokerConfig -n NAMESRV -b ITS_ADDRESS \
             -k brokerPermission -v 4"
        )
    } else if status.still_gets_messages {
        format!(
            "Keep {broker} running. It still gets messages, as some clients have not refreshed their routes."
        )
    } else if let Some(due) = status.last_due_ms.map(local_time_of_millis) {
        format!("Keep {broker} running. Its last message is due by {due}, and has to be consumed then.")
    } else if status.half_messages + status.retries + status.unconsumed > 0 {
        format!("Keep {broker} running until its transactions are settled and its consumers have caught up.")
    } else {
        format!("{broker} can be switched off once its dead letters are consumed or given up.")
    }
}
