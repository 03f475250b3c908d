//! What particular stock clients need of the broker, asked in their own words.

use duemq_client::{Client, ClientError, OutgoingMessage, PullRequest, PullResult, succeeded};
use duemq_host::clock::wall_time;
use duemq_model::limits;
use duemq_remoting::Frame;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::{Encoding, Kind};
use serde_json::{Value, json};

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::requests::post_header;
use crate::support::{DEADLINE, wait_for, wait_until};
use crate::upgrades::with_released_store;

/// A request number that is higher than any that `Client` gives its own requests here.
const OPAQUE: i32 = 1_000_000;

fn frame(encoding: Encoding, header: &[u8], body: &[u8]) -> Vec<u8> {
    let len = (4 + header.len() + body.len()) as u32;
    let encoding_and_len = (encoding as u32) << 24 | header.len() as u32;
    [&len.to_be_bytes(), &encoding_and_len.to_be_bytes(), header, body].concat()
}

/// A connection whose requests name a language, which `Client` does not let them.
struct Stock {
    client: Client,
    language: &'static str,
}

impl Stock {
    fn connect(broker: &Broker, language: &'static str) -> Stock {
        Stock { client: broker.client(), language }
    }

    fn call(&mut self, code: i32, fields: Value, body: &str) -> Frame<'static> {
        let header =
            json!({ "code": code, "language": self.language, "opaque": OPAQUE, "extFields": fields });
        post_header(&mut self.client, &header, body.as_bytes());
        self.client.reply_to(OPAQUE).unwrap()
    }

    /// Sends a heartbeat. `consumer` has what that says of the group `g`, apart from its name.
    fn heartbeat(&mut self, client_id: &str, mut consumer: Value) {
        consumer["groupName"] = "g".into();
        let body = json!({ "clientID": client_id, "consumerDataSet": [consumer] });
        succeeded(self.call(request::HEARTBEAT, json!({}), &body.to_string())).unwrap();
    }

    fn subscribe(&mut self, client_id: &str, tags: &str) {
        self.heartbeat(client_id, json!({ "subscriptionDataSet": [{ "topic": "t", "subString": tags }] }));
    }

    /// Pulls as a push consumer of the group `g` does, with no filter in the request.
    fn pull(&mut self, topic: &str, offset: u64) -> Result<PullResult, ClientError> {
        let fields = json!({
            "consumerGroup": "g", "topic": topic, "queueId": 0, "queueOffset": offset,
            "maxMsgNums": 32, "sysFlag": 0, "subVersion": 0, "expressionType": "TAG",
        });
        PullResult::from_reply(self.call(request::PULL, fields, ""))
    }

    #[track_caller]
    fn assert_pulls(&mut self, offset: u64, expected: &[&str], next_offset: u64) {
        let pulled = self.pull("t", offset).unwrap();
        assert_eq!((&bodies(&pulled.messages)[..], pulled.next_offset), (expected, next_offset));
    }

    #[track_caller]
    fn assert_waits_for_its_heartbeat(&mut self, offset: u64) {
        assert_refused(self.pull("t", offset), result::NO_SUBSCRIPTION, "next heartbeat");
    }

    /// The offset at which a new consumer starts, or `None` if the broker leaves that to the client.
    fn starting_offset(&mut self, topic: &str, from_where: &str) -> Option<u64> {
        self.heartbeat("c", json!({ "consumeFromWhere": from_where }));
        let fields = json!({ "consumerGroup": "g", "topic": topic, "queueId": 0 });
        let reply = self.call(request::READ_OFFSET, fields, "");
        (reply.code != result::NOT_FOUND).then(|| reply.number("offset").unwrap())
    }
}

const TAGS: [&str; 5] = ["paid", "paid", "refund", "sent", "paid"];

fn send_each_tag(broker: &Broker) {
    for tag in TAGS {
        send_with(&mut broker.client(), "t", &[("TAGS", tag)], tag).unwrap();
    }
    read(&mut broker.client(), "t", 0, TAGS.len());
}

fn crash_and_restart(broker: &mut Broker) {
    broker.crash();
    broker.up();
    read(&mut broker.client(), "t", 0, TAGS.len());
}

