//! Where a message is, and what keeps it from each group. Each broker runs `duemq why` beside its files.

use axum::extract::State;
use duemq_model::diagnostics::InquiryResponse;
use duemq_model::names::group_of;
use duemq_remoting::codes::request;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::extract::{Json, NoBody, Path, Query};
use super::values::{GroupName, Key, Moment, TimerPath, TopicName};
use super::{Outcome, Problem, ProblemCode, Shared};
use crate::call::Call;
use crate::proto::code;
use crate::refusal::Refusal;
use crate::service::Gateway;
use crate::upstream::{Purpose, Target};

/// The verdicts on a message that a broker has had, and can no longer show.
const VERDICTS_WITH_A_TRACE: [&str; 3] = ["expired", "damaged", "cancel_message"];

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct MessagePath {
    topic: TopicName,
    id: Key,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WhyQuery {
    /// The only consumer group to give a verdict for.
    group: Option<GroupName>,
}

/// One explanation for each message that was found, or else what each broker says of its absence.
#[derive(Serialize, ToSchema)]
pub struct Explanations {
    explanations: Vec<Explanation>,
}

/// All that one broker knows of one message.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    #[serde(default)]
    #[schema(required)]
    broker: String,
    /// There is none if the broker does not have the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<MessageSummary>,
    timeline: Vec<Event>,
    notes: Vec<Note>,
    verdicts: Vec<Verdict>,
}

/// Enough of a message to recognise it.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct MessageSummary {
    #[serde(alias = "msg_id")]
    id: String,
    topic: String,
    keys: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<String>,
    /// The start of the body. Bytes that are not UTF-8 show as U+FFFD.
    body: String,
    #[serde(alias = "is_pending")]
    pending: bool,
}

/// One thing that happened to a message.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Event {
    #[serde(alias = "time_ms", deserialize_with = "moment_from_millis")]
    at: Moment,
    /// The kind of event, for programs.
    event: String,
    text: String,
}

/// Something to know beside the verdicts, such as a reason to doubt them.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Note {
    /// The kind of note, for programs.
    note: String,
    text: String,
}

/// How things stand with a message.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Verdict {
    /// There is none if the verdict holds for every group.
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    /// The kind of verdict, for programs, such as `waiting` or `cancelled`.
    verdict: String,
    text: String,
    /// The command that fixes the problem, or shows more.
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
}

/// Explain a message, by its id
#[utoipa::path(
    get,
    path = "/v1/topics/{topic}/messages/{id}/why",
    operation_id = "explain_message",
    tag = "why",
    params(MessagePath, WhyQuery),
    responses((status = 200, description = "What the topic's brokers know.", body = Explanations))
)]
pub async fn explain_message(
    State(gateway): Shared,
    call: Call,
    Path(MessagePath { topic, id }): Path<MessagePath>,
    Query(WhyQuery { group }): Query<WhyQuery>,
    _: NoBody,
) -> Outcome<Explanations> {
    let question = json!({ "id": id.0, "group": group.map(|group| group.0) });
    let Json(mut found) = explain(&gateway, &call, &topic.0, question).await?;
    // An id counts in every topic. A group's retries and dead letters come from other topics.
    let is_related = |message: &MessageSummary| {
        message.topic == topic.0 || group_of(&message.topic).is_some() || group_of(&topic.0).is_some()
    };
    found.explanations.retain(|explanation| explanation.message.as_ref().is_none_or(is_related));
    if found.explanations.is_empty() {
        let detail = format!("the message {:?} is not in the topic {}", id.0, topic.0);
        return Err(Problem::new(ProblemCode::Unknown, detail));
    }
    Ok(Json(found))
}

/// Explain the messages of a key
#[utoipa::path(
    get,
    path = "/v1/topics/{topic}/timers/{key}/why",
    operation_id = "explain_timer",
    tag = "why",
    params(TimerPath, WhyQuery),
    responses((status = 200, description = "What the topic's brokers know.", body = Explanations))
)]
pub async fn explain_timer(
    State(gateway): Shared,
    call: Call,
    Path(TimerPath { topic, key }): Path<TimerPath>,
    Query(WhyQuery { group }): Query<WhyQuery>,
    _: NoBody,
) -> Outcome<Explanations> {
    let question = json!({ "topic": topic.0, "key": key.0, "group": group.map(|group| group.0) });
    explain(&gateway, &call, &topic.0, question).await
}

async fn explain(gateway: &Gateway, call: &Call, topic: &str, question: Value) -> Outcome<Explanations> {
    let upstream = &gateway.upstream;
    let brokers = match upstream.whole_route(topic).await {
        Ok(route) => {
            route.brokers.iter().map(|broker| (broker.name.clone(), broker.target.clone())).collect()
        }
        // A broker can tell of a topic that was deleted, and of sends that it refused.
        Err(refusal) if refusal.code == code::TOPIC_NOT_FOUND => {
            vec![(upstream.home_name().into(), Target::Home)]
        }
        Err(refusal) => return Err(refusal.into()),
    };
    let inquiry = json!({ "Why": question });
    let mut explanations = Vec::new();
    for (broker, target) in brokers {
        let responses: Vec<InquiryResponse> =
            upstream.query(&target, Purpose::Reports, call, request::INQUIRE, &inquiry).await?;
        for response in responses {
            let explanation =
                serde_json::from_value(response.json).map_err(|_| Refusal::malformed_response())?;
            explanations.push(Explanation { broker: broker.clone(), ..explanation });
        }
    }
    if explanations.iter().any(Explanation::has_trace) {
        explanations
            .retain(|explanation| explanation.has_trace() || explanation.first_verdict() == "refused");
    }
    Ok(Json(Explanations { explanations }))
}

impl Explanation {
    /// Whether the broker has or had the message.
    fn has_trace(&self) -> bool {
        self.message.is_some() || VERDICTS_WITH_A_TRACE.contains(&self.first_verdict())
    }

    fn first_verdict(&self) -> &str {
        self.verdicts.first().map_or("", |first| &first.verdict)
    }
}

fn moment_from_millis<'de, D: Deserializer<'de>>(input: D) -> Result<Moment, D::Error> {
    i64::deserialize(input).map(Moment::from_millis)
}
