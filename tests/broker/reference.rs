//! The reference pages say what the code does: its commands, its settings and its limits.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use clap::{Arg, Command};
use duemq_host::config::{Config, ConfigSource, MAX_OVERRIDE_BYTES, folklore_keys, keys, live, refused_keys};
use duemq_model::limits;

const COMMANDS: &str = include_str!("../../docs/commands.md");
const SETTINGS: &str = include_str!("../../docs/settings.md");
const LIMITS: &str = include_str!("../../docs/limits.md");

/// The cells of each row in the tables that have this header.
fn rows<'a>(page: &'a str, header: &str) -> Vec<Vec<&'a str>> {
    let tables = page.split(header).skip(1);
    let lines = tables.flat_map(|rest| rest.lines().skip(2).take_while(|line| line.starts_with('|')));
    lines.map(|line| line.trim_matches('|').split(" | ").map(str::trim).collect()).collect()
}

/// The text under a heading, up to the next one.
fn section<'a>(page: &'a str, heading: &str) -> &'a str {
    let (_, rest) = page.split_once(&format!("# {heading}\n")).expect(heading);
    rest.split("\n#").next().unwrap()
}

/// The words in backticks.
fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// Each command under `parent` that can be run, with the heading of its section.
fn runnable(parent: &Command) -> Vec<(String, &Command)> {
    let mut found = Vec::new();
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        if !command.is_subcommand_required_set() {
            found.push((command.get_bin_name().unwrap().to_string(), command));
        }
        found.extend(runnable(command));
    }
    found
}

fn row_of(argument: &Arg) -> String {
    let short = argument.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    let help = argument.get_help().unwrap_or_else(|| panic!("{argument} has no help")).to_string();
    let (meaning, described_default) =
        help.trim_end_matches(']').split_once(" [default: ").unwrap_or((&help, ""));
    let mut meaning = meaning.to_string();
    let mut default = described_default.to_string();
    if argument.get_action().takes_values() {
        let choices =
            Vec::from_iter(argument.get_possible_values().iter().map(|one| format!("`{}`", one.get_name())));
        if !choices.is_empty() {
            meaning += &format!(". The values are {}", choices.join(", "));
        }
        let values =
            Vec::from_iter(argument.get_default_values().iter().map(|value| value.to_string_lossy()));
        if !values.is_empty() {
            default = format!("`{}`", values.join(","));
        }
    }
    if argument.is_required_set() {
        default = "Required".into();
    }
    format!("| `{short}{argument}` | {meaning} | {default} |\n")
}

/// The table of a command's arguments, apart from those that `parent` has for every command.
fn table_of(command: &Command, parent: Option<&Command>) -> String {
    let is_common = |argument: &Arg| {
        parent.is_some_and(|parent| parent.get_arguments().any(|common| common.get_id() == argument.get_id()))
    };
    let own = command.get_arguments().filter(|argument| !argument.is_hide_set() && !is_common(argument));
    let rows: String = own.map(row_of).collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning | Default |\n|---|---|---|\n{rows}") }
}

/// The prose of the page is written by hand, and its tables are generated.
#[test]
fn the_page_of_commands_has_every_command_and_argument_and_no_other() {
    let mut duemq = duemq_cli::command_line().disable_help_subcommand(true);
    duemq.build();
    let mut tables = vec![("Arguments of every command".to_string(), table_of(&duemq, None))];
    tables
        .extend(runnable(&duemq).into_iter().map(|(name, command)| (name, table_of(command, Some(&duemq)))));

    let mut expected = COMMANDS.split("\n## ").next().unwrap().to_string();
    for (heading, table) in tables {
        let prose = section(COMMANDS, &heading).split("\n| Argument |").next().unwrap().trim();
        expected += &format!("\n## {heading}\n\n{prose}\n{table}");
    }
    if expected != COMMANDS {
        let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/commands.md");
        fs::write(path, expected).unwrap();
        panic!("run: cp {path} docs/commands.md");
    }
}

fn parse(lines: &str) -> Config {
    ConfigSource::of_file(None, lines.into()).parse().unwrap()
}

