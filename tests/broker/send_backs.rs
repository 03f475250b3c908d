//! Some clients forget a failed message whatever becomes of its send-back, so that is carried out whenever it
//! can be.

use std::fs::File;
use std::time::Duration;

use duemq_client::Client;
use duemq_model::link::Role;
use duemq_remoting::codes::{request, result};
use duemq_remoting::message::Received;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use nix::sys::signal::{Signal, kill};
use serde_json::json;

use crate::support::broker::{Broker, leader_and_standby};
use crate::support::messages::*;
use crate::support::requests::post_header;
use crate::support::{files, wait_until};

const OPAQUE: i32 = -36;

/// Posts a send-back for level 3, which is an hour.
fn post_send_back(client: &mut Client, language: &str, position: u64) {
    let fields = json!({ "group": "g", "offset": position.to_string(), "delayLevel": "3" });
    let header =
        json!({ "code": request::SEND_BACK, "language": language, "opaque": OPAQUE, "extFields": fields });
    post_header(client, &header, &[]);
    // Its answer shows that the send-back has been read.
    client.queues("t").unwrap();
}

fn delivered(broker: &Broker) -> Received {
    let client = &mut broker.client();
    client.update_topic("t", 1, 6).unwrap();
    send_with(client, "t", &[("TIMER_DELAY_MS", "1")], &"x".repeat(1 << 20)).unwrap();
    read(client, "t", 0, 1).remove(0)
}

/// Restarts the broker with its log on the disk alone.
fn forget_the_log(broker: &mut Broker) {
    broker.stop();
    broker.up();
    broker.stop();
    for path in files(&broker.path("store/commitlog")) {
        posix_fadvise(File::open(path).unwrap(), 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
    }
    broker.up();
}

#[test]
fn a_send_back_needs_neither_its_group_nor_delivery() {
    let mut broker = Broker::start("");
    let message = delivered(&broker);
    broker.json(&["group", "create", "-g", "tests"]);
    broker.stop();
    broker.set("autoCreateSubscriptionGroup=false\nautoCreateTopicEnable=false\nbrokerPermission=4");
    broker.up();
    let delivery = broker.freeze(Role::Delivery);
    send_back(&mut broker.client(), "deleted", &message, 1, 16).unwrap();
    kill(delivery, Signal::SIGCONT).unwrap();
    assert_eq!(read(&mut broker.client(), "%RETRY%deleted", 0, 1)[0].body, message.body);
}

#[test]
fn a_send_back_that_waits_for_the_disk_outlives_its_connection_and_a_stop() {
    let mut broker = Broker::start("");
    let message = delivered(&broker);
    forget_the_log(&mut broker);
    let delivery = broker.freeze(Role::Delivery);
    post_send_back(&mut broker.client(), "CPP", message.position.0);
    wait_until("the retry", || broker.pending() == 1);
    kill(delivery, Signal::SIGCONT).unwrap();

    forget_the_log(&mut broker);
    broker.freeze(Role::Delivery);
    post_send_back(&mut broker.client(), "CPP", message.position.0);
    broker.restart_role(Role::Ingest, Signal::SIGTERM);
    assert_eq!(broker.pending(), 2);
}

#[test]
fn a_send_back_that_cannot_be_carried_out_gets_no_answer_that_go_would_take_for_success() {
    let broker = Broker::start("");
    let nowhere = delivered(&broker).position.0 + 8;
    let client = &mut broker.client();
    post_send_back(client, "JAVA", nowhere);
    assert_eq!(client.reply_to(OPAQUE).unwrap().code, result::ERROR);
    post_send_back(client, "GO", nowhere);
    wait_until("both refusals", || broker.log().matches("no message was delivered").count() == 2);
    client.queues("t").unwrap();
    assert!(client.receive(Duration::ZERO).unwrap().is_none());
}

#[test]
fn a_send_back_is_kept_once_while_the_standby_is_away() {
    let (leader, mut standby) = leader_and_standby();
    let message = delivered(&leader);
    standby.stop();
    wait_until("refusals", || leader.log().contains("requests are refused"));
    for _ in 0..3 {
        post_send_back(&mut leader.client(), "CPP", message.position.0);
    }
    standby.up();
    wait_until("commits", || send(&mut leader.client(), "t", 0, "x").is_ok());
    assert_eq!(leader.pending(), 1);
}
