//! A leader and a standby, with no etcd.

use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::PathBuf;
use std::time::Duration;

use duemq_client::{Client, OutgoingMessage, PullRequest};
use duemq_host::clock::{monotonic, wall_time};
use duemq_host::storage::file_system;
use duemq_host::stream::Stream;
use duemq_model::admin::{Action, CancelVerdict, MessageSelector};
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::state::HoldCause;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use duemq_store::ProgressNote;
use nix::sys::signal::{Signal, kill};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, SockaddrStorage, bind, connect, socket};

use crate::support::broker::{Broker, leader_and_standby};
use crate::support::certificates::CertificateAuthority;
use crate::support::messages::*;
use crate::support::{DEADLINE, crowd, files, flip_a_bit_of, remove_parity, segments, wait_for, wait_until};

const SYNC: &str = "brokerRole=SYNC_MASTER";
const ASYNC: &str = "brokerRole=ASYNC_MASTER";

fn standby_of(leader: &Broker, settings: &str) -> Broker {
    Broker::start(&format!("replicaOf={}\n{settings}", leader.address()))
}

fn await_copy(leader: &Broker, standby: &Broker) {
    let end = leader.counter(Role::Ingest, Counter::Committed);
    wait_until("the standby to index it all", || {
        standby.counter(Role::Ingest, Counter::Indexed) >= end && standby.replica_status().is_whole
    });
}

/// Returns whether the command says that the standby may lack commits.
fn promote(standby: &Broker) -> bool {
    standby.await_replica_status("the leader to be missed", |status| status.trouble.is_some());
    standby.json(&["promote"])[0]["may_lack_commits"] == true
}

/// Parks a message on a leader that its standby then has too, so that a hold has something to cover.
fn park_on_both(leader: &Broker, standby: &Broker) {
    send(&mut leader.client(), "t", 3, "pending").unwrap();
    await_copy(leader, standby);
}

#[track_caller]
fn assert_promotion_holds(standby: &Broker) {
    assert!(promote(standby));
    assert_eq!(standby.hold_causes(), [HoldCause::Promotion]);
}

#[test]
fn a_promoted_standby_of_an_asynchronous_leader_holds_what_it_may_not_know_to_be_cancelled() {
    let mut leader = Broker::start(ASYNC);
    let mut standby = standby_of(&leader, ASYNC);
    send(&mut leader.client(), "t", 3, "later").unwrap();
    leader.json(&["pause", "--level", "1"]);
    send_with(&mut leader.client(), "t", &[("DELAY", "1"), ("KEYS", "k")], "cancelled").unwrap();
    await_copy(&leader, &standby);
    standby.crash();
    let cancelled_after = wall_time();
    assert_eq!(act(&mut leader.client(), key("t", "k"), Action::Cancel).unwrap().done, 1);
    leader.crash();
    standby.up();
    assert_promotion_holds(&standby);
    let hold = &standby.json(&["hold"])[0]["holds"][0];
    let span = hold["missing_from_ms"].as_i64().unwrap()..=hold["missing_until_ms"].as_i64().unwrap();
    assert!(span.contains(&cancelled_after.millis()), "{hold}");

    standby.json(&["resume", "--level", "1"]);
    send(&mut standby.client(), "t", 1, "new").unwrap();
    assert_eq!(bodies(&read(&mut standby.client(), "t", 0, 1)), ["new"]);
    assert_eq!(act(&mut standby.client(), key("t", "k"), Action::Cancel).unwrap().done, 1);
    standby.json(&["hold", "end", "--yes"]);
    standby.crash();
    standby.up();
    assert_eq!((standby.pending(), standby.hold_causes()), (1, vec![]));
}

