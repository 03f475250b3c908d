//! The Debian package: its installation, upgrade and removal.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::built;
use crate::host::{Host, SOURCE, eventually};

fn install(host: &Host, package: &str) {
    host.write(&format!("/tmp/{package}"), fs::read(built(package)).unwrap());
    host.run(&format!("dpkg -i /tmp/{package}"));
}

fn in_topic(host: &Host) -> u64 {
    let topics = host.run("duemq topic list --json");
    let mut topics = topics.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    topics.find(|topic| topic["topic"] == "load").map_or(0, |topic| topic["messages"].as_u64().unwrap())
}

#[test]
fn the_package_installs_delivers_upgrades_under_load_and_leaves_the_store() {
    let host = Host::boot_with(None);
    install(&host, "first.deb");
    host.run("cd /usr/share; ls man/man1/duemq.1.gz man/man7/duemq.7.gz doc/duemq/monitoring/alerts.yml");
    host.run("cd /usr/share; ls zsh/*/_duemq fish/*/duemq.fish");
    assert!(
        host.run("bash -c '. /usr/share/bash-completion/completions/duemq; complete -p duemq'")
            .contains("_duemq")
    );
    host.run("echo 'messageDelayLevel=1s 2s' >>/etc/duemq/broker.conf; systemctl enable --now duemq.target");
    host.wait_until_well();
    host.assert_delivers(1);
    assert!(host.http("/healthz").ends_with("ok"));
    assert_eq!(host.run(&format!("ps -o user= {}", host.pid("ingest"))), "duemq");

    let mut shop = host.visitor("java");
    shop.args(["-cp", &fs::read_to_string(built("client.classpath")).unwrap()]);
    shop.arg(format!("-Drocketmq.client.logRoot={}", built("").display()))
        .arg(format!("{SOURCE}/tests/package/Shop.java"));
    let mut shop = shop.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let sends_go_on = || {
        let before = in_topic(&host);
        eventually("more messages arrive", || in_topic(&host) > before + 500);
    };
    sends_go_on();
    let units = ["ingest", "dispatcher", "delivery", "scheduler@1", "scheduler@timer", "console", "gateway"];
    let old = units.map(|unit| host.pid(unit));
    let listeners = host.listeners();
    install(&host, "second.deb");
    host.wait_until_well();
    assert!(units.iter().all(|unit| !old.contains(&host.pid(unit))) && host.listeners() == listeners);
    sends_go_on();
    drop(shop.stdin.take());
    let sent = BufReader::new(shop.stdout.take().unwrap()).lines().last().unwrap().unwrap();
    assert!(shop.wait().unwrap().success(), "a send failed");
    eventually("all are released", || host.run("duemq pending --count") == "0");
    assert_eq!(in_topic(&host).to_string(), sent);
    assert!(host.run("duemq check-config").contains("messageDelayLevel=1s 2s\n"));

    host.run("dpkg --purge duemq");
    assert!(!host.succeeds("pgrep duemq") && host.succeeds("test -f /var/lib/duemq/identity"));
}