#[test]
fn the_page_of_settings_has_every_key_with_its_default_and_no_other() {
    let rows = rows(SETTINGS, "| Key | Default | Meaning |");
    let mut listed = Vec::from_iter(rows.iter().map(|row| row[0].trim_matches('`')));
    listed.sort();
    assert_eq!(listed, keys::SETTINGS);

    let defaults = BTreeMap::from_iter(parse("").in_effect());
    assert!(defaults.keys().all(|key| keys::SETTINGS.contains(key)));
    let mut in_words = Vec::new();
    for row in &rows {
        let key = row[0].trim_matches('`');
        if let Some(value) = row[1].strip_prefix('`').and_then(|rest| rest.strip_suffix('`')) {
            assert_eq!(parse(&format!("{key}={value}")), parse(""), "the default of {key}");
        } else if row[1] == "None" {
            assert!(defaults.get(key).is_none_or(|value| value == "(none)"), "{key} has a default");
        } else {
            in_words.push(key);
        }
    }
    // These depend on the host or on other settings.
    let derived = [
        "brokerIP1",
        "advertisedPort",
        "storePathRootDir",
        "storePathCommitLog",
        "diskMinFreeBytes",
        "aclFile",
        "ioThreads",
    ];
    assert_eq!(in_words, derived);
}

#[test]
fn the_page_of_settings_lists_the_keys_of_each_kind() {
    let changeable =
        section(SETTINGS, "Changing a running broker").lines().filter(|line| line.starts_with('-'));
    let can_change = keys::SETTINGS.iter().copied().filter(|key| live::can_change(key));
    assert_eq!(BTreeSet::from_iter(changeable.flat_map(quoted)), can_change.collect());

    let first_cells =
        |header| BTreeSet::from_iter(rows(SETTINGS, header).iter().flat_map(|row| quoted(row[0])));
    assert_eq!(first_cells("| Key | Refused value | What it asks for |"), refused_keys().collect());
    assert_eq!(first_cells("| Key | What is so in duemq |"), folklore_keys().collect());
    let examples = rows(SETTINGS, "| Key | Variable |");
    assert!(!examples.is_empty());
    for row in examples {
        assert_eq!(keys::variable_of(row[0].trim_matches('`')), row[1].trim_matches('`'));
    }
}

#[test]
fn each_commented_line_of_the_sample_file_shows_a_default() {
    let path = || Some("/etc/duemq/broker.conf".into());
    let sample = include_str!("../../conf/broker.conf");
    let lines =
        sample.lines().filter_map(|line| line.strip_prefix('#')).filter(|line| !line.starts_with(' '));
    // That line is an example, as the default is to have no names.
    let lines = Vec::from_iter(lines.filter(|line| !line.starts_with("gatewayHostNames=")));
    let uncommented = ConfigSource::of_file(path(), lines.join("\n").into()).parse().unwrap();
    let defaults = ConfigSource::of_file(path(), Vec::new()).parse().unwrap();
    assert!(lines.len() > 20 && uncommented.warnings.is_empty(), "{:?}", uncommented.warnings);
    assert_eq!(uncommented.in_effect(), defaults.in_effect());
}

/// A limit as a count, in bytes or in seconds.
trait Amount {
    fn amount(self) -> f64;
}

impl Amount for Duration {
    fn amount(self) -> f64 {
        self.as_secs_f64()
    }
}

macro_rules! counts_are_amounts {
    ($($count:ty),*) => {$(
        impl Amount for $count {
            fn amount(self) -> f64 {
                self as f64
            }
        }
    )*};
}
counts_are_amounts!(u8, u16, u32, u64, usize);

/// The amount in a cell such as "1,024" or "4 MiB".
fn amount_in(cell: &str) -> f64 {
    let (number, unit) = cell.split_once(' ').unwrap_or((cell, ""));
    let factor = match unit {
        "" | "bytes" | "s" => 1,
        "KiB" => 1 << 10,
        "MiB" => 1 << 20,
        "hours" => 3600,
        "days" => 86_400,
        _ => panic!("{cell} has an unknown unit"),
    };
    number.replace(',', "").parse::<f64>().unwrap() * f64::from(factor)
}

/// The name, the value and the row of each constant.
macro_rules! limits_with_rows {
    ($($name:ident => $row:literal,)*) => { [$((stringify!($name), limits::$name.amount(), $row)),*] };
}

