//! What clients can take of a broker, and what they are told at each limit.

use std::io::{Read, Write};
use std::net::TcpStream;

use duemq::log::{Log, Message, Placement, Record};
use duemq::process::{Counter, Role};
use duemq::store::Secret;
use duemq::units::Position;
use duemq::wire::client::Send;
use duemq::wire::codes::{request, result};
use duemq::wire::frame::Kind;
use duemq::wire::message::OffsetId;
use nix::sys::signal::Signal;

use crate::support::broker::Broker;
use crate::support::crowd::{self, send_frame};
use crate::support::messages::*;
use crate::support::{DEADLINE, files, wait_for, wait_until};

fn is_closed(mut socket: &TcpStream) -> bool {
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    socket
        .read_to_end(&mut Vec::new())
        .is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionReset)
}

#[test]
fn a_connection_beyond_the_limit_is_told_so_and_one_that_asks_nothing_makes_way() {
    let broker = Broker::start("maxConnections=8");
    let mut known: Vec<_> = (0..7).map(|_| broker.client()).collect();
    known.iter_mut().for_each(|client| send(client, "t", 0, "").unwrap());
    let idle = crowd::gather(&broker, 1, b"");
    let _last = wait_for("the idle one's place", || {
        let mut client = broker.client();
        send(&mut client, "t", 0, "").ok().map(|()| client)
    });
    assert!(is_closed(&idle[0]));
    assert_refused(
        send(&mut broker.client(), "t", 0, ""),
        result::BUSY,
        "8 connections, which is all that maxConnections",
    );
    assert_eq!(read(&mut known[0], "t", 0, 8).len(), 8);
}

#[test]
fn the_log_and_the_other_processes_keep_their_files_when_clients_want_them_all() {
    let mut broker = Broker::prepare("mappedFileSizeCommitLog=64K");
    broker.limit(&["-n 200"]);
    broker.up();
    let client = &mut broker.client();
    send(client, "t", 0, "first").unwrap();
    let _crowd = crowd::gather(&broker, 300, &send_frame(1));
    broker.await_log("all that the limit on open files allows");
    broker.replace(Role::Dispatcher, Signal::SIGKILL);
    // Through several segments.
    flood(client, "t", 1, 300, 1000);
    assert_eq!(read(client, "t", 1, 300).len(), 300);
    assert_eq!(broker.counter(Role::Ingest, Counter::Starts), 1);
    broker.assert_no_error();
}

#[test]
fn a_frame_has_to_be_finished_in_time_however_it_trickles() {
    let broker = Broker::start("maxFrameSeconds=1");
    let (quiet, mut slow) = (&mut broker.client(), crowd::gather(&broker, 1, b"").remove(0));
    send(quiet, "t", 0, "").unwrap();
    let mut bytes = send_frame(1 << 20).into_iter();
    wait_until("the close", || slow.write_all(&[bytes.next().unwrap()]).is_err());
    broker.await_log("did not finish a frame within 1 s");
    send(quiet, "t", 0, "").unwrap();
    assert_eq!(broker.metric("duemq_dropped_connections_total"), Some(1.0));
}

#[test]
fn short_of_memory_large_sends_are_told_busy_and_small_ones_go_on() {
    let broker = Broker::start("maxBufferedBytes=32M");
    let (client, buffered) = (&mut broker.client(), || broker.counter(Role::Ingest, Counter::BufferedBytes));
    let (large, mut crowd) = (Send { topic: "t", body: &[0; 2 << 20], ..Send::default() }, Vec::new());
    crowd.extend(crowd::gather(&broker, 5, &send_frame(4 << 20)[..2 << 20]));
    while buffered() < 26 << 20 {
        crowd.extend(crowd::gather(&broker, 1, &send_frame(62_000)[..60_000]));
        send(client, "t", 0, "small").unwrap();
    }
    assert_refused(client.send(&large), result::BUSY, "near maxBufferedBytes");
    send(client, "t", 0, "small").unwrap();
    drop(crowd);
    wait_until("the memory to come back", || buffered() < 1 << 20);
    client.send(&large).unwrap();
}

#[test]
fn readers_that_never_read_hold_no_more_than_the_limit() {
    let mut broker = Broker::prepare(crowd::SETTINGS);
    broker.cap_memory();
    broker.up();
    let _deaf = crowd::deaf_readers(&broker, 60);
    wait_until("the pressure", || broker.counter(Role::Ingest, Counter::BufferedBytes) > 16 << 20);
    send(&mut broker.client(), "t", 1, "on time").unwrap();
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 1)), ["on time"]);
    assert!(broker.counter(Role::Ingest, Counter::BufferedBytes) <= 32 << 20);
    assert_eq!(broker.counter(Role::Ingest, Counter::Starts), 1);
}

