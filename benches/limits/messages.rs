//! The limits on messages: where they wait, how many one request touches, and how large they are.

use std::time::Duration;

use duemq_client::{Client, OutgoingMessage};
use duemq_host::clock::wall_time;
use duemq_model::admin::{Action, SetBrake, When};
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::migration::{ITEMS_PER_IMPORT, Import, ImportItem, ImportPlacement, ImportedMessage};
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::{Encoding, Kind};

use super::meter::{configure, measure, snapshot_and_roll, start};
use crate::support::messages::*;
use crate::support::pipeline::*;
use crate::support::requests::*;
use crate::support::{DEADLINE, wait_until};

fn post_brake(client: &mut Client, brake: &SetBrake) {
    client.post(Kind::Request, request::BRAKE, &[], &serde_json::to_vec(brake).unwrap());
}

/// The most levels, which all release at once.
pub fn levels() {
    let broker = start(&format!("messageDelayLevel={}", "1s ".repeat(limits::LEVELS)));
    let client = &mut broker.client();
    let pause = |client: &mut Client, paused| {
        all_succeed(client, limits::LEVELS, |client, number| {
            post_brake(client, &SetBrake::PauseLane { lane: Lane(number as u8 + 1), paused })
        })
    };
    pause(client, true);
    measure(&broker, "parking 4,096 messages in each of 64 levels", || {
        for level in 1..=limits::LEVELS as u8 {
            flood(client, "t", level, 4096, 100);
        }
    });
    std::thread::sleep(Duration::from_secs(1));
    measure(&broker, "releasing them all at once", || {
        pause(client, false);
        wait_until("the releases", || broker.pending() == 0);
    });
    snapshot_and_roll(&broker, "t", "64 levels");
}

/// The most topics with a brake, which all release at once.
pub fn brakes() {
    const HELD: usize = 2048;
    let broker = start("");
    let client = &mut broker.client();
    let count = usize::from(limits::BRAKED_TOPICS);
    let topic = |number: usize| format!("t{number}");
    let pause = |client: &mut Client, paused| {
        all_succeed(client, count, |client, number| {
            post_brake(client, &SetBrake::PauseTopic { topic: topic(number), paused })
        })
    };
    measure(&broker, "holding 2,048 messages for each of 128 topics", || {
        all_succeed(client, count, |client, number| post_topic(client, &topic(number), 1));
        all_succeed(client, count, |client, number| {
            post_brake(client, &SetBrake::Throttle { topic: topic(number), per_second: 1_000_000 })
        });
        pause(client, true);
        for number in 0..count {
            flood(client, &topic(number), 1, HELD, 100);
        }
        wait_until("the brakes", || {
            broker.levels().brakes.iter().all(|brake| brake.lane.pending == HELD as u64)
        });
    });
    measure(&broker, "releasing them, each topic at 1,000,000 a second", || {
        pause(client, false);
        wait_until("the releases", || broker.pending() == 0);
    });
}

/// The most messages under one key, and the largest reply to a look-up.
pub fn keys() {
    let broker = start("");
    let client = &mut broker.client();
    let park = |client: &mut Client, key: &str| {
        flood_with(client, "t", limits::MESSAGES_PER_KEY, 100, |_| join(&[("DELAY", "18"), ("KEYS", key)]))
    };
    let count = limits::MESSAGES_PER_KEY as u64;
    park(client, "moved");
    park(client, "cancelled");
    for (what, name, action) in [
        ("listing 50,000 messages under one key", "moved", Action::Find),
        ("moving them", "moved", Action::Reschedule(When::ShiftMillis(1000))),
        ("cancelling them", "cancelled", Action::Cancel),
    ] {
        measure(&broker, what, || assert_eq!(act(client, key("t", name), action).unwrap().done, count));
    }
    let long_key = "k".repeat(limits::QUERIED_KEY);
    flood_with(client, "found", 20_000, 100, |_| join(&[("KEYS", &long_key)]));
    flood_with(client, "found", limits::MESSAGES_PER_QUERY, 126 << 10, |_| join(&[("KEYS", &long_key)]));
    measure(&broker, "a look-up with 64 results and 8 MiB", || {
        let fields = [
            ("topic", "found".into()),
            ("key", long_key.as_str().into()),
            ("maxNum", 64.into()),
            ("beginTimestamp", 0.into()),
            ("endTimestamp", wall_time().millis().into()),
        ];
        wait_until("the index", || {
            client.call(request::QUERY, &fields, &[]).is_ok_and(|answer| answer.body.len() > 7 << 20)
        });
    });
}

