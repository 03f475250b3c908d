//! The limits on clients: their connections, memberships and filters, and their requests that wait.

use std::time::{Duration, Instant};

use duemq_client::bench::raise_open_file_limit;
use duemq_client::{Client, PullRequest};
use duemq_model::limits;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use nix::sys::signal::Signal;

use super::meter::{measure, snapshot_and_roll, start};
use crate::load::default_broker;
use crate::support::broker::Broker;
use crate::support::messages::*;
use crate::support::pipeline::*;
use crate::support::requests::*;
use crate::support::{crowd, wait_until};

fn await_connections(broker: &Broker, max: u64) {
    wait_until("the connections to close", || broker.counter(Role::Ingest, Counter::Connections) <= max);
}

/// The most SQL92 filters, each of the greatest length and depth.
pub fn filters() {
    let broker = start("");
    let client = &mut broker.client();
    let terms = "a = 'b' OR ".repeat(limits::SQL_FILTER / 11 - 12);
    let sql = format!("{}{terms}a = 'b'{}", "(".repeat(60), ")".repeat(60));
    let topics: Vec<_> = (0..1024).map(|topic| format!("t{topic}")).collect();
    measure(&broker, "1,024 SQL92 filters of 16 KiB, 120 in a heartbeat", || {
        for (group, topics) in topics.chunks(120).enumerate() {
            let subscriptions = topics.iter().map(|topic| (topic.as_str(), sql.as_str()));
            let consumers = [consumer(&format!("g{group}"), "SQL92", subscriptions)];
            client.call(request::HEARTBEAT, &[], &heartbeat("c", &consumers, &[])).unwrap();
        }
    });
    flood_with(&mut broker.client(), "t0", 8192, 2048, |_| join(&[("TAGS", "other"), ("a", "a")]));
    let tags = Vec::from_iter((0..limits::TAGS_PER_FILTER).map(|tag| format!("tag-{tag}"))).join("||");
    measure(&broker, "pulls with such a filter, with 256 tags, and with the largest answer", || {
        for tags in [None, Some(tags.as_str()), Some("*")] {
            pipeline(client, 256, |client, _| {
                client.post_pull(&PullRequest { group: "g0", tags, ..pull("t0", 0) });
            });
        }
    });
    snapshot_and_roll(&broker, "t0", "1,024 such filters");
}

/// The most pulls that the broker holds, and each way in which they can all end at once.
pub fn held_pulls() {
    const PER_CONNECTION: usize = limits::WAITING_REQUESTS_PER_CONNECTION;
    let broker = start("");
    let producer = &mut broker.client();
    producer.update_topic("t", 1, 6).unwrap();
    let hold_all = |offset, until: Instant| -> Vec<Client> {
        let hold = |_| {
            let mut client = broker.client();
            for _ in 0..PER_CONNECTION {
                client.post_pull(&PullRequest { hold: until - Instant::now(), ..pull("t", offset) });
            }
            round_trip(&mut client);
            client
        };
        (0..limits::WAITING_REQUESTS / PER_CONNECTION).map(hold).collect()
    };
    let await_answers = |clients: &mut [Client], code| {
        std::thread::scope(|scope| {
            for client in clients {
                scope.spawn(move || {
                    for _ in 0..PER_CONNECTION {
                        assert_eq!(next_result(client), code);
                    }
                });
            }
        })
    };
    let in_seconds = |seconds| Instant::now() + Duration::from_secs(seconds);
    let mut clients = measure(&broker, "holding 262,144 pulls", || hold_all(0, in_seconds(8)));
    measure(&broker, "they expire together", || await_answers(&mut clients, result::NOTHING_NEW));
    let mut clients = hold_all(0, in_seconds(60));
    measure(&broker, "delivery restarts", || broker.restart_role(Role::Delivery, Signal::SIGKILL));
    measure(&broker, "one message answers them all", || {
        send(producer, "t", 0, "").unwrap();
        await_answers(&mut clients, result::SUCCESS);
    });
    let clients = hold_all(1, in_seconds(60));
    measure(&broker, "their clients leave together", || {
        drop(clients);
        std::thread::sleep(Duration::from_secs(1));
    });
    measure(&broker, "60 clients pull 100 MB each and read nothing", || {
        let _deaf = crowd::deaf_readers(&broker, 60);
        std::thread::sleep(Duration::from_secs(2));
    });
}

