//! From installing to stopping.

use std::fs;
use std::process::Command;

use crate::broker::THREE_LEVELS;
use crate::host::{Host, SOURCE, binaries, eventually, stdout};

#[test]
fn the_shipped_configuration_boots_delivers_and_stops() {
    let host = Host::with_broker(include_str!("../../conf/broker.conf"));
    assert_eq!(host.running_levels(), (1..=18).collect());
    host.assert_delivers(1);
    host.run("duemq levels; duemq verify; test -f /var/lib/duemq/identity");
    assert!(
        host.http("/healthz").ends_with("ok") && host.http("/metrics").contains("duemq_store_readable 1")
    );
    assert!(
        host.http("/api/overview").contains(r#""sends":1"#)
            && host.http("/api/pending").contains(r#""rows":[]"#)
    );
    assert_eq!(host.run("journalctl -q -p warning -u 'duemq*'"), "");
    assert!(!host.run("journalctl").contains("ordering cycle"));
    assert!(host.journal("ingest", "info..info").lines().any(|line| line.starts_with("broker on 127.0.0.1")));

    host.run("systemctl stop duemq.target");
    eventually("every unit has stopped", || host.run("systemctl list-units --no-legend 'duemq*'").is_empty());
    assert!(!host.succeeds("pgrep duemq"));
    assert_eq!(host.listeners(), [].into());

    host.run("systemctl start duemq.target");
    assert_eq!(host.running_levels(), (1..=18).collect());
    host.assert_delivers(1);
}

#[test]
fn the_remedies_are_for_systemd_and_the_console_can_be_off() {
    let host = Host::with_broker("messageDelayLevel=1s\nconsoleAddress=off");
    eventually("the console has ended", || host.property("console", "ActiveState") == "inactive");
    host.run("systemctl stop duemq-scheduler@1; duemq send -t t --level 1 --key k hello");
    let remedy = host.run("duemq why -t t --key k | sed -n 's/^  \\$ //p'");
    assert_eq!(remedy, "systemctl restart duemq-scheduler@1");
    assert_eq!(host.output("duemq doctor").status.code(), Some(2));
    host.run(&remedy);
    assert_eq!(host.consume_one("t"), "hello");
}

#[test]
fn the_broker_is_unprivileged_and_sandboxed() {
    let host = Host::with_broker(THREE_LEVELS);
    for unit in ["ingest", "dispatcher", "delivery", "scheduler@1", "console", "gateway"] {
        let pid = host.pid(unit);
        assert_eq!(host.run(&format!("ps -o user= {pid}")), "duemq");
        let status = host.run(&format!("cat /proc/{pid}/status"));
        for line in ["CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"] {
            assert!(status.contains(line), "{unit} lacks {line}");
        }
        let writes = host.succeeds(&format!("nsenter -m -t {pid} test -w /var/lib/duemq"));
        assert_eq!(writes, ["ingest", "dispatcher"].contains(&unit), "{unit}");
    }
    for unit in host.run("ls /usr/local/lib/systemd/system/*.service").lines() {
        host.run(&format!("systemd-analyze security --offline=true --threshold=25 {unit}"));
    }
}

#[test]
fn the_installer_takes_a_prefix_and_keeps_the_configuration() {
    let root = tempfile::tempdir().unwrap();
    let install = |prefix| {
        let mut command = Command::new(format!("{SOURCE}/systemd/install"));
        command.arg(binaries()).env("DESTDIR", root.path()).env("PREFIX", prefix).output().unwrap()
    };
    let read = |path| fs::read_to_string(root.path().join(path)).unwrap();
    stdout(install("/usr"));
    assert!(read("usr/lib/systemd/system/duemq-ingest.service").contains("=/usr/bin/duemq-ingest "));
    assert_eq!(read("etc/duemq/broker.conf"), include_str!("../../conf/broker.conf"));

    fs::write(root.path().join("etc/duemq/broker.conf"), "mine").unwrap();
    stdout(install("/opt/duemq"));
    assert!(read("etc/systemd/system/duemq-ingest.service").contains("=/opt/duemq/bin/duemq-ingest "));
    assert_eq!(read("etc/duemq/broker.conf"), "mine");
    assert!(!install("relative").status.success());
}

#[test]
fn the_shipper_runs_once_a_standby_may_follow() {
    let host = Host::with_broker(THREE_LEVELS);
    eventually("the shipper has ended", || host.property("shipper", "ActiveState") == "inactive");
    // Other hosts boot on the same disk, which can keep the standby silent for seconds.
    host.run(r"printf '\nbrokerRole=SYNC_MASTER\nhaMaxTimeSlaveNotCatchup=30000\n' >>/etc/duemq/broker.conf");
    host.run("systemctl restart duemq-ingest");
    let settings = r"replicaOf=127.0.0.1:10911\nbindAddress=127.0.0.2\nstorePathRootDir=/var/lib/standby\n";
    host.run(&format!("printf '{settings}' >/etc/standby.conf"));
    host.run("systemd-run --unit standby duemq -c /etc/standby.conf up");
    eventually("the standby has caught up", || host.run("journalctl -u standby").contains("caught up"));
    eventually("the leader serves", || host.succeeds("duemq cluster status"));
    host.assert_delivers(1);
    host.run("systemctl kill -s KILL duemq-shipper");
    host.assert_delivers(1);
    assert_eq!(host.run(&format!("ps -o user= {}", host.pid("shipper"))), "duemq");
}
