use std::collections::BTreeMap;

use duemq_core::command::{ChangeSettings, Command};
use duemq_core::reply::{QueueProgress, Reply, ReportKind, ReportPart, ReportRow};
use duemq_core::{Caller, Error, ErrorKind, Input, Principal};
use duemq_model::identity::BrokerIdentity;
use duemq_model::levels::LevelTable;
use duemq_model::state::Setting;
use duemq_model::units::{Queue, TopicId};

use super::*;
use crate::codes::{request, result};
use crate::frame::{Encoding, Extent, Fields, Frame, Kind, Outgoing};

/// A file in which nothing can be changed.
struct FixedSettings;

impl SettingsFile for FixedSettings {
    fn read_request(&self, _: &[u8]) -> Result<BTreeMap<String, String>, SettingsError> {
        Err(SettingsError("no key can change".into()))
    }

    fn apply(
        &self,
        _: BTreeMap<String, String>,
        _: &BTreeMap<String, Setting>,
        _: bool,
    ) -> Result<ChangeSettings, SettingsError> {
        unreachable!("no request can be read")
    }

    fn list(
        &self,
        _: &BTreeMap<String, Setting>,
        _: &LevelTable,
    ) -> Result<Vec<(&'static str, String)>, SettingsError> {
        Ok(Vec::new())
    }
}

fn parse(bytes: &[u8]) -> Frame<'static> {
    Frame::decode(bytes, Extent::of(bytes).unwrap().unwrap()).unwrap().into_owned()
}

fn frame(code: i32, fields: &Fields, body: &[u8]) -> Frame<'static> {
    let mut bytes = Vec::new();
    Outgoing { encoding: Encoding::Json, kind: Kind::Request, code, opaque: 7, remark: "", fields }
        .write(&mut bytes, |out| out.extend_from_slice(body));
    parse(&bytes)
}

/// Calls `inspect` with what the frame becomes on a broker without access control.
fn decoded<T>(frame: &Frame, inspect: impl FnOnce(Input) -> T) -> T {
    let context = RequestContext {
        principal: &Principal::default(),
        find_path: &|| None,
        settings_file: &FixedSettings,
        stored_settings: &BTreeMap::new(),
    };
    inspect(Request::new(1, frame).decode(&context, &mut RequestBuffers::default()))
}

/// The bytes that these replies come to, on one connection.
fn encoded<'a>(replies: impl IntoIterator<Item = (Caller, Reply<'a>)>) -> Vec<u8> {
    let address = ([127, 0, 0, 1], 10911).into();
    let mut encoder = Encoder::new(BrokerIdentity::new("c", "b", address));
    let mut connection = ConnectionState::default();
    let mut out = Vec::new();
    for (caller, reply) in replies {
        encoder.write_reply(caller, reply, &mut connection, &FixedSettings, &mut out);
    }
    out
}

#[test]
fn a_request_is_read_exactly_if_the_table_of_permissions_has_it() {
    for code in (-1..1000)
        .chain(28_000..28_200)
        .filter(|&code| !matches!(code, request::FORWARDED | request::GATEWAY))
    {
        let is_unsupported = decoded(
            &frame(code, &[], b"null"),
            |input| matches!(input, Input::Rejected { error, .. } if error.kind() == ErrorKind::NotSupported),
        );
        assert_eq!(is_unsupported, required_permission(code).is_none(), "request {code}");
    }
}

#[test]
fn a_send_means_the_same_under_both_sets_of_field_names() {
    let fields = [
        ("topic", "b", "t"),
        ("defaultTopicQueueNums", "d", "2"),
        ("queueId", "e", "3"),
        ("sysFlag", "f", "5"),
        ("bornTimestamp", "g", "6"),
        ("flag", "h", "7"),
        ("properties", "i", "DELAY\u{1}8"),
        ("reconsumeTimes", "j", "9"),
        ("maxReconsumeTimes", "l", "10"),
    ];
    let long = frame(request::SEND, &fields.map(|(name, _, value)| (name, value.into())), b"x");
    let short = frame(request::SEND_SHORT, &fields.map(|(_, letter, value)| (letter, value.into())), b"x");
    let [long, short] = [long, short].map(|frame| {
        decoded(&frame, |input| {
            let Input::Command { command: Command::Send(send), .. } = input else { panic!("it is no send") };
            assert_eq!(send.sys_flag, 1, "the bit of a prepared transaction is not the sender's to set");
            format!("{send:?}")
        })
    });
    assert_eq!(long, short);
}

#[test]
fn a_send_back_is_refused_in_silence_where_its_client_would_forget_the_message() {
    let response_code = |language: &'static str, error: Error| {
        let mut send_back = frame(request::SEND_BACK, &[], b"");
        send_back.language = language.into();
        let bytes = encoded([(Request::new(1, &send_back).caller(), Reply::Refused(&error))]);
        (!bytes.is_empty()).then(|| parse(&bytes).code)
    };
    assert_eq!(response_code("JAVA", rejection(ErrorKind::Other, "expired")), Some(result::ERROR));
    assert_eq!(response_code("GO", rejection(ErrorKind::Other, "expired")), None);
    for kind in [ErrorKind::Denied, ErrorKind::Busy, ErrorKind::Unavailable] {
        assert_eq!(response_code("JAVA", rejection(kind, "not now")), None);
    }
}

#[test]
fn two_reports_that_overlap_on_one_connection_keep_their_rows_apart() {
    let caller_of = |code| Request::new(1, &frame(code, &[], b"")).caller();
    let locks = caller_of(request::LOCK);
    let offsets = caller_of(request::GROUP_OFFSETS);
    let row = |id| {
        let queue = Queue { topic: TopicId(1), id };
        let progress = QueueProgress { queue, end: 5, committed: None, last_consumed: None };
        ReportPart::Row(ReportRow::QueueOffset { topic: "t", progress })
    };
    let parts = [
        (offsets, ReportPart::Begin(ReportKind::GroupOffsets { per_second: 0.0 })),
        (offsets, row(0)),
        (locks, ReportPart::Begin(ReportKind::LockedQueues)),
        (offsets, row(1)),
        (locks, ReportPart::End),
        (offsets, ReportPart::End),
    ];
    let bytes = encoded(parts.map(|(caller, part)| (caller, Reply::Report(part))));
    let (first, second) = bytes.split_at(Extent::of(&bytes).unwrap().unwrap().end);
    assert_eq!(*parse(first).body, *br#"{"lockOKMQSet":[]}"#);
    let [zero, one] = [0, 1].map(|id| {
        let offsets = r#"{"brokerOffset":5,"consumerOffset":0,"lastTimestamp":0,"pullOffset":0}"#;
        format!(r#"{{"brokerName":"b","queueId":{id},"topic":"t"}}:{offsets}"#)
    });
    assert_eq!(
        *parse(second).body,
        *format!(r#"{{"consumeTps":0.0,"offsetTable":{{{zero},{one}}}}}"#).as_bytes()
    );
}
