//! Requests that ingest hands over to its own gateway, and their outcomes.

use duemq_core::reply::{HandedKind, HandedRequest, SentByGateway};
use duemq_core::{Error, ErrorKind, GatewayNews, HandOverOutcome, SessionId};
use duemq_model::identity::BrokerIdentity;

use super::errors::rejection;
use crate::batch;
use crate::codes::{request, result};
use crate::frame::{Encoding, Frame, Kind, Outgoing};
use crate::gateway::OnBehalfOf;
use crate::hand_over::{HEADER, Header, NUMBER, Outcome};
use crate::signature::sign_date;

/// The other brokers judge the sender's account for themselves, by the signature that a client of gRPC gives.
pub(super) fn write(request: HandedRequest, broker: &BrokerIdentity, out: &mut Vec<u8>) {
    let HandedRequest { number, kind, sender, time, give_up_at, has_topic, send, messages } = request;
    let header = Header {
        number,
        give_up_at: give_up_at.0,
        is_batch: kind == HandedKind::Batch,
        is_commit: kind == HandedKind::Commit,
        store_host: broker.address,
        has_topic,
        topic: send.topic.into(),
        queue_id: send.queue_id,
        queues_if_new: send.queues_if_new,
        sys_flag: send.sys_flag,
        born_millis: send.born_millis,
        reconsume_times: send.reconsume_times,
        max_reconsume_times: send.max_reconsume_times,
    };
    let header = serde_json::to_string(&header).expect("a header is JSON");

    // A trusted address and a command on this host have no secret that another broker knows.
    let account = sender.principal.account().filter(|account| !account.secret.reveal().is_empty());
    let date = jiff::Timestamp::from_microsecond(time.0).unwrap_or_default().to_string();
    let signature = account.map(|account| sign_date(&date, &account.secret)).unwrap_or_default();
    let client = OnBehalfOf {
        address: &sender.address.to_string(),
        access_key: account.map_or("", |account| &account.key),
        date: &date,
        signature: &signature,
    };

    let fields = Vec::from_iter(client.fields().chain([(HEADER, header.as_str().into())]));
    let frame = Outgoing {
        encoding: Encoding::Binary,
        kind: Kind::OneWay,
        code: request::HAND_OVER,
        opaque: 0,
        remark: "",
        fields: &fields,
    };
    frame.write(out, |out| {
        for &message in messages {
            batch::write_entry(message, out);
        }
    });
}

/// What a frame of the broker's own gateway says about hand-overs. `None` if it is any other request.
pub fn read_gateway_news(session: SessionId, frame: &Frame) -> Option<Result<GatewayNews, Error>> {
    match frame.code {
        request::TAKE_HAND_OVERS => Some(Ok(GatewayNews::Ready(session))),
        request::END_HAND_OVER => Some(read_end(frame)),
        _ => None,
    }
}

fn read_end(frame: &Frame) -> Result<GatewayNews, Error> {
    let outcome = match frame.json_body()? {
        Outcome::Alone => HandOverOutcome::Alone,
        Outcome::Sent { offset_ids, queue_id, offset, repeat_of, recall_handle } => {
            HandOverOutcome::Sent(SentByGateway { offset_ids, queue_id, offset, repeat_of, recall_handle })
        }
        Outcome::Removed { count } => HandOverOutcome::Removed(count),
        Outcome::Refused { code, cause } => HandOverOutcome::Refused(error_of(code, cause)),
    };
    Ok(GatewayNews::HandOverEnded { number: frame.number(NUMBER)?, outcome })
}

/// The error that gives the client another broker's result. A broker that cannot act for now makes it "busy".
fn error_of(code: i32, cause: String) -> Error {
    use result::*;
    let kind = match code {
        ILLEGAL_OPERATION => return Error::JointVerdict { is_too_late: true, cause },
        NOT_FOUND => return Error::JointVerdict { is_too_late: false, cause },
        BUSY | UNAVAILABLE => ErrorKind::Busy,
        ILLEGAL_MESSAGE | BODY_TOO_LARGE | PROPERTIES_TOO_LARGE | BAD_DELAY | BAD_PROPERTY => {
            ErrorKind::IllegalMessage
        }
        NO_PERMISSION | UNIDENTIFIED => ErrorKind::Forbidden,
        NO_SUCH_TOPIC => ErrorKind::NoSuchTopic,
        OVER_LIMIT => ErrorKind::OverLimit,
        BROKER_FULL => ErrorKind::BrokerFull,
        NOT_SUPPORTED => ErrorKind::NotSupported,
        _ => ErrorKind::Other,
    };
    rejection(kind, cause)
}