/// The most requests that are passed on to a consumer, which never replies.
pub fn relays() {
    let broker = start("");
    let mut silent = broker.client();
    silent.join("silent", "g", "t", "*").unwrap();
    let client = &mut broker.client();
    measure(&broker, "16,384 requests are passed on, and time out together", || {
        let fields = [("consumerGroup", "g".into()), ("clientId", "silent".into())];
        for _ in 0..limits::RELAYED_REQUESTS {
            client.post(Kind::Request, request::CONSUMER_STATUS, &fields, &[]);
        }
        for _ in 0..limits::RELAYED_REQUESTS {
            assert_eq!(next_result(client), result::CONSUMER_TIMED_OUT);
        }
    });
}

/// The largest heartbeats, until the groups' members have all the memory that they may.
pub fn members() {
    let broker = start("");
    let groups: Vec<_> = (0..limits::GROUPS_PER_HEARTBEAT).map(|group| format!("g{group}")).collect();
    let in_groups = |group: &String| consumer(group, "TAG", [("t", "*"), (&format!("%RETRY%{group}"), "*")]);
    let consumers: Vec<_> = groups.iter().map(in_groups).collect();
    let join_until_full = |consumers: &[serde_json::Value], producers: &[String]| {
        let mut clients = Vec::new();
        loop {
            let mut client = broker.client();
            let body = heartbeat(&format!("client-{}", clients.len()), consumers, producers);
            let reply = client.call(request::HEARTBEAT, &[], &body);
            clients.push(client);
            if reply.is_err() {
                return clients;
            }
        }
    };
    let consumers_of_all =
        measure(&broker, "heartbeats with 4,096 new groups, up to 128 MiB of members", || {
            join_until_full(&consumers, &[])
        });
    let producers = measure(&broker, "the same for producers", || join_until_full(&[], &groups));
    let client = &mut broker.client();
    measure(&broker, "creating the topic that they all subscribe to", || {
        client.update_topic("t", 4, 6).unwrap()
    });
    measure(&broker, "duemq group list", || client.call(request::GROUPS, &[], b"null").unwrap());
    measure(&broker, "they leave together", || {
        drop(consumers_of_all);
        drop(producers);
        wait_until("the groups to empty", || client.members("g0").is_err());
        std::thread::sleep(Duration::from_secs(1));
    });
    let topics: Vec<_> = (0..limits::TOPICS).map(|topic| format!("topic-{topic}")).collect();
    let consumers = [consumer("g0", "TAG", topics.iter().map(|topic| (topic.as_str(), "*")))];
    measure(&broker, "a member that subscribes to 20,000 topics comes and goes", || {
        let body = heartbeat(&"c".repeat(limits::CLIENT_ID), &consumers, &[]);
        broker.client().call(request::HEARTBEAT, &[], &body).unwrap();
    });
}

/// As many consumers as this host's limit on open files allows, up to the broker's own limit.
pub fn connections() {
    let open_files_max = raise_open_file_limit().unwrap();
    // The broker keeps some files for itself, and one connection is for the measuring.
    let count = (open_files_max as usize - 256).min(19_990);
    let broker = start("");
    let connect = || -> Vec<Client> {
        let join = |number| {
            let mut client = broker.client();
            client.join(&format!("client-{number}"), &format!("g{}", number / 20), "t", "*").unwrap();
            client
        };
        (0..count).map(join).collect()
    };
    let clients = measure(&broker, &format!("{count} consumers connect"), connect);
    measure(&broker, "they are all told to rebalance", || broker.client().update_topic("t", 4, 6).unwrap());
    measure(&broker, "they close together", || {
        drop(clients);
        await_connections(&broker, 1);
    });
    let _clients = connect();
    measure(&broker, "they are silent for 120 s, and are dropped", || {
        std::thread::sleep(limits::CONNECTION_IDLE - Duration::from_secs(20));
        await_connections(&broker, 0);
    });
}

/// The most followers, which all copy at once.
pub fn followers() {
    const FOLLOWERS: usize = 8;
    let broker = start("brokerRole=ASYNC_MASTER");
    let settings = format!("replicaOf={}", broker.address());
    let _followers: Vec<_> = (0..FOLLOWERS).map(|_| default_broker(&settings)).collect();
    let await_copies = || {
        broker.await_replica_status("the copies", |status| {
            status.followers.iter().filter(|follower| follower.lag_bytes < 4096).count() == FOLLOWERS
        })
    };
    await_copies();
    measure(&broker, "8 followers copy 64 MiB", || {
        flood(&mut broker.client(), "t", 0, 64 << 10, 1024);
        await_copies();
    });
}