#[test]
fn a_group_that_starts_at_a_time_gets_its_first_retries() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    send(client, "t", 0, "fails").unwrap();
    let failed = read(client, "t", 0, 1).remove(0);
    send_back(client, "g", &failed, 1, 16).unwrap();
    read(client, "%RETRY%g", 0, 1);
    for language in ["JAVA", "GO", "CPP"] {
        let start = Stock::connect(&broker, language).starting_offset("%RETRY%g", "CONSUME_FROM_TIMESTAMP");
        assert_eq!(start, Some(0), "{language}");
    }
}

#[test]
fn go_and_cpp_are_told_where_a_new_group_starts_and_java_may_choose() {
    const OLD: u64 = 100_001;
    let broker = Broker::start("");
    flood(&mut broker.client(), "young", 0, 3, 1);
    flood(&mut broker.client(), "old", 0, OLD as usize, 1);
    for (topic, from_where, of_java, of_others) in [
        ("young", "CONSUME_FROM_TIMESTAMP", None, 0),
        ("young", "CONSUME_FROM_LAST_OFFSET", Some(0), 0),
        ("old", "CONSUME_FROM_TIMESTAMP", None, 0),
        ("old", "CONSUME_FROM_FIRST_OFFSET", None, 0),
        ("old", "CONSUME_FROM_LAST_OFFSET", None, OLD),
    ] {
        let starts = ["JAVA", "GO", "CPP"]
            .map(|language| Stock::connect(&broker, language).starting_offset(topic, from_where));
        assert_eq!(starts, [of_java, Some(of_others), Some(of_others)], "{topic}, {from_where}");
    }
}

#[test]
fn members_with_different_tags_get_the_union() {
    let broker = Broker::start("");
    send_each_tag(&broker);
    let [mut one, mut other] = ["GO"; 2].map(|language| Stock::connect(&broker, language));
    one.subscribe("one", "paid");
    other.subscribe("other", "sent");
    one.assert_pulls(0, &["paid", "paid", "sent", "paid"], 5);
}

#[test]
fn stored_tags_give_go_no_other_message_and_pass_none_before_its_heartbeat() {
    let mut broker = Broker::start("");
    send_each_tag(&broker);
    Stock::connect(&broker, "GO").subscribe("c", "paid");
    // The first start replays the record, and the second finds the filter in a snapshot.
    crash_and_restart(&mut broker);
    crash_and_restart(&mut broker);

    let mut go = Stock::connect(&broker, "GO");
    go.assert_pulls(0, &["paid", "paid"], 2);
    go.assert_waits_for_its_heartbeat(2);
    // The consumer changed its subscription while the broker was down.
    go.subscribe("c", "paid || refund");
    go.assert_pulls(2, &["refund", "paid"], 5);

    go.subscribe("c", "*");
    crash_and_restart(&mut broker);
    Stock::connect(&broker, "GO").assert_pulls(0, &TAGS, 5);

    broker.client().call(request::DELETE_GROUP, &[("groupName", "g".into())], &[]).unwrap();
    Stock::connect(&broker, "GO").assert_waits_for_its_heartbeat(0);
}

#[test]
fn a_consumer_without_a_heartbeat_loses_nothing_to_the_filter_of_another() {
    let broker = Broker::start("");
    send_each_tag(&broker);
    let mut member = Stock::connect(&broker, "GO");
    member.subscribe("member", "sent");
    Stock::connect(&broker, "JAVA").assert_pulls(0, &TAGS, 5);
    Stock::connect(&broker, "GO").assert_waits_for_its_heartbeat(0);

    let sql = json!({ "topic": "t", "expressionType": "SQL92", "subString": "amount > 1" });
    member.heartbeat("member", json!({ "subscriptionDataSet": [sql] }));
    Stock::connect(&broker, "JAVA").assert_pulls(0, &TAGS, 5);
}

#[test]
fn on_a_store_of_format_3_go_waits_for_its_heartbeat() {
    let mut broker = with_released_store();
    broker.up();
    send_each_tag(&broker);
    check_that_go_waits_after_a_restart(&mut broker);
}

#[test]
fn beyond_the_limit_on_stored_tags_go_waits_for_its_heartbeat() {
    let mut broker = Broker::start("");
    send_each_tag(&broker);
    let consumer =
        |number| json!({ "groupName": format!("other-{number}"), "subscriptionDataSet": [{ "topic": "t" }] });
    let consumers: Vec<_> = (0..limits::STORED_TAG_FILTERS).map(consumer).collect();
    for some in consumers.chunks(512) {
        let body = json!({ "clientID": "crowd", "consumerDataSet": some }).to_string();
        succeeded(Stock::connect(&broker, "GO").call(request::HEARTBEAT, json!({}), &body)).unwrap();
    }
    check_that_go_waits_after_a_restart(&mut broker);
}

