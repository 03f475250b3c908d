//! Each package's installation, upgrade and removal, under real systemd.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::format::Format;
use crate::host::{Host, eventually};
use crate::with_stock_client;

fn in_topic(host: &Host) -> u64 {
    let topics = host.run("duemq topic list --json");
    let mut topics = topics.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    topics.find(|topic| topic["topic"] == "load").map_or(0, |topic| topic["messages"].as_u64().unwrap())
}

#[test]
fn the_debian_package_installs_delivers_upgrades_under_load_and_leaves_the_store() {
    check(Format::Debian);
}

#[test]
fn the_rpm_installs_delivers_upgrades_under_load_and_leaves_the_store() {
    check(Format::Rpm);
}

fn check(format: Format) {
    let host = Host::boot_with(None);
    format.install(&host, "first");
    assert!(!host.succeeds("pgrep duemq"), "the broker has started before it could be configured");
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

    let mut shop = with_stock_client(host.visitor("java"), "Shop.java");
    let mut shop = shop.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let sends_go_on = || {
        let before = in_topic(&host);
        eventually("more messages arrive", || in_topic(&host) > before + 500);
    };
    sends_go_on();
    let units = ["ingest", "dispatcher", "delivery", "scheduler@1", "scheduler@timer", "console", "gateway"];
    let old = units.map(|unit| host.pid(unit));
    let listeners = host.listeners();
    format.install(&host, "second");
    host.wait_until_well();
    assert!(units.iter().all(|unit| !old.contains(&host.pid(unit))) && host.listeners() == listeners);
    sends_go_on();
    drop(shop.stdin.take());
    let sent = BufReader::new(shop.stdout.take().unwrap()).lines().last().unwrap().unwrap();
    assert!(shop.wait().unwrap().success(), "a send failed");
    eventually("all are released", || host.run("duemq pending --count") == "0");
    assert_eq!(in_topic(&host).to_string(), sent);
    assert!(host.run("cat /etc/duemq/broker.conf").ends_with("messageDelayLevel=1s 2s"));

    assert_eq!(host.run("systemctl is-enabled duemq.target"), "enabled");

    host.run("duemq send -t later --delay 1h hello");
    format.remove(&host);
    assert!(!host.succeeds("pgrep duemq") && host.listeners().is_empty());
    assert_eq!(host.run("find /usr/bin /usr/lib/systemd /etc/systemd -name 'duemq*'"), "");

    format.install(&host, "first");
    host.run("echo 'messageDelayLevel=1s 2s' >>/etc/duemq/broker.conf; systemctl start duemq.target");
    host.wait_until_well();
    assert_eq!(host.run("duemq pending --count"), "1");
}
