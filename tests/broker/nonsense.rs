//! Seeded nonsense: for each parser, and for a whole broker. `DUEMQ_SEED` and `DUEMQ_ROUNDS` give more.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::offset_id::OffsetId;
use duemq_remoting::adapter::required_permission;
use duemq_remoting::codes::request;
use duemq_remoting::frame::{Encoding, Kind};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::number_from_env;
use crate::targets::TARGETS;

fn seed() -> u64 {
    number_from_env("DUEMQ_SEED", 1)
}

/// The rounds of a test that has `usual` by default.
fn rounds(usual: u64) -> u64 {
    usual * number_from_env("DUEMQ_ROUNDS", 1)
}

/// Makes a few small random changes.
fn mutate(bytes: &mut Vec<u8>, random: &mut Rng) {
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=bytes.len());
        let other = random.usize(..=bytes.len());
        let start = at.min(other);
        let span = start..at.max(other).min(start + 24);
        match random.u8(..5) {
            0 => {
                bytes.drain(span);
            }
            1 => {
                let copy = bytes[span].to_vec();
                bytes.splice(at..at, copy);
            }
            2 => bytes.insert(at, random.u8(..)),
            3 => {
                for byte in bytes[span].iter_mut().take(4) {
                    *byte = *random.choice(b"\0\xff\x7f9-").unwrap();
                }
            }
            _ => {
                if let Some(byte) = bytes.get_mut(at) {
                    *byte ^= 1 << random.u8(..8);
                }
            }
        }
    }
}

#[test]
fn no_parser_panics() {
    let random = &mut Rng::with_seed(seed());
    for target in TARGETS {
        for seed in (target.seeds)() {
            let mut input = seed.clone();
            for round in 0..rounds(600) {
                let outcome = std::panic::catch_unwind(|| (target.run)(&input));
                assert!(outcome.is_ok(), "{}: {}", target.name, input.escape_ascii());
                if round % 4 == 0 {
                    input.clone_from(&seed);
                }
                mutate(&mut input, random);
            }
        }
    }
}

const TOPIC_FIELDS: [&str; 2] = ["topic", "b"];
const NAME_FIELDS: [&str; 12] = [
    "consumerGroup",
    "group",
    "groupName",
    "producerGroup",
    "clientID",
    "clientId",
    "key",
    "msgId",
    "recallHandle",
    "subscription",
    "statsKey",
    "statsName",
];
const NUMBER_FIELDS: [&str; 27] = [
    "queueId",
    "e",
    "f",
    "g",
    "j",
    "l",
    "d",
    "sysFlag",
    "queueOffset",
    "maxMsgNums",
    "commitOffset",
    "suspendTimeoutMillis",
    "subVersion",
    "offset",
    "delayLevel",
    "maxReconsumeTimes",
    "reconsumeTimes",
    "timestamp",
    "beginTimestamp",
    "endTimestamp",
    "maxNum",
    "readQueueNums",
    "writeQueueNums",
    "perm",
    "tranStateTableOffset",
    "commitLogOffset",
    "commitOrRollback",
];

/// Makes requests that are well formed, so that they get past the parsers, and whose values are at every
/// edge.
struct RequestGenerator {
    random: Rng,
    /// The positions of the latest messages that the broker has stored.
    positions: Vec<i128>,
}

