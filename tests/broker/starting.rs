//! How a broker starts and ends, and what keeps it from starting.

use std::fs;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use duemq_client::Client;
use duemq_host::process::Runtime;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use nix::sys::signal::Signal;

use crate::support::broker::{Broker, DUEMQ};
use crate::support::messages::*;
use crate::support::{contents, files, wait_for};

/// A process that is not under `duemq up`.
struct Started(Child);

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn an_empty_broker_takes_little_disk_and_a_busy_one_gets_segments_of_the_full_size() {
    let taken = |broker: &Broker| -> u64 {
        let sizes = files(&broker.path("store")).into_iter().filter_map(|path| fs::metadata(path).ok());
        sizes.map(|metadata| metadata.len()).sum()
    };
    let mut broker = Broker::start("mappedFileSizeCommitLog=256M\nbrokerRole=ASYNC_MASTER");
    let standby = Broker::start(&format!("replicaOf={}", broker.address()));
    standby.await_replica_status("the standby to catch up", |status| status.is_whole);
    assert!(taken(&standby) < 50 << 20, "{}", taken(&standby));
    drop(standby);
    broker.crash();
    broker.up();
    assert!(taken(&broker) < 50 << 20, "{}", taken(&broker));

    flood(&mut broker.client(), "t", 3, 520, 64 << 10);
    assert!(taken(&broker) > 200 << 20, "{}", taken(&broker));
    broker.crash();
    broker.up();
    assert!(taken(&broker) > 200 << 20, "{}", taken(&broker));
}

#[test]
fn up_leaves_no_child_behind_however_it_ends() {
    let mut broker = Broker::prepare("");
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL] {
        broker.up();
        broker.freeze(Role::Delivery);
        assert_eq!(broker.end(signal).success(), signal != Signal::SIGKILL);
    }
}

#[test]
fn a_port_in_use_stops_the_start_and_creates_nothing() {
    let broker = Broker::prepare("");
    for port in [10911, 10909, 9876] {
        let _taken = TcpListener::bind((broker.ip, port)).unwrap();
        assert!(broker.failure(&["up"]).contains(&format!("cannot listen on {}:{port}", broker.ip)));
        assert!(!broker.store().exists());
    }
}

#[test]
fn two_brokers_run_side_by_side_but_not_on_one_store() {
    let first = Broker::start("");
    let mut second = Broker::prepare(&format!("storePathRootDir={}", first.store().display()));
    assert!(second.failure(&["up"]).contains("another broker has the store"));
    second.set(&format!(
        "storePathRootDir=store\nbindAddress={}\nlistenPort=20911\nnamesrvListenPort=19876",
        first.ip
    ));
    second.up();
    second.json(&["send", "-t", "t", "second"]);
    assert!(first.client().queues("t").unwrap().is_none());
    assert_eq!(second.json(&["consume", "-t", "t", "--count", "1"])[0]["body"], "second");
}

#[test]
fn a_rocketmq_store_is_refused_untouched() {
    for file in ["store/commitlog/00000000000000000000", "store/config/topics.json"] {
        let broker = Broker::prepare("");
        fs::create_dir_all(broker.path(file).parent().unwrap()).unwrap();
        fs::write(broker.path(file), "theirs").unwrap();
        assert!(broker.failure(&["up"]).contains("holds a RocketMQ store"));
        assert_eq!(files(&broker.store()), [broker.path(file)]);
    }
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let mut broker = Broker::start("");
    broker.stop();
    let mut identity = fs::read(broker.path("store/identity")).unwrap();
    identity[8] += 1;
    let check = crc32fast::hash(&identity[..12]);
    identity[12..16].copy_from_slice(&check.to_le_bytes());
    fs::write(broker.path("store/identity"), identity).unwrap();
    let before = contents(&broker.store());
    assert!(broker.failure(&["up"]).contains("run a newer duemq"));
    assert!(contents(&broker.store()) == before);
}

#[test]
fn a_store_without_its_log_is_not_taken_for_an_empty_one() {
    let mut broker = Broker::start("storePathCommitLog=elsewhere");
    send(&mut broker.client(), "t", 3, "x").unwrap();
    broker.stop();
    fs::rename(broker.path("elsewhere"), broker.path("unmounted")).unwrap();
    assert!(broker.failure(&["up"]).contains("has no log in"));
    broker.set("storePathCommitLog=unmounted");
    broker.up();
    assert_eq!(broker.pending(), 1);
}

#[test]
fn the_roles_find_each_other_without_a_supervisor_in_any_order() {
    let broker = Broker::prepare("");
    let start = |role: Role| {
        let mut command = broker.command(std::path::Path::new(DUEMQ).with_file_name(role.binary()));
        if let Role::Scheduler(lane) = role {
            command.args(["--level", &lane.to_string()]);
        }
        Started(command.stderr(Stdio::null()).spawn().unwrap())
    };
    let _all = [Role::Scheduler(Lane(1)), Role::Delivery, Role::Dispatcher, Role::Ingest].map(start);
    let client = &mut wait_for("ingest", || Client::connect(broker.address()).ok());
    send(client, "t", 1, "x").unwrap();
    assert_eq!(bodies(&read(client, "t", 0, 1)), ["x"]);
    assert!(!start(Role::Dispatcher).0.wait().unwrap().success(), "a second dispatcher ran");
}

#[test]
fn the_environment_names_the_file_and_the_store_defaults_to_the_users_data() {
    let broker = Broker::prepare("");
    fs::write(broker.conf(), format!("bindAddress={}", broker.ip)).unwrap();
    let duemq = |command: &str| {
        let mut duemq = Command::new(DUEMQ);
        duemq.arg(command).env("DUEMQ_CONF", broker.conf()).env("XDG_DATA_HOME", broker.path("data"));
        duemq.env_remove(Runtime::ENV).stdout(Stdio::null()).stderr(Stdio::null());
        duemq
    };
    let mut up = Started(duemq("up").spawn().unwrap());
    wait_for("the broker", || duemq("status").status().unwrap().success().then_some(()));
    assert!(broker.path("data/duemq/identity").exists());
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(up.0.id() as i32), Signal::SIGTERM).unwrap();
    assert!(up.0.wait().unwrap().success());
}

#[test]
fn an_edit_to_the_file_neither_keeps_a_crashed_process_down_nor_moves_the_store() {
    let mut broker = Broker::start("");
    send(&mut broker.client(), "t", 3, "x").unwrap();
    for edit in ["storePathRootDir=other", "listenPort=many"] {
        broker.set(edit);
        for role in broker.roles().into_iter() {
            broker.restart_role(role, Signal::SIGKILL);
        }
        assert_eq!(broker.pending(), 1);
    }
    broker.await_log("listenPort is \"many\"");
}