#[test]
fn the_page_of_limits_has_every_constant_of_the_module_of_limits() {
    let constants = limits_with_rows! {
        LEVELS => "Levels in the table",
        MAX_DELAY => "The longest delay",
        MESSAGES_PER_KEY => "Pending messages under one key that can be listed, cancelled or moved by that key",
        KEPT_KEY => "A send-once key, or the key that a transaction cancels, replaces or moves",
        LEASES_STOPPED_PER_KEY => "Latest messages of a key whose leases a cancel with `--retries` ends",
        BRAKED_TOPICS => "Topics that are paused or throttled",
        TOPIC_NAME => "A topic's name",
        GROUP_NAME => "A group's name",
        TOPICS => "Topics",
        QUEUES_PER_TOPIC => "Queues of one topic",
        QUEUES => "Queues of all topics",
        GROUPS => "Consumer groups",
        QUOTA => "A quota of messages, bytes or sends",
        CONSUMER_OFFSETS => "Stored consumer offsets, one for each group and queue",
        OFFSET_HISTORY_BYTES => "The history of how groups passed their offsets",
        BODY => "The highest `maxMessageSize`",
        PROPERTIES => "A message's properties",
        MESSAGES_PER_BATCH => "Messages in a batch",
        OPEN_TRANSACTIONS => "Open transactions",
        TAGS_PER_FILTER => "Tags in a filter",
        SQL_FILTER => "An SQL92 filter, or any filter of a receive",
        SQL_DEPTH => "Nesting in an SQL92 filter",
        STORED_SQL_FILTERS => "SQL92 filters that the store keeps",
        STORED_TAG_FILTERS => "Tag filters of Go groups that the store keeps",
        MESSAGES_PER_PULL => "Messages that one pull returns",
        BYTES_PER_PULL => "Bytes that one pull or receive returns",
        ENTRIES_EXAMINED_PER_PULL => "Index entries that one pull examines",
        MAX_HOLD => "How long a pull or a receive waits for a message",
        MESSAGES_PER_RECEIVE => "Messages that one receive returns",
        MAX_LEASE => "A lease, or one extension of it",
        HANDLES_PER_REQUEST => "Handles in one request",
        OPEN_LEASES_PER_QUEUE => "Open leases of one group in one queue",
        OPEN_LEASES => "Open leases of all groups",
        GUARANTEED_LEASES_PER_QUEUE => "Leases that a group still gets in each queue beyond that",
        SUBSCRIPTIONS_PER_GROUP_AND_TOPIC => "Different filters and queues among one group's waiting receives on a topic",
        LEASE_HOLDERS => "Consumers whose names `duemq why` knows with their leases",
        LEASE_HOLDER_NAME => "What is kept of such a name",
        POP_MODES => "Groups that are set to POP, one for each topic",
        FRAME => "A frame",
        SKIPPED_FRAME => "A frame that is refused with its cause, and not taken for garbage",
        FRAME_HEADER => "A frame's header",
        FIELDS => "Fields in a header",
        REQUEST_BODY => "The body of any request but a send",
        WAITING_REQUESTS_PER_CONNECTION => "Waiting requests, such as held pulls, of one connection",
        WAITING_REQUESTS => "Waiting requests of all connections",
        UNSENT_PER_CONNECTION => "Unsent responses of one connection",
        CONNECTION_IDLE => "Silence of a connection or a group's member",
        GROUPS_PER_HEARTBEAT => "Groups in a heartbeat",
        CLIENT_ID => "A client id",
        MEMBERSHIP_BYTES => "Memory for the members of all consumer groups, with their subscriptions",
        RELAYED_REQUESTS => "Requests that are passed on to clients, such as replies",
        QUERIED_KEY => "The key of a query",
        MESSAGES_PER_QUERY => "Messages that a query by key returns",
        QUEUES_PER_REPORT => "Queues in a report on one group",
        CONFIGS_PER_REQUEST => "Topics or groups in one list that `mqadmin` sets",
        METERED_SUBSCRIPTIONS => "Pairs of a group and a topic whose rates RocketMQ's tools can show",
        HAND_OVER_TIME => "The time for one such request",
        ID_ADDRESSES => "Earlier addresses whose message ids still work",
        CONFIG_FILE => "`broker.conf`, `plain_acl.yml` or a PEM file",
    };
    let rows = rows(LIMITS, "| What | Limit |");
    let listed = |what: &str| amount_in(rows.iter().find(|row| row[0] == what).expect(what)[1]);
    for (name, value, row) in constants {
        assert_eq!(listed(row), value, "{name}");
    }
    assert_eq!(listed("The value of a variable or of a `--set`"), MAX_OVERRIDE_BYTES.amount());

    let source = include_str!("../../shared/model/limits.rs").lines();
    for (name, _) in source.filter_map(|line| line.strip_prefix("pub const ")?.split_once(':')) {
        let is_listed = constants.iter().any(|&(listed, ..)| listed == name);
        assert!(is_listed, "add {name} to docs/limits.md and to this test");
    }
}