#[track_caller]
fn check_that_go_waits_after_a_restart(broker: &mut Broker) {
    Stock::connect(broker, "GO").subscribe("c", "paid");
    crash_and_restart(broker);
    let mut go = Stock::connect(broker, "GO");
    go.assert_waits_for_its_heartbeat(0);
    go.subscribe("c", "paid");
    go.assert_pulls(0, &["paid"; 3], 5);
}

#[test]
fn a_heartbeat_without_subscriptions_is_asked_for_them() {
    let broker = Broker::start("");
    let mut java = Stock::connect(&broker, "JAVA");
    for (without_sub, is_sub_change) in [(true, Some("true")), (false, None)] {
        let body =
            json!({ "clientID": "c", "consumerDataSet": [{ "groupName": "g" }], "withoutSub": without_sub });
        let reply = succeeded(java.call(request::HEARTBEAT, json!({}), &body.to_string())).unwrap();
        assert_eq!(reply.get("IS_SUB_CHANGE"), is_sub_change);
    }
}

#[test]
fn a_pull_gets_32_messages_unless_the_broker_allows_more() {
    let mut broker = Broker::start("");
    flood(&mut broker.client(), "t", 0, 200, 1);
    let count_pulled = |broker: &Broker, most| {
        read(&mut broker.client(), "t", 0, 200);
        broker.client().pull(&PullRequest { max_messages: most, ..pull("t", 0) }).unwrap().messages.len()
    };
    assert_eq!([31, 50].map(|most| count_pulled(&broker, most)), [31, 32]);
    broker.stop();
    broker.set("maxTransferCountOnMessageInMemory=1000");
    broker.up();
    assert_eq!([50, 200].map(|most| count_pulled(&broker, most)), [50, 128]);
    broker.await_log("a pull gets 128 messages at most");
}

#[test]
fn a_header_that_is_not_utf8_is_refused_with_its_cause() {
    /// Text in GBK, whose second character ends with the byte of a backslash.
    const GBK: &[u8] = b"\xB6\xA9\xD5\x5C";
    const GBK_IN_JSON: &[u8] = b"\xB6\xA9\xD5\\\\";
    const HALF_A_PAIR: &[u8] = br"\ud83d";
    const PLACEHOLDER: &str = "@@@@";

    let broker = Broker::start("");
    let client = &mut broker.client();
    let properties = join(&[("UNIQ_KEY", "A1"), ("KEYS", PLACEHOLDER)]);
    let message = OutgoingMessage { topic: "t", properties: &properties, ..Default::default() };
    // Replaces the placeholder in the request that was just posted, which has no body.
    let answer_with = |client: &mut Client, opaque, text: &[u8]| {
        let header = client.unsent().split_off(8);
        let at = header.windows(PLACEHOLDER.len()).position(|bytes| bytes == PLACEHOLDER.as_bytes()).unwrap();
        let header = [&header[..at], text, &header[at + PLACEHOLDER.len()..]].concat();
        *client.unsent() = frame(client.encoding, &header, &[]);
        Ok::<_, ClientError>(succeeded(client.reply_to(opaque)?)?)
    };
    for (encoding, text) in
        [(Encoding::Binary, GBK), (Encoding::Json, GBK_IN_JSON), (Encoding::Json, HALF_A_PAIR)]
    {
        client.encoding = encoding;
        let opaque = client.post_send(Kind::Request, &message);
        assert_refused(
            answer_with(client, opaque, text),
            result::ILLEGAL_MESSAGE,
            r#"property "KEYS" is not UTF-8"#,
        );
        let opaque = client.post(Kind::Request, request::QUERY, &[("key", PLACEHOLDER.into())], &[]);
        assert_refused(answer_with(client, opaque, text), result::ERROR, r#"field "key" is not UTF-8"#);
    }
    for encoding in [Encoding::Binary, Encoding::Json] {
        client.encoding = encoding;
        send_with(client, "t", &[("KEYS", "订单\u{FFFD}")], "valid").unwrap();
    }
    assert_eq!(bodies(&read(client, "t", 0, 2)), ["valid"; 2]);
}

fn reset(client: &mut Client, offset: u64) -> Result<Frame<'static>, ClientError> {
    let fields = [
        ("group", "g".into()),
        ("topic", "t".into()),
        ("timestamp", 0.into()),
        ("queueId", 0.into()),
        ("offset", offset.into()),
    ];
    client.call(request::RESET_OFFSETS, &fields, &[])
}

