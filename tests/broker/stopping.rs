//! A broker that is told to stop does so by itself, however much its dispatcher has left to sync.

use std::path::PathBuf;
use std::process::Command;

use duemq_client::{Client, PullRequest};

use crate::support::broker::Broker;
use crate::support::messages::pull;
use crate::support::pipeline::all_succeed;
use crate::support::requests::{post_message, post_topic};
use crate::support::wait_until;

/// On the slow disk, their index files take a minute to sync. `duemq up` waits half as long.
const QUEUES: u16 = 240;

/// Compiles the library that slows the syncs of indexes, and returns its path.
fn slow_disk(broker: &Broker) -> PathBuf {
    let library = broker.path("slow_disk.so");
    let mut rustc = Command::new("rustc");
    rustc.current_dir(env!("CARGO_MANIFEST_DIR"));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "tests/slow_disk/preload.rs", "-o"]).arg(&library);
    assert!(rustc.status().unwrap().success());
    library
}

fn await_one_message_in_each_queue(client: &mut Client) {
    for queue in 0..QUEUES {
        let request = PullRequest { queue, ..pull("t", 0) };
        wait_until("the queue's message", || client.pull(&request).unwrap().messages.len() == 1);
    }
}

#[test]
fn a_stop_abandons_a_checkpoint_that_takes_too_long_and_loses_nothing() {
    let mut broker = Broker::prepare("");
    broker.env = vec![("LD_PRELOAD", slow_disk(&broker).into())];
    broker.up();
    let client = &mut broker.client();
    all_succeed(client, 1, |client, _| post_topic(client, "t", QUEUES));
    all_succeed(client, QUEUES.into(), |client, queue| post_message(client, "t", queue as u16, ""));
    await_one_message_in_each_queue(client);

    broker.stop();
    broker.assert_no_error();
    let checkpoint = broker.config().store.index_checkpoint();
    assert!(!checkpoint.exists(), "a checkpoint claims files that were not synced");

    broker.env.clear();
    broker.up();
    await_one_message_in_each_queue(&mut broker.client());
    broker.assert_no_error();
}
