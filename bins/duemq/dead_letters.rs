//! `duemq dlq`.

use anyhow::{Context, Result, ensure};
use duemq_client::{Client, PullRequest};
use duemq_model::admin::{POSITIONS_PER_REQUEST, RemoveDeadLetters};
use duemq_model::names::{DEAD_LETTER_PREFIX, TOOLS_GROUP};
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{KEYS, ORIGINAL_ID, RETRY_TOPIC, TAGS};
use duemq_model::units::Time;
use duemq_remoting::codes::request;
use duemq_remoting::message::Received;
use serde::Serialize;
use serde_json::json;

use crate::consume::id_of;
use crate::context::{Options, ask_each, confirm, connect, key_list, local_time, messages};
use crate::groups;

const BODY_IN_A_TABLE: usize = 60;
const ROWS_PER_TABLE: usize = 1000;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a group's dead letters, and leave them where they are
    List(Choice),
    /// Give dead letters to their group again, now and with all its retries
    Replay(Change),
    /// Remove dead letters for good
    Purge(Change),
}

#[derive(clap::Args)]
pub struct Choice {
    /// The consumer group
    #[arg(short, long)]
    group: String,
    /// Any of a message's ids. Without one, all of the group's dead letters
    id: Option<String>,
}

#[derive(clap::Args)]
pub struct Change {
    #[command(flatten)]
    choice: Choice,
    /// Do not ask before changing all of them
    #[arg(short, long)]
    yes: bool,
}

#[derive(Serialize)]
pub struct Shown {
    msg_id: String,
    offset_msg_id: String,
    /// The one that it was first sent to.
    topic: Option<String>,
    tag: Option<String>,
    keys: Vec<String>,
    reconsume_times: i32,
    born_ms: i64,
    died_ms: i64,
    /// Bytes that are not UTF-8 show as U+FFFD.
    body: String,
}

impl Shown {
    fn new(letter: &Received, longest_body: usize) -> Shown {
        let body = letter.plain_body().unwrap_or_else(|_| letter.body.clone());
        Shown {
            msg_id: id_of(letter),
            offset_msg_id: OffsetId::new(letter.store_host, letter.position).as_str().into(),
            topic: letter.property(RETRY_TOPIC).map(String::from),
            tag: letter.property(TAGS).map(String::from),
            keys: key_list(letter.property(KEYS)),
            reconsume_times: letter.reconsume_times,
            born_ms: letter.born_millis,
            died_ms: letter.store_millis,
            body: String::from_utf8_lossy(&body).chars().take(longest_body).collect(),
        }
    }
}

/// With the start of their bodies.
pub fn oldest(client: &mut Client, group: &str, most: usize) -> Result<Vec<Shown>> {
    let mut letters = Vec::new();
    each_page(client, &Choice { group: group.into(), id: None }, most as u64, |_, page| {
        letters
            .extend(page.iter().take(most - letters.len()).map(|letter| Shown::new(letter, BODY_IN_A_TABLE)));
        Ok(())
    })?;
    Ok(letters)
}

pub fn run(options: &Options, command: &Command) -> Result<()> {
    match command {
        Command::List(choice) => list(options, choice),
        Command::Replay(change) => remove(options, change, true),
        Command::Purge(change) => remove(options, change, false),
    }
}

