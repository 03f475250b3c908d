//! How `broker.conf` and drop-ins reach the units.

use crate::broker::THREE_LEVELS;
use crate::host::{Host, eventually};

const MIB: u64 = 1 << 20;

#[track_caller]
fn assert_socket_unit_holds(host: &Host, addresses: [&str; 3]) {
    host.assert_delivers(1);
    // What still listens without ingest is systemd's.
    host.run("systemctl stop duemq-ingest.service");
    assert_eq!(host.listeners().iter().map(|(address, _)| address).collect::<Vec<_>>(), addresses);
    host.assert_delivers(1);
}

#[test]
fn the_socket_follows_the_configuration() {
    let host = Host::with_broker("messageDelayLevel=1s\nlistenPort=20911\nnamesrvListenPort=29876");
    assert_socket_unit_holds(&host, ["127.0.0.1:20909", "127.0.0.1:20911", "127.0.0.1:29876"]);

    host.edit_config("messageDelayLevel=1s");
    host.run("systemctl restart duemq.target");
    assert_socket_unit_holds(&host, ["127.0.0.1:10909", "127.0.0.1:10911", "127.0.0.1:9876"]);

    // An edit alone moves nothing, even after a crash.
    let listeners = host.listeners();
    host.edit_config("messageDelayLevel=1s\nbindAddress=0.0.0.0\nbrokerIP1=127.0.0.1");
    host.run("systemctl daemon-reload");
    host.replace("ingest", "KILL");
    assert_eq!(host.listeners(), listeners);

    // The old sockets are in the way of these.
    host.run("systemctl restart duemq-ingest");
    assert_socket_unit_holds(&host, ["0.0.0.0:10909", "0.0.0.0:10911", "0.0.0.0:9876"]);
}

#[test]
fn ingest_finds_the_address_of_the_host_from_its_sandbox() {
    let host = Host::with_broker(THREE_LEVELS);
    host.run("ip address add 192.0.2.7/32 dev lo");
    host.edit_config("messageDelayLevel=1s\nbindAddress=0.0.0.0");
    host.run("systemctl restart duemq-ingest");
    eventually("it is logged", || host.journal("ingest", "info").contains("clients as 192.0.2.7:10911"));
}

#[test]
fn a_broken_or_missing_configuration_keeps_nothing_from_restarting() {
    let good = format!("{THREE_LEVELS}listenPort=20911");
    let host = Host::with_broker(&good);
    host.write("/tmp/good.conf", &good);
    for damage in ["echo listenPort=many >/etc/duemq/broker.conf", "rm /etc/duemq/broker.conf"] {
        host.run(damage);
        host.run("systemctl daemon-reload");
        for unit in ["scheduler@3", "dispatcher", "delivery", "ingest"] {
            host.run(&format!("systemctl restart duemq-{unit}"));
        }
        host.run("systemctl restart duemq.target");
        host.run(
            "export DUEMQ_CONF=/tmp/good.conf; duemq send -t t --level 3 a; duemq consume -t t --count 1",
        );
    }
    assert!(host.journal("ingest", "err").contains("going on with the settings of the last start"));
}

#[test]
fn the_store_may_be_elsewhere() {
    let host = Host::with_broker(THREE_LEVELS);
    host.edit_config("messageDelayLevel=1s\nstorePathRootDir=/home/100% \"mq\"\nstorePathCommitLog=/srv/log");
    assert!(!host.succeeds("systemctl restart duemq-ingest"));
    let advice = host.journal("configure", "err");
    for line in advice.lines() {
        host.run(line.strip_prefix("the store needs a directory: ").unwrap());
    }
    host.wait_until_well();
    host.assert_delivers(1);
    host.run("test -f '/home/100% \"mq\"/identity'");
    assert!(host.property("ingest", "RequiresMountsFor").contains("/srv/log"));
}

