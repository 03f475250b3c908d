//! Listing pending messages, and changing many with one command.

use duemq_host::clock::wall_time;
use duemq_model::units::Time;

use crate::support::broker::Broker;
use crate::support::messages::*;

fn ids(broker: &Broker, filters: &[&str]) -> String {
    let shown = broker.json(&[&["pending"], filters].concat());
    assert_eq!(broker.json(&[&["pending", "--count"], filters].concat())[0]["count"], shown.len());
    shown.iter().map(|shown| shown["msg_id"].as_str().unwrap()).collect()
}

#[test]
fn pending_merges_the_lanes_in_due_order_and_filters() {
    let broker = Broker::start("messageDelayLevel=1h 3h");
    let park = |id, topic, delay, tag, keys| {
        send_with(
            &mut broker.client(),
            topic,
            &[("UNIQ_KEY", id), delay, ("TAGS", tag), ("KEYS", keys)],
            "x",
        )
        .unwrap();
    };
    park("D", "t", ("DELAY", "2"), "Aa", "k");
    park("C", "t", ("TIMER_DELAY_SEC", "7200"), "BB", "k \x1b[2J");
    let between = Time(wall_time().0 + 1000).millis().to_string();
    std::thread::sleep(std::time::Duration::from_millis(2));
    park("B", "u", ("DELAY", "1"), "Aa", "k");
    park("A", "t", ("TIMER_DELAY_SEC", "1800"), "", "");
    for (filters, expected) in [
        (&[][..], "ABCD"),
        (&["--limit", "3"], "ABC"),
        (&["-t", "t"], "ACD"),
        (&["-t", "t", "--key", "k"], "CD"),
        (&["-t", "t", "--key", "k", "--level", "2"], "D"),
        (&["--level", "timer"], "AC"),
        (&["--level", "1"], "B"),
        // The two tags have one hash.
        (&["--tag", "Aa"], "BD"),
        (&["--due-before", "+90m"], "AB"),
        (&["--due-after", "+90m"], "CD"),
        (&["--sent-before", &between], "CD"),
        (&["--sent-after", &between], "AB"),
        (&["--tag", "none"], ""),
    ] {
        assert_eq!(ids(&broker, filters), expected, "{filters:?}");
    }
    let text = String::from_utf8(broker.run(&["pending"], b"").stdout).unwrap();
    assert!(text.lines().nth(3).unwrap().ends_with("k \\u{1b}[2J"), "{text}");
    assert!(broker.failure(&["pending", "-t", "typo"]).contains("does not exist"));
}

#[test]
fn messages_sent_with_the_wrong_level_are_mended_in_one_command() {
    let broker = Broker::start("messageDelayLevel=1h 2h");
    let client = &mut broker.client();
    flood_with(client, "t", 6000, 1, |number| {
        join(&[("DELAY", "2"), ("TAGS", if number % 3 == 0 { "drop" } else { "move" })])
    });
    flood(client, "other", 2, 10, 1);
    assert_eq!(broker.json(&["pending"]).len(), 50);
    assert!(broker.failure(&["cancel"]).contains("give either"));
    assert!(broker.failure(&["cancel", "--tag", "drop"]).contains("would cancel 2000 messages: add --yes"));
    assert!(
        broker.failure(&["cancel", "--tag", "none", "--yes"]).contains("nothing is pending that matches")
    );
    assert_eq!(broker.json(&["cancel", "--tag", "drop", "--dry-run"])[0]["count"], 2000);
    assert_eq!(broker.pending(), 6010);
    assert_eq!(broker.json(&["cancel", "--tag", "drop", "--yes"])[0]["count"], 2000);

    let due_times = || {
        broker
            .json(&["pending", "-t", "t", "--limit", "9999"])
            .into_iter()
            .map(|shown| shown["due_ms"].as_i64().unwrap())
    };
    let before = due_times();
    for _ in 0..2 {
        assert_eq!(broker.json(&["reschedule", "-t", "t", "--shift", "30m", "--yes"])[0]["count"], 4000);
    }
    assert!(due_times().eq(before.map(|due| due + 3_600_000)));
    broker.json(&["reschedule", "-t", "t", "--now", "--yes"]);
    let expected: Vec<_> =
        (0..6000).filter(|number| number % 3 != 0).map(|number| number.to_string()).collect();
    assert_eq!(bodies(&read(client, "t", 0, 4000)), expected);
    assert_eq!(broker.pending(), 10);
}