#[test]
fn a_synchronous_standby_holds_if_it_is_forced_or_was_one_of_several_or_has_restarted() {
    let (leader, standby) = leader_and_standby();
    park_on_both(&leader, &standby);
    standby.await_replica_status("every commit", |status| status.has_every_commit);
    let text = String::from_utf8(standby.run(&["promote", "--force"], b"").stdout).unwrap();
    assert!(text.contains("holds the messages that were pending"), "{text}");
    assert_eq!(standby.hold_causes(), [HoldCause::Promotion]);

    let (mut leader, first) = leader_and_standby();
    first.await_replica_status("every commit", |status| status.has_every_commit);
    let mut second = standby_of(&leader, SYNC);
    leader.await_followers(2);
    second.stop();
    leader.stop();
    leader.up();
    leader.await_followers(1);
    park_on_both(&leader, &first);
    leader.crash();
    assert_promotion_holds(&first);

    let (mut leader, mut standby) = leader_and_standby();
    park_on_both(&leader, &standby);
    leader.crash();
    standby.stop();
    standby.up();
    assert_promotion_holds(&standby);
}

#[test]
fn a_standby_notes_how_far_the_log_and_the_leaders_time_have_got() {
    let (leader, standby) = leader_and_standby();
    let before = wall_time();
    park_on_both(&leader, &standby);
    let committed = leader.counter(Role::Ingest, Counter::Committed);
    let store = standby.config().store.inspect(&file_system()).unwrap().unwrap();
    let note = wait_for("a note", || ProgressNote::read(&store).filter(|note| note.committed.0 >= committed));
    assert!((before..=wall_time()).contains(&note.time), "{note:?}");
    assert!(note.since_boot <= monotonic());
}

#[test]
fn a_promoted_standby_has_every_timer_and_every_verdict() {
    let mut leader = Broker::start(&format!("{SYNC}\nflushDiskType=ASYNC_FLUSH"));
    let mut standby = standby_of(&leader, SYNC);
    leader.await_followers(1);
    assert!(
        standby.failure(&["promote"]).contains("stop it first")
            && leader.failure(&["promote"]).contains("leads already")
    );
    let client = &mut leader.client();
    flood(client, "t", 1, 3000, 3000);
    let [cancelled, waiting] = ["cancelled", "waiting"]
        .map(|name| send_with(client, "t", &[("DELAY", "3"), ("KEYS", name)], name).unwrap());
    act(client, key("t", "cancelled"), Action::Cancel).unwrap();
    assert_eq!(read(&mut standby.client(), "t", 0, 3000).len(), 3000, "a follower passes requests on");
    send(client, "t", 1, "3000").unwrap();
    leader.crash();
    std::fs::remove_dir_all(leader.store()).unwrap();
    standby.await_finding("replicas", "copies nothing");
    assert!(!promote(&standby));
    assert_eq!(standby.hold_causes(), []);

    let client = &mut standby.client();
    assert_eq!(bodies(&read(client, "t", 0, 3001)), numbers(3001));
    standby.await_verdict(&[&waiting], "waiting", "");
    let verdicts = [cancelled, waiting]
        .map(|id| act(client, MessageSelector::Id(id), Action::Cancel).unwrap().verdict());
    assert_eq!(verdicts, [CancelVerdict::AlreadyCancelled, CancelVerdict::Done]);
    assert!(!standby.log().contains("rebuil"));
    standby.crash();
    standby.up();
    send(&mut standby.client(), "t", 0, "it leads after a restart").unwrap();
    standby.json(&["verify"]);
}

#[test]
fn short_of_memory_a_client_that_waits_for_the_broker_outlasts_those_that_keep_it_waiting() {
    const SENDS: usize = 2000;
    let leader = Broker::start(&format!("{SYNC}\n{}", crowd::SETTINGS));
    let standby = standby_of(&leader, "");
    leader.await_followers(1);
    let sender = &mut leader.client();
    send(sender, "t", 0, "").unwrap();
    let frozen = standby.freeze(Role::Ingest);
    for _ in 0..SENDS {
        sender.post_send(Kind::Request, &OutgoingMessage { topic: "t", ..Default::default() });
    }
    sender.flush().unwrap();
    wait_until("its answers to take more than any other client will", || {
        leader.counter(Role::Ingest, Counter::BufferedBytes) > 128 << 10
    });
    let _crowd = crowd::connect(&leader, 700, &crowd::send_frame(62_000)[..60_000]);
    leader.await_log("more than maxBufferedBytes");
    kill(frozen, Signal::SIGCONT).unwrap();
    for _ in 0..SENDS {
        assert_eq!(sender.receive(DEADLINE).unwrap().unwrap().code, 0);
    }
}

