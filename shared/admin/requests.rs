//! duemq's own requests, whose bodies are JSON, and the small queries that several tools make.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use duemq_client::{Client, PullRequest, succeeded};
use duemq_model::admin::{GroupReport, LevelsReport, TopicReport, TopicsRequest};
use duemq_model::levels::LevelTable;
use duemq_model::names::TOOLS_GROUP;
use duemq_remoting::bodies::GroupSettings;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// How long a request is repeated while the broker says that it is busy.
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);
const BUSY_RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// Sends one request for each of `bodies`, all at once, and returns the responses in the same order.
///
/// A request that finds the broker busy has changed nothing, so it is repeated for a while.
pub fn request_each<T: DeserializeOwned>(
    client: &mut Client,
    code: i32,
    bodies: &[impl Serialize],
) -> Result<Vec<T>> {
    let bodies = bodies.iter().map(serde_json::to_vec).collect::<Result<Vec<_>, _>>()?;
    let opaques: Vec<_> = bodies.iter().map(|body| client.post(Kind::Request, code, &[], body)).collect();
    let started = Instant::now();
    let mut responses = Vec::new();
    for (opaque, body) in opaques.into_iter().zip(bodies) {
        let mut reply = client.reply_to(opaque)?;
        while reply.code == result::BUSY && started.elapsed() < BUSY_TIMEOUT {
            thread::sleep(BUSY_RETRY_INTERVAL);
            let opaque = client.post(Kind::Request, code, &[], &body);
            reply = client.reply_to(opaque)?;
        }
        responses.push(succeeded(reply)?.json_body()?);
    }
    Ok(responses)
}

/// Sends one request, and repeats it as `request_each` does.
pub fn request_one<T: DeserializeOwned>(client: &mut Client, code: i32, body: &impl Serialize) -> Result<T> {
    Ok(request_each(client, code, &[body])?.remove(0))
}

/// The state of each level, of the timers and of each topic's brake.
pub fn levels_report(client: &mut Client) -> Result<LevelsReport> {
    Ok(client.call_json(request::LEVELS, &())?)
}

/// The level table in force, which need not be the one in the broker's file.
pub fn level_table(client: &mut Client) -> Result<LevelTable> {
    Ok(client.settings()?.remove("messageDelayLevel").unwrap_or_default().parse()?)
}

/// One consumer group, with its lag in each queue. An unknown group is an error.
pub fn group_report(client: &mut Client, group: &str) -> Result<GroupReport> {
    let mut reports: Vec<GroupReport> = client.call_json(request::GROUPS, &group)?;
    reports.pop().with_context(|| format!("the group {group:?} does not exist"))
}

/// Every consumer group, without the lags of its queues.
pub fn group_reports(client: &mut Client) -> Result<Vec<GroupReport>> {
    Ok(client.call_json(request::GROUPS, &())?)
}

/// Creates a consumer group, or replaces its settings.
pub fn update_group(client: &mut Client, settings: &GroupSettings) -> Result<()> {
    client.call(request::UPDATE_GROUP, &[], &serde_json::to_vec(settings)?)?;
    Ok(())
}

/// Every topic, in order of name.
pub fn topic_reports(client: &mut Client) -> Result<Vec<TopicReport>> {
    ask_for_topics(client, &TopicsRequest::default())
}

/// The topics that `request` asks for, in order of name.
pub fn ask_for_topics(client: &mut Client, request: &TopicsRequest) -> Result<Vec<TopicReport>> {
    let mut topics: Vec<TopicReport> = client.call_json(request::TOPICS, request)?;
    // A broker of release 0.1.0 reports all topics.
    topics.retain(|report| request.topic.as_ref().is_none_or(|name| *name == report.topic));
    topics.sort_by(|a, b| a.topic.cmp(&b.topic));
    Ok(topics)
}

/// One topic. It is an error if there is none of that name.
pub fn topic_report(client: &mut Client, name: &str, with_due_times: bool) -> Result<TopicReport> {
    let mut reports = ask_for_topics(client, &TopicsRequest { topic: Some(name.into()), with_due_times })?;
    reports.pop().with_context(|| format!("the topic {name:?} does not exist"))
}

/// A pull of up to `max_messages` that returns at once, and moves no offset of a user's group.
pub fn tools_pull(topic: &str, queue: u16, offset: u64, max_messages: u16) -> PullRequest<'_> {
    PullRequest {
        group: TOOLS_GROUP,
        topic,
        queue,
        offset,
        max_messages,
        hold: Duration::ZERO,
        tags: Some("*"),
    }
}