#[test]
fn pulls_with_large_answers_take_turns_and_all_are_answered() {
    const PULLS: usize = 20;
    let broker = Broker::start("");
    flood(&mut broker.client(), "large", 0, 1, 300_000);
    read(&mut broker.client(), "large", 0, 1);
    let ask = |_| {
        let mut client = broker.client();
        (0..PULLS).for_each(|_| _ = client.post_pull(&pull("large", 0)));
        client.flush().unwrap();
        client
    };
    for mut client in Vec::from_iter((0..8).map(ask)) {
        (0..PULLS).for_each(|_| assert!(client.receive(DEADLINE).unwrap().unwrap().body.len() > 300_000));
    }
}

#[test]
fn oversized_requests_are_refused_with_the_cause() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let deep =
        format!(r#"{{"consumerDataSet":[{{"groupName":"g","consumeType":{}}}]}}"#, "[".repeat(100_000));
    assert_refused(client.call(request::HEARTBEAT, &[], deep.as_bytes()), result::ERROR, "bad body");
    assert_refused(
        client.call(request::HEARTBEAT, &[], &[b' '; 3 << 20]),
        result::ERROR,
        "the limit for this request",
    );
    let refused =
        (0..300).map(|number| client.update_topic(&format!("t{number}"), 1024, 6)).find(Result::is_err);
    assert_refused(refused.unwrap(), result::ERROR, "at most 250000 queues");
    client.post(Kind::Request, request::ROUTE, &[("topic", "t".into()); 257], &[]);
    assert!(client.receive(DEADLINE).is_err());
    broker.await_log("more than 256 fields");
}

#[test]
fn no_name_becomes_a_path() {
    let mut broker = Broker::start("");
    let client = &mut broker.client();
    for name in ["../telltale", "/telltale", "..", "%RETRY%../telltale"] {
        assert_refused(send(client, name, 0, ""), result::ERROR, "name has 1 to");
    }
    send_with(client, "telltale", &[("DELAY", "1"), ("KEYS", "../telltale"), ("TAGS", "/telltale")], "")
        .unwrap();
    client.join("../telltale", "telltale", "telltale", "*").unwrap();
    let message = read(client, "telltale", 0, 1).remove(0);
    send_back(client, "telltale", &message, 1, 16).unwrap();
    client.commit(Kind::Request, "telltale", "telltale", 0, 1).unwrap();
    broker.stop();
    assert_eq!(
        files(broker.directory.path()).iter().find(|path| path.to_string_lossy().contains("telltale")),
        None
    );
}

#[test]
fn a_body_that_looks_like_a_record_is_neither_fetched_nor_recovered() {
    let mut broker = Broker::start("");
    let (client, address) = (&mut broker.client(), broker.address());
    let position = |id: &str| OffsetId::parse(address, id).unwrap();
    let genuine = position(&send_with(client, "t", &[], "genuine").unwrap());
    let store = broker.config().store.inspect().unwrap().unwrap();
    let log = Log::open(&store, Position(u64::MAX)).unwrap();
    let stored = log.read(genuine).unwrap();
    let Record::Message(message) = stored.record else { panic!() };
    // A forger knows all but the secret: a true record, and the form of one for each place where the body may land.
    let (mut body, end) = (Vec::new(), stored.end());
    for (shift, guess) in (0..8).flat_map(|shift| (0..400).map(move |step| (shift, end + 8 * step))) {
        body.resize(body.len().next_multiple_of(8) + shift, 0);
        let forged = Message { placement: Placement::Queued { offset: 9 }, body: b"forged", ..message };
        match guess.0 % 16 {
            0 => body.extend(stored.bytes),
            _ => Record::Message(forged).encode(Secret(0), guess + body.len() as u64, &mut body),
        }
    }
    let carrier = position(
        client.send(&Send { topic: "t", body: &body, ..Send::default() }).unwrap().text("msgId").unwrap(),
    );
    send(client, "t", 0, "last").unwrap();
    for offset in (carrier + 1).0..(carrier + 1500).0 {
        assert_refused(
            client.call(request::VIEW, &[("offset", offset.into())], &[]),
            result::ERROR,
            "no message",
        );
    }
    // With the carrier's head damaged, recovery searches its body for the next record.
    broker.crash();
    let layout = &store.layout;
    let file = std::fs::File::options().write(true).open(log.segments()[0].name.path(layout.log())).unwrap();
    std::os::unix::fs::FileExt::write_all_at(&file, b"damage", carrier.0).unwrap();
    std::fs::remove_dir_all(layout.indexes()).unwrap();
    broker.up();
    assert_eq!(bodies(&read(&mut broker.client(), "t", 0, 2)), ["genuine", "last"]);
    assert_eq!(bounds(&mut broker.client(), "t"), (0, 3));
}