#[test]
fn a_sync_master_shows_nothing_that_its_standby_lacks() {
    let leader = Broker::start(SYNC);
    leader.await_trouble("needs 2 replicas, and has 1");
    assert_refused(send(&mut leader.client(), "t", 0, "refused"), result::UNAVAILABLE, "waits for a replica");
    assert!(leader.failure(&["cluster", "status"]).contains("no leader at work"));
    assert_eq!(leader.metric("duemq_replica_stalled"), Some(1.0));
    let standby = standby_of(&leader, "");
    leader.await_followers(1);
    assert_eq!(
        leader.json(&["cluster", "status"]).iter().map(|row| &row["role"]).collect::<Vec<_>>(),
        ["leader", "follower"]
    );

    let sender = &mut leader.client();
    let reader = &mut leader.client();
    send(sender, "t", 1, "due during the freeze").unwrap();
    let frozen = standby.freeze(Role::Ingest);
    let pulled = reader.post_pull(&PullRequest { hold: Duration::from_secs(50), ..pull("t", 0) });
    reader.flush().unwrap();
    sender.post_send(
        Kind::Request,
        &OutgoingMessage { topic: "t", properties: &delay(3), ..Default::default() },
    );
    assert!(
        sender.receive(Duration::from_millis(1500)).unwrap().is_none()
            && reader.receive(Duration::ZERO).unwrap().is_none()
    );
    leader.await_trouble("needs 2 replicas");
    assert!(leader.client().queues("t").unwrap().is_some(), "the name server goes on");
    kill(frozen, Signal::SIGCONT).unwrap();
    assert_eq!(
        (sender.receive(DEADLINE).unwrap().unwrap().code, reader.reply_to(pulled).unwrap().code),
        (0, 0)
    );
}

#[test]
fn a_returning_leader_sets_aside_what_its_successor_lacks() {
    let mut old = Broker::start(ASYNC);
    send(&mut old.client(), "t", 0, "both").unwrap();
    let mut new = standby_of(&old, ASYNC);
    await_copy(&old, &new);
    new.stop();
    let lost = send_with(&mut old.client(), "t", &[("DELAY", "3")], "only the old").unwrap();
    flood(&mut old.client(), "t", 0, 2000, 3000);
    read(&mut old.client(), "t", 0, 2001);
    old.stop();
    new.up();
    promote(&new);
    send_with(&mut new.client(), "t", &[("DELAY", "3")], "only the new").unwrap();
    send(&mut new.client(), "t", 0, "second").unwrap();
    assert_eq!(
        act(&mut new.client(), MessageSelector::Id(lost), Action::Cancel).unwrap().verdict(),
        CancelVerdict::Unknown
    );

    old.set(&format!("replicaOf={}", new.address()));
    old.up();
    old.await_log("lacks 2001 messages");
    assert!(!files(&old.store().join("cut-off")).is_empty());
    await_copy(&new, &old);
    new.stop();
    promote(&old);
    assert_eq!((bodies(&read(&mut old.client(), "t", 0, 2)), old.pending()), (vec!["both", "second"], 1));
    old.json(&["verify"]);

    // Its file still has the replicaOf that it was promoted with, which now means what it says.
    new.up();
    await_copy(&old, &new);
    assert!(!new.replica_status().is_leader);
}