impl RequestGenerator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn remember(&mut self, position: u64) {
        self.positions.push(position.into());
        if self.positions.len() > 32 {
            self.positions.remove(0);
        }
    }

    /// Mostly a small number, and sometimes a message's position or the edge of a type's range.
    fn number(&mut self) -> i128 {
        let edges = [
            -1,
            8,
            12,
            65,
            66,
            128,
            255,
            65_535,
            i32::MAX.into(),
            i32::MIN.into(),
            i64::MAX.into(),
            i64::MIN.into(),
            u64::MAX.into(),
            1 << 56,
        ];
        match self.random.u8(..20) {
            0 | 1 => self.pick(&edges),
            2 => self.pick(&self.positions.clone()),
            _ => self.pick(&[0, 0, 0, 1, 2, 6]),
        }
    }

    /// A number that is more likely than `number` to be extreme.
    fn edge(&mut self) -> Value {
        let number = (0..4).map(|_| self.number()).max_by_key(|number| number.abs()).unwrap();
        serde_json::from_str(&number.to_string()).unwrap()
    }

    fn topic(&mut self) -> &'static str {
        self.pick(&[
            "t",
            "t",
            "t",
            "u",
            "%RETRY%g",
            "%DLQ%g",
            "SCHEDULE_TOPIC_XXXX",
            "rmq_sys_wheel_timer",
            "RMQ_SYS_TRANS_HALF_TOPIC",
            "TBW102",
            "",
        ])
    }

    fn name(&mut self) -> String {
        let long = "é".repeat(self.random.usize(..9000));
        self.pick(&["g", "g", "g", "g", "k", "*", "", "t@g", "TOPIC_PUT_NUMS", &long]).into()
    }

    fn properties(&mut self) -> String {
        let names = [
            "DELAY",
            "TIMER_DELAY_MS",
            "TIMER_DELAY_SEC",
            "TIMER_DELIVER_MS",
            "CHECK_IMMUNITY_TIME_IN_SECONDS",
        ];
        let mut pairs = vec![(self.pick(&names), self.edge().to_string()), ("PGROUP", "g".into())];
        for _ in 0..self.random.usize(..3) {
            let name = self.pick(&[
                "KEYS",
                "KEYS",
                "TAGS",
                "UNIQ_KEY",
                "RETRY_TOPIC",
                "DUEMQ_CANCEL_KEY",
                "DUEMQ_REPLACE_KEY",
                "TRAN_MSG",
            ]);
            pairs.push((name, if name == "TRAN_MSG" { "true".into() } else { self.name() }));
        }
        duemq_model::properties::rejoin(pairs.iter().map(|(name, value)| (*name, value.as_str())))
    }

    fn body(&mut self, code: i32) -> Value {
        let [a, b, c] = [(); 3].map(|()| self.edge());
        let topic = self.topic();
        let name = self.name();
        let flag = self.random.bool();
        let lane = self.pick(&[0, 1, 2, 3, 64, 65, 66, 128, 255]);
        let position = self.pick(&self.positions.clone()) as u64;
        let choices = match code {
            request::HEARTBEAT => {
                let subscription = json!({
                    "topic": topic,
                    "subString": self.name(),
                    "subVersion": b,
                    "expressionType": self.pick(&["TAG", "SQL92"]),
                });
                let consumer =
                    json!({ "groupName": "g", "consumeType": a, "subscriptionDataSet": [subscription] });
                let producer = json!({ "groupName": "g" });
                vec![
                    json!({ "clientID": name, "producerDataSet": [producer], "consumerDataSet": [consumer] }),
                ]
            }
            request::LOCK | request::UNLOCK => {
                let queue = json!({ "topic": topic, "brokerName": "", "queueId": a });
                vec![json!({ "consumerGroup": "g", "clientId": name, "mqSet": [queue] })]
            }
            request::UPDATE_GROUP => {
                vec![json!({ "groupName": name, "retryQueueNums": a, "retryMaxTimes": b })]
            }
            request::SCAN => {
                let start = self.pick(&[json!(0), a]);
                let source = json!({ "lane": lane, "start": start, "end": b, "from": [self.edge(), c] });
                vec![json!({ "source": source })]
            }
            request::DESCRIBE => vec![json!([position, a])],
            request::DEAD_LETTERS => {
                vec![json!({ "group": "g", "positions": [position, a], "replay": flag })]
            }
            request::ACT => {
                let target = self.pick(&[
                    json!({ "Id": name }),
                    json!({ "Key": { "topic": topic, "key": "g" } }),
                    json!({ "Positions": [position, position, a] }),
                ]);
                let when =
                    json!({ "Reschedule": { self.pick(&["InMillis", "AtMillis", "ShiftMillis"]): b } });
                [json!("Find"), json!("Cancel"), when]
                    .map(|action| json!({ "target": target, "action": action }))
                    .into()
            }
            request::BRAKE => vec![
                json!({ "PauseLane": { "lane": lane, "paused": flag } }),
                json!({ "PauseTopic": { "topic": topic, "paused": flag } }),
                json!({ "Throttle": { "topic": topic, "per_second": a } }),
            ],
            request::GROUP_DIAGNOSTICS => vec![json!({ "queue": { "topic": a, "id": b }, "group": name })],
            _ => vec![Value::Null, json!(name), json!({ "Id": name })],
        };
        self.pick(&choices)
    }
}

#[test]
fn no_request_ends_a_process() {
    let broker = Broker::start("transactionTimeOut=10\ntransactionCheckInterval=10\ntransactionCheckMax=2");
    let mut generator = RequestGenerator { random: Rng::with_seed(seed()), positions: vec![0] };
    let codes: Vec<_> = (0..30_000)
        .filter(|&code| required_permission(code).is_some())
        .chain([request::SEND_SHORT; 20])
        .collect();
    let client = &mut broker.client();
    let mut successes = BTreeSet::new();
    let mut asked = HashMap::new();
    client.encoding = Encoding::Json;
    for round in 0..rounds(20_000) {
        let code = generator.pick(&codes);
        let mut texts = vec![
            ("i", generator.properties()),
            ("m", (generator.number() == 2).to_string()),
            ("boundaryType", generator.pick(&["upper", ""]).into()),
        ];
        texts.extend(TOPIC_FIELDS.map(|key| (key, generator.topic().into())));
        texts.extend(NAME_FIELDS.map(|key| (key, generator.name())));
        texts.extend(NUMBER_FIELDS.map(|key| (key, generator.number().to_string())));
        let fields: Vec<_> = texts.iter().map(|(key, text)| (*key, text.as_str().into())).collect();
        // Topics are seldom deleted, so that something lives long enough to be asked about.
        if code != request::DELETE_TOPIC || round % 16 == 0 {
            let body = generator.body(code).to_string();
            let opaque = client.post(Kind::Request, code, &fields, body.as_bytes());
            asked.insert(opaque, code);
        }
        if round % 32 == 0 {
            client.queues("t").unwrap_or_else(|error| panic!("{error:#}: {}", broker.log()));
            while let Some(frame) = client.receive(Duration::ZERO).unwrap() {
                if let Some(position) =
                    frame.get("msgId").and_then(|id| OffsetId::parse(broker.address(), id))
                {
                    generator.remember(position.0);
                }
                if let Some(code) = asked.remove(&frame.opaque)
                    && frame.kind == Kind::Reply
                    && frame.code == 0
                {
                    successes.insert(code);
                }
            }
        }
    }
    assert!(successes.len() >= 40, "the requests were too wrong to reach much: {successes:?}");
    send(&mut broker.client(), "afterwards", 0, "alive").unwrap();
    assert_eq!(bodies(&read(&mut broker.client(), "afterwards", 0, 1)), ["alive"]);
    broker.json(&["verify"]);
    assert!(!broker.log().contains("panicked") && !broker.log().contains(" failed ("));
    assert_eq!(broker.counter(Role::Ingest, Counter::Starts), 1);
}