/// The largest batch.
pub fn batch() {
    let broker = start("");
    let client = &mut broker.client();
    let entry = |number: usize| {
        let id = format!("{number:032X}");
        let properties = join(&[("UNIQ_KEY", &id), ("KEYS", &id), ("DELAY", "18")]);
        batch_entry(0, &properties, &[b'x'; 256])
    };
    let body: Vec<_> = (0..limits::MESSAGES_PER_BATCH).flat_map(entry).collect();
    let fields = [("b", "t".into()), ("e", 0.into()), ("m", "true".into())];
    measure(&broker, "a batch of 10,000 messages and 3.6 MiB", || {
        client.call(request::SEND_BATCH, &fields, &body).unwrap();
    });
}

/// The most open transactions, from their sends to their end.
pub fn transactions() {
    let broker = start("transactionTimeOut=1000\ntransactionCheckInterval=1000\ntransactionCheckMax=1000");
    let open = |client: &mut Client| {
        all_succeed(client, limits::OPEN_TRANSACTIONS, |client, number| {
            post_transaction(client, &format!("producers-{}", number % 1000))
        })
    };
    let mut producer = broker.client();
    measure(&broker, "opening 100,000 transactions", || open(&mut producer));
    measure(&broker, "checking them", || {
        for _ in 0..2000 {
            producer.receive(DEADLINE).unwrap().expect("a check");
        }
    });
    measure(&broker, "their producer has gone", || {
        drop(producer);
        std::thread::sleep(Duration::from_secs(1));
    });
    snapshot_and_roll(&broker, "other", "100,000 transactions");
    measure(&broker, "giving up on them", || {
        configure(&broker, "transactionCheckMax=1\ntransactionCheckInterval=1000");
        wait_until("the first to go", || broker.levels().open_transactions < 99_000);
    });
    measure(&broker, "deleting their topic", || {
        broker.client().delete_topic("t").unwrap();
        wait_until("the last to go", || broker.levels().open_transactions == 0);
    });
}

/// The largest properties, bodies, headers and frames.
pub fn sizes() {
    let broker = start("maxMessageSize=15M");
    let client = &mut broker.client();
    let keys: String =
        (0..).flat_map(|key: u32| format!("{key:x} ").into_bytes()).map(char::from).take(31_700).collect();
    let properties = format!("{:1$}", format!("DELAY\u{1}18\u{2}KEYS\u{1}{keys}"), limits::PROPERTIES);
    measure(&broker, "100 messages whose properties are 31,743 bytes of keys", || {
        all_succeed(client, 100, |client, _| post_message(client, "t", 0, &properties))
    });
    for (topic, len) in [("4 MiB", 4 << 20), ("15 MiB", limits::BODY)] {
        let what = format!("a message of {topic}, sent and pulled");
        let topic = &topic.replace(' ', "-");
        measure(&broker, &what, || {
            client.send(&OutgoingMessage { topic, body: &vec![1; len], ..Default::default() }).unwrap();
            read(client, topic, 0, 1);
        });
    }
    measure(&broker, "a frame of 64 MiB, which is refused", || {
        let body = vec![1; limits::SKIPPED_FRAME - 1024];
        client.send(&OutgoingMessage { topic: "t", body: &body, ..Default::default() }).unwrap_err();
    });
    measure(&broker, "a header of 512 KiB and 256 fields", || {
        let value = "\n".repeat(1000);
        client.encoding = Encoding::Json;
        client.call(request::CLUSTER, &[("field", value.as_str().into()); limits::FIELDS], &[]).unwrap();
    });
    measure(&broker, "a body of 2 MiB, nested 128 deep", || {
        let nested = format!("{}{},", "[".repeat(125), "]".repeat(125));
        let body = format!(r#"{{"unknown":[{}0]}}"#, nested.repeat(limits::REQUEST_BODY / nested.len() - 1));
        client.call(request::HEARTBEAT, &[], body.as_bytes()).unwrap();
    });
    measure(&broker, "20,000 refused sends, each with a warning", || {
        let codes = pipeline(client, 20_000, |client, _| post_message(client, "no topic's name", 0, ""));
        assert!(!codes.contains_key(&result::SUCCESS));
    });
}

/// The most imports, and the largest request of one.
pub fn imports() {
    let broker = start("");
    let client = &mut broker.client();
    client.update_topic("t", 1, 6).unwrap();
    let item = |_| {
        let message = ImportedMessage {
            stored: wall_time(),
            born_millis: 0,
            born_host: broker.address(),
            flag: 0,
            sys_flag: 0,
            reconsume_times: 0,
            properties: "",
            body: &[1; 1024],
        };
        let place = ImportPlacement::Parked(Lane(18), wall_time() + Duration::from_secs(3600));
        ImportItem { topic: "t", queue: 0, place, message: Some(message) }
    };
    measure(&broker, "1,024 imports, the first with 2,048 messages in one request", || {
        all_succeed(client, 1024, |client, number| {
            let items = (0..if number == 0 { ITEMS_PER_IMPORT } else { 1 }).map(item).collect();
            let import = Import { source: number as u64, from: 0, reached: 1, items };
            client.post(Kind::Request, request::IMPORT, &[], &import.encode());
        })
    });
}