#[test]
fn a_new_and_a_long_absent_standby_catch_up_from_a_compacted_store_and_compact_their_own() {
    let settings = "fileReservedTime=0.0003\ndeleteWhen=*\nmappedFileSizeCommitLog=256K";
    let mut leader = Broker::start(&format!("{ASYNC}\n{settings}"));
    let compacted_files = |broker: &Broker| {
        files(&broker.store().join("commitlog"))
            .iter()
            .filter(|path| path.extension().is_some_and(|form| form == "thin"))
            .count()
    };
    let churn = |name: &str| {
        let client = &mut leader.client();
        send_with(client, "t", &[("DELAY", "3"), ("KEYS", name)], name).unwrap();
        flood(client, "t", 0, 1000, 1000);
        wait_until("it to expire", || matches!(bounds(client, "t"), (start, end) if start == end));
    };
    churn("first");
    wait_until("compaction", || compacted_files(&leader) == 1);
    let mut standby = standby_of(&leader, "");
    await_copy(&leader, &standby);
    churn("second");
    wait_until("the standby to compact", || compacted_files(&standby) == 2);
    standby.stop();
    churn("third");
    wait_until("compaction", || compacted_files(&leader) == 3);
    standby.up();
    standby.await_log("copied anew");
    await_copy(&leader, &standby);
    leader.stop();
    standby.assert_no_error();
    promote(&standby);
    standby.json(&["hold", "end", "--yes"]);
    standby.json(&["reschedule", "-t", "t", "--now", "--yes"]);
    assert_eq!(bodies(&read(&mut standby.client(), "t", 3000, 3)), ["first", "second", "third"]);
    standby.json(&["verify"]);
}

#[test]
fn a_new_standby_copies_a_log_in_which_an_early_compaction_has_failed() {
    let mut leader = Broker::start(&format!("{ASYNC}\nmappedFileSizeCommitLog=256K"));
    for name in ["first", "second"] {
        send(&mut leader.client(), "t", 3, name).unwrap();
        flood(&mut leader.client(), "other", 0, 300, 1000);
    }
    leader.stop();
    let first = segments(&leader.path("store/commitlog")).remove(0);
    let as_written = std::fs::read(&first).unwrap();
    leader.set("fileReservedTime=0.0003\ndeleteWhen=*");
    leader.up();
    let is_compacted = |path: &&PathBuf| path.extension().is_some_and(|form| form == "thin");
    wait_until("compaction", || {
        files(&leader.path("store/commitlog")).iter().filter(is_compacted).count() == 2
    });
    leader.stop();
    std::fs::write(&first, as_written).unwrap();
    std::fs::remove_file(first.with_extension("thin")).unwrap();
    remove_parity(&leader.path("store/commitlog"));
    leader.set("fileReservedTime=72");
    leader.up();

    let standby = standby_of(&leader, "");
    await_copy(&leader, &standby);
    leader.stop();
    promote(&standby);
    standby.json(&["hold", "end", "--yes"]);
    standby.json(&["reschedule", "-t", "t", "--now", "--yes"]);
    assert_eq!(bodies(&read(&mut standby.client(), "t", 0, 2)), ["first", "second"]);
}

#[test]
fn a_standby_gives_up_nothing_for_a_leader_that_is_not_its_own() {
    let mut leader = Broker::start(ASYNC);
    let mut stranger = Broker::start("");
    stranger.stop();
    stranger.set(&format!("replicaOf={}", leader.address()));
    stranger.up();
    stranger.await_trouble("holds another store");
    standby_of(&leader, "brokerName=other").await_trouble("brokerName is duemq");

    let standby = standby_of(&leader, "");
    let backup = leader.path("backup");
    leader.json(&["backup", backup.to_str().unwrap()]);
    for _ in 0..3 {
        send(&mut leader.client(), "t", 3, "after the backup").unwrap();
    }
    await_copy(&leader, &standby);
    leader.stop();
    leader.set("storePathRootDir=backup");
    leader.up();
    standby.await_trouble("restore from a backup");
    standby.json(&["promote"]);
    assert_eq!(standby.pending(), 3);
}

#[test]
fn a_standby_keeps_a_last_commit_that_it_has_not_heard_of_and_its_restored_leader_lacks() {
    const SYNC: &str = "brokerRole=SYNC_MASTER";
    let mut old_leader = Broker::start(SYNC);
    let mut leader = standby_of(&old_leader, SYNC);
    await_copy(&old_leader, &leader);
    old_leader.stop();
    promote(&leader);
    // After a promotion, the leader's epoch is later than that of the records which the standby has.
    let mut standby = old_leader;
    standby.set(&format!("replicaOf={}", leader.address()));
    standby.up();
    wait_until("a send", || send(&mut leader.client(), "t", 3, "before the backup").is_ok());
    await_copy(&leader, &standby);

    let mut restored = Broker::prepare(SYNC);
    leader.json(&["backup", restored.store().to_str().unwrap()]);
    send(&mut leader.client(), "t", 3, "after the backup").unwrap();
    leader.crash();
    standby.stop();
    restored.up();
    standby.set(&format!("replicaOf={}", restored.address()));
    standby.up();
    standby.await_trouble("restore from a backup");
    standby.json(&["promote", "--force"]);
    assert_eq!(standby.pending(), 2);
}