fn list(options: &Options, choice: &Choice) -> Result<()> {
    let print = |letters: &[Shown]| {
        options.print_table(
            letters,
            &["DIED", "TOPIC", "ID", "TRIES", "KEYS", "BODY"],
            &[0, 1, 2, 4, 5],
            |shown| {
                let (died, body) = (local_time(Time::from_millis(shown.died_ms)), shown.body.clone());
                vec![
                    died,
                    shown.topic.clone().unwrap_or("-".into()),
                    shown.msg_id.clone(),
                    shown.reconsume_times.to_string(),
                    shown.keys.join(" "),
                    body,
                ]
            },
        )
    };
    let mut unprinted = Vec::new();
    let count = each_page(&mut connect(&options.config()?)?, choice, u64::MAX, |_, page| {
        let longest_body = if options.json { usize::MAX } else { BODY_IN_A_TABLE };
        unprinted.extend(page.iter().map(|letter| Shown::new(letter, longest_body)));
        if options.json || unprinted.len() >= ROWS_PER_TABLE {
            print(&std::mem::take(&mut unprinted))
        } else {
            Ok(())
        }
    })?;
    print(&unprinted)?;
    ensure!(count > 0 || choice.id.is_none(), "the group has no dead letter with that id");
    if count == 0 && !options.json {
        eprintln!("The group has no dead letters.");
    }
    Ok(())
}

fn remove(options: &Options, Change { choice, yes }: &Change, replay: bool) -> Result<()> {
    let (config, verb) = (options.config()?, if replay { "replay" } else { "purge" });
    if choice.id.is_none() && !yes {
        let count = each_page(&mut connect(&config)?, choice, u64::MAX, |_, _| Ok(()))?;
        ensure!(count > 0, "the group has no dead letters");
        confirm(&format!("{verb} {}", messages(count)))?;
    }
    let mut done = 0;
    let outcome = each_page(&mut connect(&config)?, choice, u64::MAX, |client, page| {
        let request = |few: &[Received]| RemoveDeadLetters {
            group: choice.group.clone(),
            positions: few.iter().map(|letter| letter.position).collect(),
            replay,
        };
        // One request at a time, or one that waits for the disk would be overtaken.
        for few in page.chunks(POSITIONS_PER_REQUEST) {
            done += ask_each::<u64>(client, request::DEAD_LETTERS, &[request(few)])?[0];
        }
        Ok(())
    });
    outcome.with_context(|| format!("stopped after {}", messages(done)))?;
    ensure!(
        done > 0,
        "the group has no dead letter{}",
        if choice.id.is_some() { " with that id" } else { "s" }
    );
    options.print(&json!({ "count": done }), |_| {
        format!("{} {}.", if replay { "Replayed" } else { "Purged" }, messages(done))
    })
}

/// Only of those that are there at the start, so a replay ends even if its messages die again. Returns how many.
fn each_page(
    client: &mut Client,
    choice: &Choice,
    enough: u64,
    mut each: impl FnMut(&mut Client, &[Received]) -> Result<()>,
) -> Result<u64> {
    let topic = &format!("{DEAD_LETTER_PREFIX}{}", choice.group);
    let Some(queues) = client.queues(topic)? else { return groups::report(client, &choice.group).map(|_| 0) };
    let has_id = |letter: &Received| {
        let own = OffsetId::new(letter.store_host, letter.position);
        // After a failover, the address in it is another.
        let is_own =
            |id: &str| id.len() == own.as_str().len() && id.ends_with(&format!("{:016X}", letter.position.0));
        let is_named = |id| {
            is_own(id) || [&id_of(letter), letter.property(ORIGINAL_ID).unwrap_or_default()].contains(&id)
        };
        choice.id.as_deref().map(str::trim).is_none_or(is_named)
    };
    let mut count = 0;
    for queue in 0..queues.read_queue_nums {
        let (mut offset, end) = (0, client.offset(request::MAX_OFFSET, topic, queue, &[])?);
        while offset < end && count < enough {
            let mut pulled = client.pull(&PullRequest {
                group: TOOLS_GROUP,
                topic,
                queue,
                offset,
                max_messages: 128,
                tags: Some("*"),
                ..PullRequest::default()
            })?;
            ensure!(pulled.next_offset > offset, "the dispatcher or delivery is not answering");
            pulled.messages.retain(|letter| letter.offset < end && has_id(letter));
            (offset, count) = (pulled.next_offset, count + pulled.messages.len() as u64);
            each(client, &pulled.messages)?;
        }
    }
    Ok(count)
}
