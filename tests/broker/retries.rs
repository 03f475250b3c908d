//! Messages that a consumer sends back: retries and dead letters.

use std::fs;

use duemq_client::PullRequest;
use duemq_remoting::codes::result;
use duemq_remoting::message::Received;

use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::{DEADLINE, contents, wait_until};

fn listed(broker: &Broker) -> Vec<String> {
    broker
        .json(&["dlq", "list", "-g", "g"])
        .iter()
        .map(|letter| letter["body"].as_str().unwrap().trim_end().into())
        .collect()
}

#[test]
fn retries_climb_the_levels_from_the_third_and_end_as_a_dead_letter() {
    let broker = Broker::start("messageDelayLevel=1h 0s 0s 1s");
    let client = &mut broker.client();
    // Too long for the topic's field in a record.
    let group = &"g".repeat(255);
    let [retries, dead_letters] = &["%RETRY%", "%DLQ%"].map(|prefix| format!("{prefix}{group}"));
    send_with(client, "t", &[("UNIQ_KEY", "ID"), ("TIMER_DELAY_MS", "1"), ("TAGS", "unpaid")], "body")
        .unwrap();
    let mut message = read(client, "t", 0, 1).remove(0);
    for (times, (asked, level)) in (1..).zip([(0, "3"), (0, "4"), (0, "4"), (2, "2")]) {
        send_back(client, group, &message, asked, 4).unwrap();
        message = read(client, retries, times - 1, 1).remove(0);
        assert_eq!((message.reconsume_times as u64, message.property("DELAY")), (times, Some(level)));
    }
    send_back(client, group, &message, 0, 4).unwrap();
    let letter = read(client, dead_letters, 0, 1).remove(0);
    assert_eq!(
        ["UNIQ_KEY", "TAGS", "RETRY_TOPIC"].map(|name| letter.property(name).unwrap()),
        ["ID", "unpaid", "t"]
    );
    assert_eq!((&*letter.topic, &*letter.body, broker.pending()), ("t", &b"body"[..], 0));
}

#[test]
fn only_a_message_that_was_delivered_can_be_sent_back() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    send(client, "t", 3, "parked").unwrap();
    let parked = client
        .pull(&PullRequest { queue: 2, hold: DEADLINE, ..pull("SCHEDULE_TOPIC_XXXX", 0) })
        .unwrap()
        .messages
        .remove(0);
    assert_refused(send_back(client, "g", &parked, 0, 16), result::ERROR, "no message was delivered");
    assert_refused(
        send_back(client, "g", &Received { position: parked.position + 8, ..parked }, 0, 16),
        result::ERROR,
        "no message",
    );
}

#[test]
fn dead_letters_are_replayed_once_and_purged_for_good() {
    let mut broker = Broker::start("fileReservedTime=0.0005\nmappedFileSizeCommitLog=256K\ndeleteWhen=*");
    let client = &mut broker.client();
    flood_with(client, "%DLQ%g", 300, 1, |number| {
        join(&[("UNIQ_KEY", &format!("ID{number}")), ("note", &format!("<{number}>"))])
    });
    for (command, id) in [("purge", "ID0"), ("purge", "ID150"), ("purge", "ID299"), ("replay", "ID2")] {
        assert_eq!(broker.json(&["dlq", command, "-g", "g", id])[0]["count"], 1);
        assert!(broker.failure(&["dlq", command, "-g", "g", id]).contains("no dead letter with that id"));
    }
    let is_stored = |text: &[u8]| {
        contents(&broker.path("store/commitlog"))
            .iter()
            .any(|(_, bytes)| bytes.windows(text.len()).any(|w| w == text))
    };
    wait_until("the purged letter to leave the disk", || !is_stored(b"<150>"));
    broker.json(&["verify"]);
    broker.crash();
    fs::remove_dir_all(broker.path("store/indexes")).unwrap();
    broker.set("fileReservedTime=1");
    broker.up();
    let client = &mut broker.client();
    let mut left = numbers(299);
    left.retain(|number| !["0", "2", "150"].contains(&number.as_str()));
    assert_eq!(listed(&broker), left);
    assert!(broker.failure(&["dlq", "purge", "-g", "g"]).contains("would purge 296 messages"));
    assert_eq!(broker.json(&["dlq", "replay", "-g", "g", "--yes"])[0]["count"], 296);
    assert_eq!(bodies(&read(client, "%RETRY%g", 1, 296)), left);
    assert_eq!((listed(&broker), bounds(client, "%DLQ%g")), (vec![], (300, 300)));
    assert!(broker.failure(&["dlq", "list", "-g", "typo"]).contains("does not exist"));
    broker.assert_no_error();
}