#[test]
fn a_copy_that_was_never_synced_is_cut_and_not_taken_for_damage() {
    let leader = Broker::start(ASYNC);
    let mut standby = standby_of(&leader, "");
    await_copy(&leader, &standby);
    standby.stop();
    let copied = standby.config().store.copied();
    let before = std::fs::read(standby.config().store.copied()).unwrap();
    for body in ["torn body", "later", "last"] {
        send(&mut leader.client(), "t", 3, body).unwrap();
    }
    standby.up();
    await_copy(&leader, &standby);
    standby.crash();
    std::fs::write(copied, before).unwrap();
    flip_a_bit_of(b"torn body", &standby.store().join("commitlog"));
    standby.up();
    await_copy(&leader, &standby);
    standby.json(&["verify"]);
}

fn client_at(from: Ipv4Addr, broker: SocketAddr) -> Client {
    use std::os::fd::AsRawFd;
    let own = socket(AddressFamily::Inet, SockType::Stream, SockFlag::SOCK_CLOEXEC, None).unwrap();
    bind(own.as_raw_fd(), &SockaddrStorage::from(SocketAddr::new(from.into(), 0))).unwrap();
    connect(own.as_raw_fd(), &SockaddrStorage::from(broker)).unwrap();
    Client::over(Stream::Plain(TcpStream::from(own)), None)
}

#[test]
fn the_log_goes_only_to_who_has_the_secret_and_a_follower_lends_no_address() {
    let authority = CertificateAuthority::new();
    let secret = "replicationSecret=0123456789abcdef";
    let guarded = |settings: &str| {
        let tls = "tls.server.certPath=own.pem\ntls.server.keyPath=own.key\n\
                   tls.client.trustCertPath=authority.pem\nuseTLS=true";
        let mut broker = Broker::prepare(&format!("aclEnable=true\n{tls}\n{settings}"));
        authority.issue(&broker, "own");
        broker.write("authority.pem", &authority.pem());
        broker.write("plain_acl.yml", "globalWhiteRemoteAddresses: [127.0.0.1, 127.0.0.7]");
        broker.up();
        broker
    };
    let leader = guarded(&format!("{SYNC}\n{secret}"));
    let follows = format!("replicaOf={}", leader.address());
    let guesser = guarded(&format!("{follows}\nreplicationSecret=fedcba9876543210"));
    guesser.await_trouble("the same replicationSecret");
    assert!(guesser.config().store.inspect(&file_system()).unwrap().is_none());
    let standby = guarded(&format!("{follows}\n{secret}"));
    leader.await_followers(1);

    let [trusted, stranger] = [7, 8].map(|last| Ipv4Addr::new(127, 0, 0, last));
    send(&mut client_at(trusted, standby.address()), "t", 0, "allowed").unwrap();
    assert_eq!(read(&mut leader.client(), "t", 0, 1)[0].born_host.ip(), trusted);
    for broker in [&standby, &guesser] {
        assert_refused(
            send(&mut client_at(stranger, broker.address()), "t", 0, "denied"),
            result::NO_PERMISSION,
            "not signed",
        );
    }
    let liar = &mut client_at(stranger, leader.address());
    assert!(
        liar.call(request::FORWARDED, &[("client", "127.0.0.7:1".into()), ("proof", "guess".into())], &[])
            .is_err()
    );
    assert_refused(send(liar, "t", 0, "denied"), result::NO_PERMISSION, "not signed");
    assert!(
        !leader.log().contains("0123456789abcdef")
            && !leader.json(&["check-config"])[0].to_string().contains("0123456789abcdef")
    );
}