#[test]
fn a_broker_that_crashed_and_lost_its_store_can_be_moved() {
    let host = Host::with_broker(THREE_LEVELS);
    host.edit_config("messageDelayLevel=1s\nstorePathRootDir=/srv/spare");
    host.run("install -d -o duemq -g duemq -m 700 /srv/spare; chmod 0 /var/lib/duemq/commitlog");
    host.run("systemctl kill -s KILL duemq-ingest");
    eventually("ingest fails on the old store", || host.journal("ingest", "err").contains("/var/lib/duemq"));
    host.run("systemctl restart duemq.target");
    host.assert_delivers(1);
    host.run("test -f /srv/spare/identity");
}

#[test]
fn root_finds_the_broker_although_duemq_up_once_ran_its_store() {
    let host = Host::with_broker(THREE_LEVELS);
    host.run("systemctl stop 'duemq*'");
    host.run("setpriv --reuid duemq --regid duemq --clear-groups duemq up >/dev/null 2>&1 &");
    host.wait_until_well();
    host.run("pkill -KILL -xf 'duemq up'");
    eventually("its processes have gone", || !host.succeeds("pgrep duemq"));
    host.run("ls /dev/shm/duemq-*; systemctl start duemq.target");
    host.wait_until_well();
}

#[test]
fn reload_applies_dirty_budgets() {
    let host = Host::with_broker(THREE_LEVELS);
    let writers = ["ingest", "dispatcher"];
    let pids = writers.map(|unit| host.pid(unit));
    let expect = |budgets: [u64; 2]| {
        let what = format!("the budgets are {budgets:?}");
        eventually(&what, || writers.map(|role| host.dirty_budget(role)) == budgets.map(Some));
    };
    let reload = "systemctl daemon-reload; systemctl reload duemq-ingest duemq-dispatcher";
    expect([8 * MIB, 8 * MIB]);

    host.edit_config(&format!("{THREE_LEVELS}ingest.dirtyBytes={MIB}\ndispatcher.dirtyBytes={}", 2 * MIB));
    host.run(reload);
    expect([MIB, 2 * MIB]);

    let drop_in = "/etc/systemd/system/duemq-ingest.service.d/budget.conf";
    host.write(drop_in, format!("[Service]\nEnvironment=DUEMQ_DIRTY_BYTES={}", 3 * MIB));
    host.run(reload);
    expect([3 * MIB, 2 * MIB]);

    host.write(drop_in, "[Service]\nEnvironment=DUEMQ_DIRTY_BYTES=plenty");
    assert!(!host.succeeds(reload));
    eventually("the cause is logged", || host.journal("ingest", "err").contains("is \"plenty\""));
    expect([3 * MIB, 2 * MIB]);

    host.run(&format!("rm {drop_in}; {reload}"));
    expect([MIB, 2 * MIB]);
    assert_eq!(writers.map(|unit| host.pid(unit)), pids);

    host.replace("dispatcher", "KILL");
    host.assert_delivers(1);
    expect([MIB, 2 * MIB]);
}

#[test]
fn the_sample_drop_ins_work() {
    let host = Host::with_broker(THREE_LEVELS);
    for unit in ["ingest", "dispatcher", "delivery", "scheduler@"] {
        let sample = format!("/usr/local/share/doc/duemq/drop-ins/{}.conf", unit.trim_end_matches('@'));
        host.run(&format!(
            "install -D -m 644 {sample} /etc/systemd/system/duemq-{unit}.service.d/resources.conf"
        ));
    }
    host.run("systemctl daemon-reload; systemctl reload duemq-ingest duemq-dispatcher");
    eventually("the budgets apply", || {
        host.dirty_budget("dispatcher") == Some(16 * MIB) && host.dirty_budget("ingest") != Some(8 * MIB)
    });
    assert_eq!(host.property("scheduler@2", "CPUWeight"), "400");
    assert_eq!(host.run("journalctl -q -p warning | grep resources.conf || true"), "");
    host.assert_delivers(2);
}
