//! The requests by which the broker tells consumers which queues to take, and whether to pop or to pull them.

use duemq_core::command::{AskAssignment, Command, QueueDivision};
use duemq_core::reply::Assignment;
use duemq_core::{Error, ErrorKind};
use serde::Deserialize;
use serde_json::json;

use super::errors::rejection;
use super::response::Response;
use crate::bodies::BROADCASTING;
use crate::frame::{FieldError, Frame};

/// The queue's number that stands for all of a broker's queues.
const ALL_QUEUES: i32 = -1;

pub(super) fn read_query(frame: &Frame) -> Result<Command<'static>, Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct QueryAssignmentRequestBody {
        topic: String,
        consumer_group: String,
        client_id: String,
        strategy_name: String,
        message_model: String,
    }
    let body: QueryAssignmentRequestBody = frame.json_body()?;
    let division = match body.strategy_name.as_str() {
        _ if body.message_model == BROADCASTING => QueueDivision::Broadcast,
        "AVG" => QueueDivision::Runs,
        "AVG_BY_CIRCLE" => QueueDivision::RoundRobin,
        other => {
            let cause = format!("the broker divides queues by AVG or AVG_BY_CIRCLE, and not by {other:?}");
            return Err(rejection(ErrorKind::NotSupported, cause));
        }
    };
    Ok(Command::AskAssignment(AskAssignment {
        group: body.consumer_group,
        topic: body.topic,
        client_id: body.client_id,
        division,
    }))
}

/// `popShareQueueNum` is not read, as every consumer that pops shares every queue.
pub(super) fn read_mode(frame: &Frame) -> Result<Command<'static>, FieldError> {
    #[derive(Deserialize, PartialEq)]
    #[serde(rename_all = "UPPERCASE")]
    enum Mode {
        Pop,
        Pull,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct SetMessageRequestModeRequestBody {
        topic: String,
        consumer_group: String,
        mode: Mode,
    }
    let body: SetMessageRequestModeRequestBody = frame.json_body()?;
    Ok(Command::SetPopMode { group: body.consumer_group, topic: body.topic, is_on: body.mode == Mode::Pop })
}

pub(super) fn write_assignment(response: Response, assignment: &Assignment) {
    let Some(queues) = &assignment.queues else { return response.with_body(b"{}") };
    let mode = if assignment.is_leased { "POP" } else { "PULL" };
    let assigned = queues.iter().map(|(broker, id)| {
        let id = id.map_or(ALL_QUEUES, i32::from);
        let queue = json!({ "brokerName": broker, "queueId": id, "topic": assignment.topic });
        json!({ "messageQueue": queue, "mode": mode })
    });
    response.with_member("messageQueueAssignments", &Vec::from_iter(assigned));
}