#[track_caller]
fn await_notice(client: &mut Client, code: i32) -> Frame<'static> {
    wait_for("the notice", || {
        client.receive(DEADLINE).unwrap().filter(|frame| frame.kind == Kind::OneWay && frame.code == code)
    })
}

#[test]
fn no_notice_is_lost_on_a_congested_connection() {
    let broker = Broker::start("");
    let admin = &mut broker.client();
    flood(admin, "t", 0, 2, 1 << 20);
    let deaf = &mut broker.client();
    deaf.join("deaf", "g", "t", "*").unwrap();
    await_notice(deaf, request::REBALANCE);
    for _ in 0..64 {
        deaf.post_pull(&PullRequest { group: "g", hold: DEADLINE, ..pull("t", 0) });
    }
    deaf.flush().unwrap();
    // The socket takes a while to fill. A reset to where the group is shows when it has, and changes nothing.
    let mut refusals_in_a_row = 0;
    wait_until("the connection to stay congested", || {
        refusals_in_a_row = if reset(admin, 0).is_err() { refusals_in_a_row + 1 } else { 0 };
        refusals_in_a_row == 100
    });

    assert_refused(reset(admin, 2), result::BUSY, "no offset was changed");
    assert_eq!(admin.committed_offset("g", "t", 0).unwrap(), Some(0));
    admin.join("newcomer", "g", "t", "*").unwrap();
    await_notice(deaf, request::REBALANCE);
}

#[test]
fn a_reset_reaches_a_consumer_that_has_yet_to_send_a_heartbeat() {
    let broker = Broker::start("");
    send_each_tag(&broker);
    broker.client().commit(Kind::Request, "g", "t", 0, 5).unwrap();
    let mut java = Stock::connect(&broker, "JAVA");
    java.pull("t", 5).unwrap();
    reset(&mut broker.client(), 1).unwrap();
    let notice = await_notice(&mut java.client, request::MOVE_TO_OFFSETS);
    assert!(notice.body.ends_with(br#""topic":"t"}:1}}"#));
}

#[test]
fn a_group_can_be_created_while_its_consumers_wait_for_it() {
    let broker = Broker::start("autoCreateSubscriptionGroup=false");
    broker.json(&["group", "create", "-g", "tests"]);
    send_each_tag(&broker);
    let mut java = Stock::connect(&broker, "JAVA");
    java.subscribe("c", "paid");
    assert_refused(java.pull("t", 0), result::NO_SUCH_GROUP, "does not exist");
    broker.json(&["group", "create", "-g", "g"]);
    java.assert_pulls(0, &["paid"; 3], 5);
    assert!(broker.failure(&["group", "create", "-g", "g"]).contains("exists already"));
}

#[test]
fn a_stored_sql_filter_is_not_applied_to_a_consumer_that_subscribed_anew_while_the_broker_was_down() {
    let mut broker = Broker::start("");
    let subscribed = wall_time().millis();
    let sql = json!({
        "topic": "t",
        "expressionType": "SQL92",
        "subString": "TAGS = 'sent'",
        "subVersion": subscribed,
    });
    Stock::connect(&broker, "JAVA").heartbeat("c", json!({ "subscriptionDataSet": [sql] }));
    send_each_tag(&broker);
    broker.stop();
    let subscribed_anew = wall_time().millis() + 1;
    broker.up();
    read(&mut broker.client(), "t", 0, TAGS.len());
    let pull = |version: i64| {
        let fields = json!({
            "consumerGroup": "g", "topic": "t", "queueId": 0, "queueOffset": 0,
            "maxMsgNums": 32, "sysFlag": 0, "subVersion": version, "expressionType": "SQL92",
        });
        PullResult::from_reply(Stock::connect(&broker, "JAVA").call(request::PULL, fields, ""))
    };
    assert_eq!(bodies(&pull(subscribed).unwrap().messages), ["sent"]);
    assert_refused(pull(subscribed_anew), result::NO_SUBSCRIPTION, "no heartbeat has given");
}
