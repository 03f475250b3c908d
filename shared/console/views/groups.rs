//! The consumer groups, with their members, lags and dead letters.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use duemq_admin::requests::{group_report, group_reports};
use duemq_client::Client;
use duemq_diagnosis::view::{StoreView, TopicLag};
use duemq_model::diagnostics::{GroupDiagnostics, GroupDiagnosticsRequest};
use duemq_model::units::{Queue, TopicId};
use duemq_remoting::codes::request;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::paging::{Paging, counted_page};
use crate::state::ConsoleState;

const GROUP_ROWS_MAX: usize = 500;
/// The view does without what only ingest knows, rather than wait longer for it.
const INGEST_TIMEOUT: Duration = Duration::from_secs(2);

/// The query of `GET /api/groups`.
#[derive(Deserialize)]
pub struct GroupQuery {
    /// A part of the group's name, in upper or lower case.
    #[serde(default)]
    name: String,
}

/// What ingest knows of the members of one group.
#[derive(Default)]
struct Members {
    count: usize,
    /// The topics that they subscribe to, and in which the group has never committed an offset.
    uncommitted_topics: BTreeSet<TopicId>,
    /// Members that broadcast keep their offsets themselves, so their lag is not known here.
    are_broadcasting: bool,
}

/// One page of the groups that match, by name.
pub fn groups(console: &ConsoleState, query: GroupQuery, paging: Paging) -> Result<Value> {
    let numbers = paging.rows(GROUP_ROWS_MAX)?;
    let view = StoreView::read(&console.broker)?;
    let dead_letters = view.dead_letter_counts();
    let mut lags = BTreeMap::<&str, Vec<TopicLag>>::new();
    for lag in view.lags() {
        if let Some(group) = lag.group {
            lags.entry(group).or_default().push(lag);
        }
    }

    let mut names: BTreeSet<&str> = dead_letters.keys().chain(lags.keys()).copied().collect();
    names.extend(view.state.groups.keys().map(String::as_str));
    names.retain(|name| name.to_ascii_lowercase().contains(&query.name.to_ascii_lowercase()));
    let on_page: Vec<_> = names.iter().copied().take(numbers.end).skip(numbers.start).collect();
    let all_members = ask_for_members(console, &view, &on_page).ok();

    let row = |&name: &&str| {
        let members = all_members.as_ref().and_then(|all| all.get(name));
        let mut lags = lags.remove(name).unwrap_or_default();
        let are_broadcasting = members.is_some_and(|members| members.are_broadcasting);
        for &topic in
            members.iter().filter(|_| !are_broadcasting).flat_map(|members| &members.uncommitted_topics)
        {
            if lags.iter().all(|lag| lag.topic != view.topic_name(topic)) {
                lags.extend(names.get(name).map(|&name| view.lag(topic, Some(name))));
            }
        }
        json!({
            "group": name,
            "members": members.map(|members| members.count),
            "broadcasts": are_broadcasting,
            "topics": Vec::from_iter(lags.iter().map(|lag| lag_row(&view, name, lag))),
            "dead_letters": dead_letters.get(name).copied().unwrap_or(0),
        })
    };
    Ok(counted_page(on_page.iter().map(row).collect(), numbers, names.len()))
}

fn ask_for_members<'a>(
    console: &ConsoleState,
    view: &StoreView,
    groups: &[&'a str],
) -> Result<BTreeMap<&'a str, Members>> {
    let (mut client, _) = console.connect(&[], INGEST_TIMEOUT)?;
    let counts: BTreeMap<_, _> =
        group_reports(&mut client)?.into_iter().map(|report| (report.group, report.members)).collect();
    let members_of = |&group: &&'a str| match counts.get(group) {
        Some(1..) => Ok((group, ask_for_subscriptions(&mut client, view, group)?)),
        _ => Ok((group, Members::default())),
    };
    groups.iter().map(members_of).collect()
}

fn ask_for_subscriptions(client: &mut Client, view: &StoreView, group: &str) -> Result<Members> {
    let report = group_report(client, group)?;
    let topics = report.queues.iter().filter_map(|queue| Some(view.state.topics.named(&queue.topic)?.id));
    let uncommitted_topics: BTreeSet<_> =
        topics.filter(|&topic| !view.state.has_offsets_in(group, topic)).collect();
    let mut are_broadcasting = false;
    if let Some(&topic) = uncommitted_topics.first() {
        let question = GroupDiagnosticsRequest { queue: Queue { topic, id: 0 }, group: Some(group.into()) };
        let diagnostics: Vec<GroupDiagnostics> = client.call_json(request::GROUP_DIAGNOSTICS, &question)?;
        are_broadcasting = diagnostics.iter().any(|group| group.broadcasts);
    }
    Ok(Members { count: report.members, uncommitted_topics, are_broadcasting })
}

fn lag_row(view: &StoreView, group: &str, lag: &TopicLag) -> Value {
    let topic = view.state.topics.named(lag.topic);
    json!({
        "topic": lag.topic,
        "lag": lag.messages,
        "leased": lag.leased,
        "waited_ms": lag.age.map(|age| age.as_millis() as u64),
        "has_committed": topic.is_some_and(|topic| view.state.has_offsets_in(group, topic.id)),
    })
}
