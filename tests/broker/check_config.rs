//! `duemq check-config`, and the manual page.

use std::fs;

use duemq_remoting::codes::request;

use crate::support::broker::Broker;

#[test]
fn a_file_from_rocketmq_loads_and_runs_with_a_note_on_what_has_no_effect() {
    let mut broker = Broker::prepare("");
    let file = format!(
        "\u{feff}# 所属集群名字\r\n\
         brokerClusterName = orders \r\n\
         brokerName = broker-a\r\n\
         brokerId = 0\r\n\
         namesrvAddr=\r\n\
         deleteWhen = 04\r\n\
         fileReservedTime = 48\r\n\
         brokerRole = ASYNC_MASTER\r\n\
         flushDiskType = ASYNC_FLUSH\r\n\
         mapedFileSizeCommitLog=1048576\r\n\
         mapedFileSizeConsumeQueue=300000\r\n\
         sendMessageThreadPoolNums=128\r\n\
         messageDelayLevel=1s,\t5s\u{3000}10s，30s\r\n\
         scheduleAsyncEnable=true\r\n\
         autoCreateTopicEnabled=false\r\n\
         aclEnable=false\r\n\
         storePathRootDir=store\r\n\
         brokerIP1={}\r\n",
        broker.ip
    );
    fs::write(broker.conf(), file).unwrap();
    let report = broker.json(&["check-config", broker.conf().to_str().unwrap()]).remove(0);
    assert!(!broker.store().exists());
    for (key, value, from) in [
        ("brokerClusterName", "orders", "file"),
        ("messageDelayLevel", "1s 5s 10s 30s", "file"),
        ("mappedFileSizeCommitLog", "1048576", "file"),
        ("autoCreateTopicEnable", "true", "default"),
    ] {
        assert_eq!([&report["settings"][key]["value"], &report["settings"][key]["from"]], [value, from]);
    }
    let notes: Vec<_> =
        report["notes"].as_array().unwrap().iter().map(|note| note.as_str().unwrap()).collect();
    let expected = [
        "has the only copy",
        "line 14: scheduleAsyncEnable",
        "did you mean autoCreateTopicEnable?",
        "mapedFileSizeConsumeQueue, sendMessage",
    ];
    assert!(
        notes.len() == expected.len() && notes.iter().zip(expected).all(|(note, words)| note.contains(words)),
        "{notes:?}"
    );
    broker.up();
    for note in &notes {
        broker.await_log(note);
    }
}

#[test]
fn it_warns_of_each_setting_under_which_a_lone_broker_takes_no_send() {
    let warnings = |broker: &Broker| {
        let output = String::from_utf8(broker.run(&["check-config"], b"").stdout).unwrap();
        assert!(output.contains("loads."), "{output}");
        output.lines().filter(|line| line.contains("takes no send")).map(String::from).collect::<Vec<_>>()
    };
    for (setting, words) in [
        ("brokerRole=SYNC_MASTER", "SYNC_MASTER: the broker takes no send until it has a standby"),
        ("brokerRole=SYNC_MASTER\nminInSyncReplicas=3", "two standbys"),
        ("replicaOf=127.0.0.1:1", "standby"),
        ("etcdEndpoints=127.0.0.1:1", "etcd"),
        ("etcdEndpoints=127.0.0.1:1\nminInSyncReplicas=2", "minInSyncReplicas is 2"),
        ("brokerPermission=4", "brokerPermission is 4"),
        ("autoCreateTopicEnable=false", "duemq topic create"),
        ("aclEnable=true", "PUB"),
    ] {
        let broker = Broker::prepare(setting);
        let readers =
            "accounts:\n- accessKey: only-reads\n  secretKey: 0123456789\n  defaultTopicPerm: SUB\n";
        fs::write(broker.path("plain_acl.yml"), readers).unwrap();
        let found = warnings(&broker);
        assert!(found.len() == 1 && found[0].contains(words), "{setting}: {found:?}");
    }
    let broker = Broker::start("brokerRole=ASYNC_MASTER\nautoCreateTopicEnable=false");
    broker.json(&["topic", "create", "-t", "t"]);
    assert_eq!(warnings(&broker), [""; 0]);
}

#[test]
fn it_refuses_what_a_start_refuses_in_the_same_words() {
    for setting in
        ["brokerRole=SLAVE", "messageDelayLevel=1s 1x", "storePathRootDir=rocketmq", "brokerIP1=10.0.0"]
    {
        let broker = Broker::prepare(setting);
        fs::create_dir_all(broker.path("rocketmq/consumequeue")).unwrap();
        assert_eq!(broker.failure(&["check-config"]), broker.failure(&["up"]));
    }
}

#[test]
fn it_shows_what_the_store_overrules_and_never_the_token() {
    let mut broker = Broker::start("consoleToken=0123456789abcdef");
    broker.client().call(request::UPDATE_CONFIG, &[], b"maxMessageSize=100").unwrap();
    broker.set("messageDelayLevel=1s 9s");
    let report = broker.json(&["check-config"]).remove(0);
    for (key, value) in [("maxMessageSize", "100"), ("messageDelayLevel", "1s 2s 1h")] {
        assert_eq!([&report["settings"][key]["value"], &report["settings"][key]["from"]], [value, "store"]);
    }
    assert!(
        report["notes"][0].as_str().unwrap().contains("level 2: 2s → 9s")
            && !report.to_string().contains("abcdef")
    );
}

#[test]
fn the_manual_page_is_current() {
    let page = String::from_utf8(Broker::prepare("").run(&["manual"], b"").stdout).unwrap();
    assert!(
        page == include_str!("../../systemd/man/duemq.1"),
        "run: cargo run -- manual >systemd/man/duemq.1"
    );
}
