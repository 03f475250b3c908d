//! Requests about a key from a client of remoting, which ingest hands over to its gateway.

use std::collections::BTreeSet;

use duemq_client::{Client, ClientError, OutgoingMessage, succeeded};
use duemq_model::admin::Action;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{
    CANCEL_ID, CANCEL_KEY, CANCEL_RETRIES, DEDUP_KEY, DEDUP_QUERY, MOVE_KEY, REPLACE_KEY,
};
use duemq_model::recall::RecallHandle;
use duemq_remoting::Frame;
use duemq_remoting::codes::{REPEAT_OF, message_flag, request, result};
use duemq_remoting::frame::Kind;
use nix::sys::signal::{Signal, kill};
use serde_json::json;

use crate::failover::{etcd, group};
use crate::keys::{KEYS, park};
use crate::stock::{NEW, Server};
use crate::support::broker::{Broker, leader_after};
use crate::support::etcd::Etcd;
use crate::support::messages::*;
use crate::support::requests::{batch_entry, post_header, recall};
use crate::support::{DEADLINE, wait_until};

type Properties<'a> = &'a [(&'a str, &'a str)];
type Response = Result<Frame<'static>, ClientError>;

const SECRET: &str = "replicationSecret=0123456789abcdef";
const IN_AN_HOUR: (&str, &str) = ("DELAY", "3");

/// The first has no port for its gateway.
fn two_brokers(start: impl Fn(&str) -> Broker) -> [Broker; 2] {
    let settings = ["brokerName=a\ngatewayAddress=off", "brokerName=b"];
    let brokers = settings.map(|own| start(&format!("{own}\n{SECRET}\ntransactionTimeOut=600000")));
    for broker in &brokers {
        broker.client().update_topic("t", 1, 6).unwrap();
        park(broker, "probe", &[]);
    }
    for broker in &brokers {
        await_both(broker, "probe");
    }
    brokers
}

fn on_etcd(etcd: &Etcd) -> [Broker; 2] {
    two_brokers(|settings| group(etcd, 1, settings).remove(0))
}

/// Waits until a request at this broker reaches both, each of which has one message under `key`.
pub fn await_both(broker: &Broker, key: &str) {
    let moved = || submit(&mut broker.client(), &[(MOVE_KEY, key), IN_AN_HOUR]);
    wait_until("both brokers", || moved().is_ok_and(|moved| offset_in(&moved) == 2));
}

fn post(client: &mut Client, properties: Properties) -> i32 {
    let properties = &join(properties);
    client.post_send(
        Kind::Request,
        &OutgoingMessage { topic: "t", properties, body: b"x", ..Default::default() },
    )
}

fn submit(client: &mut Client, properties: Properties) -> Response {
    let id = post(client, properties);
    Ok(succeeded(client.reply_to(id)?)?)
}

fn submit_batch(client: &mut Client, messages: &[Properties]) -> Response {
    let entries = Vec::from_iter(messages.iter().map(|properties| batch_entry(0, &join(properties), b"x")));
    let fields = [("b", "t".into()), ("e", 0.into()), ("m", "true".into())];
    client.call(request::SEND_BATCH, &fields, &entries.concat())
}

fn offset_in(response: &Frame) -> u64 {
    response.number("queueOffset").unwrap()
}

/// Opens a transaction, and gives the response.
fn open(client: &mut Client, properties: Properties) -> Frame<'static> {
    submit(client, &[&[("TRAN_MSG", "true"), ("PGROUP", "shop")], properties].concat()).unwrap()
}

fn commit(client: &mut Client, opened: &Frame) -> Response {
    let fields = [
        ("producerGroup", "shop".into()),
        ("tranStateTableOffset", offset_in(opened).into()),
        ("commitLogOffset", position_in(opened.text("msgId").unwrap()).into()),
        ("commitOrRollback", message_flag::TRANSACTION_COMMITTED.into()),
    ];
    client.call(request::END_TRANSACTION, &fields, &[])
}

fn park_on_both(brokers: &[Broker; 2], key: &str) {
    for broker in brokers {
        park(broker, key, &[]);
    }
}

/// The offset ids of what is pending under a key on one broker.
fn pending_on(broker: &Broker, name: &str) -> Vec<String> {
    let pending = match act(&mut broker.client(), key("t", name), Action::Find) {
        Err(ClientError::Refused(refusal)) if refusal.code == result::NOT_FOUND => Vec::new(),
        found => found.unwrap().pending,
    };
    pending.iter().map(|one| OffsetId::new(broker.address(), one.position).as_str().into()).collect()
}

fn pending(brokers: &[Broker; 2], key: &str) -> Vec<String> {
    brokers.iter().flat_map(|broker| pending_on(broker, key)).collect()
}

fn check_cancels_and_moves(brokers: &[Broker; 2]) {
    let client = &mut brokers[0].client();
    park_on_both(brokers, "split");
    assert_eq!(offset_in(&submit(client, &[(MOVE_KEY, "split"), IN_AN_HOUR]).unwrap()), 2);
    assert_eq!(offset_in(&submit(client, &[(CANCEL_KEY, "split")]).unwrap()), 2);
    assert_eq!(pending(brokers, "split"), [""; 0]);
    assert_refused(submit(client, &[(CANCEL_KEY, "none")]), result::NOT_FOUND, "unknown");
    park_on_both(brokers, "typed");
    assert_eq!(brokers[0].json(&["cancel", "-t", "t", "--key", "typed"])[0]["count"], 2);

    park(&brokers[1], "released", &[]);
    submit(client, &[(MOVE_KEY, "released"), ("TIMER_DELAY_MS", "1")]).unwrap();
    let released = read(&mut brokers[1].client(), "t", 0, 1);
    assert_refused(submit(client, &[(CANCEL_KEY, "released")]), result::ILLEGAL_OPERATION, "too late");
    send_back(&mut brokers[1].client(), "closers", &released[0], 3, 16).unwrap();
    assert_refused(
        submit(client, &[(CANCEL_KEY, "released")]),
        result::ILLEGAL_OPERATION,
        "retries are pending",
    );
    let stopped = submit(client, &[(CANCEL_KEY, "released"), (CANCEL_RETRIES, "true")]).unwrap();
    assert_eq!(offset_in(&stopped), 1);

    park(&brokers[1], "marked", &[]);
    submit(client, &[(CANCEL_ID, "t+marked-at-b")]).unwrap();
    assert_eq!(pending(brokers, "marked"), [""; 0]);
}

/// Each response names the broker that has the message.
fn check_replacements(brokers: &[Broker; 2]) {
    let client = &mut brokers[0].client();
    let mut keepers = BTreeSet::new();
    for number in 0..KEYS {
        let key = &format!("replaced-{number}");
        park_on_both(brokers, key);
        let fields = json!({ "b": "t", "e": "0", "i": join(&[(REPLACE_KEY, key), IN_AN_HOUR]) });
        // A client of this version is given a recall handle.
        let header =
            json!({ "code": request::SEND_SHORT, "version": 513, "opaque": -1, "extFields": fields });
        post_header(client, &header, b"x");
        let sent = succeeded(client.receive(DEADLINE).unwrap().unwrap()).unwrap();
        assert_eq!(pending(brokers, key), [sent.text("msgId").unwrap()]);

        let handle = sent.text("recallHandle").unwrap();
        let keeper = RecallHandle::decode(handle).unwrap().broker;
        recall(&mut brokers[usize::from(keeper == "b")].client(), "t", handle).unwrap();
        assert_eq!(pending(brokers, key), [""; 0]);
        keepers.insert(keeper);
    }
    assert_eq!(keepers.len(), 2);
}

/// A message is stored as it was sent, on whichever broker, and a repeat at the other is answered with it.
fn check_sending_once(brokers: &[Broker; 2]) {
    let client = &mut brokers[0].client();
    let ends = brokers.each_ref().map(|broker| bounds(&mut broker.client(), "t").1);
    let mut counts = [0, 0];
    for number in 0..KEYS {
        let key = &format!("once-{number}");
        let properties = &join(&[(DEDUP_KEY, key), ("UNIQ_KEY", key)]);
        let sys_flag = message_flag::MULTI_TAGS;
        let message = OutgoingMessage { topic: "t", queue: 0, sys_flag, properties, body: b"x" };
        let id = client.post_send_as(Kind::Request, &message, 7, 1234);
        let first = succeeded(client.reply_to(id).unwrap()).unwrap();
        assert_eq!(first.get(REPEAT_OF), None);
        for property in [DEDUP_KEY, DEDUP_QUERY] {
            let repeat = submit(&mut brokers[1].client(), &[(property, key)]).unwrap();
            assert_eq!(repeat.get(REPEAT_OF), Some(key.as_str()));
            assert_eq!((repeat.get("msgId"), offset_in(&repeat)), (first.get("msgId"), offset_in(&first)));
        }
        counts[usize::from(OffsetId::parse(brokers[0].address(), first.text("msgId").unwrap()).is_none())] +=
            1;
    }
    assert!(!counts.contains(&0));
    let mut born_hosts = BTreeSet::new();
    for ((broker, end), count) in brokers.iter().zip(ends).zip(counts) {
        let stored = read(&mut broker.client(), "t", end, count);
        assert_eq!(stored.len(), count);
        for message in stored {
            assert_eq!(
                (message.flag, message.sys_flag, message.born_millis),
                (7, message_flag::MULTI_TAGS, 1234)
            );
            born_hosts.insert(message.born_host);
        }
    }
    assert_eq!(born_hosts.len(), 1);
    assert_refused(submit(client, &[(DEDUP_QUERY, "never")]), result::NOT_FOUND, "unknown");
}

/// No request waits for a response before the next is sent.
fn check_order_on_a_connection(brokers: &[Broker; 2]) {
    let client = &mut brokers[0].client();
    let mut posted = Vec::new();
    for number in 0..KEYS {
        let key = format!("ordered-{number}");
        post(client, &[(REPLACE_KEY, &key), IN_AN_HOUR]);
        post(client, &[("KEYS", &key), IN_AN_HOUR]);
        let cancel = post(client, &[(CANCEL_KEY, &key)]);
        let later = post(client, &[("KEYS", &key), IN_AN_HOUR]);
        posted.push((key, cancel, later));
    }
    for (key, cancel, later) in posted {
        let [cancel, later] = [cancel, later].map(|id| succeeded(client.reply_to(id).unwrap()).unwrap());
        assert_eq!(offset_in(&cancel), 2);
        assert_eq!(pending(brokers, &key), [later.text("msgId").unwrap()]);
    }
}

fn check_batches(brokers: &[Broker; 2]) {
    let client = &mut brokers[0].client();
    park_on_both(brokers, "batched");
    park_on_both(brokers, "renewed");
    let timeout: Properties = &[("KEYS", "batched"), IN_AN_HOUR];
    let unknown: Properties = &[(CANCEL_KEY, "none")];
    let batch =
        [timeout, &[(CANCEL_KEY, "batched")], unknown, timeout, &[(REPLACE_KEY, "renewed"), IN_AN_HOUR]];
    let sent = submit_batch(client, &batch).unwrap();
    let ids = Vec::from_iter(sent.text("msgId").unwrap().split(','));
    assert_eq!(position_in(ids[2]), u64::MAX);
    assert_eq!(pending(brokers, "batched"), [ids[3]]);
    assert_eq!(pending(brokers, "renewed"), [ids[4]]);

    assert_refused(submit_batch(client, &[unknown, unknown]), result::NOT_FOUND, "unknown");
    let wrong = submit_batch(client, &[&[(CANCEL_KEY, "batched")], &[("DELAY", "99")]]);
    assert_refused(wrong, result::ILLEGAL_MESSAGE, "above the highest");
    assert_eq!(pending(brokers, "batched"), [ids[3]]);
}

fn check_transactions(brokers: &[Broker; 2]) {
    let client = &mut brokers[0].client();
    park(&brokers[1], "paid", &[]);
    let cancel = open(client, &[(CANCEL_KEY, "paid")]);
    assert_eq!(pending(brokers, "paid").len(), 1);
    commit(client, &cancel).unwrap();
    assert_eq!(pending(brokers, "paid"), [""; 0]);

    park_on_both(brokers, "extended");
    let replacement = open(client, &[(REPLACE_KEY, "extended"), IN_AN_HOUR]);
    commit(client, &replacement).unwrap();
    assert_eq!(pending(brokers, "extended"), [replacement.text("msgId").unwrap()]);

    let late = open(client, &[(MOVE_KEY, "released"), IN_AN_HOUR]);
    assert_refused(commit(client, &late), result::ILLEGAL_OPERATION, "too late");
}

fn check_busy_while_a_broker_is_down(brokers: &mut [Broker; 2]) {
    let client = &mut brokers[0].client();
    park(&brokers[1], "far", &[]);
    let opened = open(client, &[(CANCEL_KEY, "far")]);
    let pending_before = brokers[0].pending();
    brokers[1].stop();
    let requests: [Properties; 4] = [
        &[(CANCEL_KEY, "far")],
        &[(MOVE_KEY, "far"), IN_AN_HOUR],
        &[(REPLACE_KEY, "far"), IN_AN_HOUR],
        &[(DEDUP_KEY, "new"), IN_AN_HOUR],
    ];
    for request in requests {
        assert_refused(submit(client, request), result::BUSY, "");
        assert_refused(submit_batch(client, &[&[IN_AN_HOUR], request]), result::BUSY, "");
    }
    assert_refused(commit(client, &opened), result::BUSY, "");
    assert_eq!(brokers[0].pending(), pending_before);
    submit(client, &[IN_AN_HOUR]).unwrap();

    brokers[1].up();
    await_both(&brokers[0], "probe");
    assert_eq!(pending(brokers, "far").len(), 1);
    commit(client, &opened).unwrap();
    assert_eq!(pending(brokers, "far"), [""; 0]);
}

fn check_everything(mut brokers: [Broker; 2]) {
    check_cancels_and_moves(&brokers);
    check_replacements(&brokers);
    check_sending_once(&brokers);
    check_order_on_a_connection(&brokers);
    check_batches(&brokers);
    check_transactions(&brokers);
    check_busy_while_a_broker_is_down(&mut brokers);
}

/// A lone broker's cancel works while its gateway is frozen.
fn check_gateway_is_not_needed(broker: &Broker) {
    park(broker, "alone", &[]);
    broker.freeze(Role::Gateway);
    wait_until("the cancel", || submit(&mut broker.client(), &[(CANCEL_KEY, "alone")]).is_ok());
    assert_eq!(broker.pending(), 0);
}

#[test]
fn a_request_at_one_group_on_etcd_acts_on_all() {
    let etcd = etcd(1);
    check_everything(on_etcd(&etcd));
}

#[test]
fn a_request_at_one_broker_of_a_name_server_acts_on_all() {
    let names = Server::name_server(NEW);
    names.client();
    let start = |settings: &str| Broker::start(&format!("{settings}\nnamesrvAddr={}", names.address));
    check_everything(two_brokers(start));
}

#[test]
fn a_lone_broker_needs_no_gateway_once_it_knows_that_it_is_alone() {
    let etcd = etcd(1);
    check_gateway_is_not_needed(&group(&etcd, 1, "")[0]);

    let mut names = Server::name_server(NEW);
    names.jvm.end(Signal::SIGKILL);
    let broker = Broker::start(&format!("namesrvAddr={}\nwatchdogSeconds=600", names.address));
    assert_refused(submit(&mut broker.client(), &[(CANCEL_KEY, "alone")]), result::BUSY, "");
    names.jvm.start_again();
    wait_until("it to register", || names.client().brokers().unwrap().len() == 1);
    check_gateway_is_not_needed(&broker);
}

#[test]
fn keyed_sends_that_race_at_two_brokers_leave_one_message() {
    let etcd = etcd(1);
    let brokers = on_etcd(&etcd);
    let mut clients = brokers.each_ref().map(Broker::client);
    let mut race = |properties: Properties| {
        let posted = clients.each_mut().map(|client| {
            let id = post(client, properties);
            client.flush().unwrap();
            (client, id)
        });
        posted.map(|(client, id)| {
            succeeded(client.reply_to(id).unwrap()).unwrap().text("msgId").unwrap().to_string()
        })
    };
    for number in 0..KEYS {
        let key = &format!("replaced-{number}");
        if number % 2 == 0 {
            park_on_both(&brokers, key);
        }
        let ids = race(&[(REPLACE_KEY, key), IN_AN_HOUR]);
        let left = pending(&brokers, key);
        assert!(left.len() == 1 && ids.contains(&left[0]), "{left:?} of {ids:?}");

        let key = &format!("once-{number}");
        let [one, other] = race(&[(DEDUP_KEY, key), ("KEYS", key), IN_AN_HOUR]);
        assert_eq!(one, other);
        assert_eq!(pending(&brokers, key), [one]);
    }
}

#[test]
fn a_request_is_busy_while_the_gateway_is_frozen_and_does_nothing_when_that_wakes() {
    let etcd = etcd(1);
    let brokers = on_etcd(&etcd);
    let client = &mut brokers[0].client();
    let refused = || brokers[0].counter(Role::Ingest, Counter::RefusedSends);
    let refused_before = refused();
    let gateway = brokers[0].freeze(Role::Gateway);
    assert_refused(submit(client, &[(CANCEL_KEY, "k")]), result::BUSY, "has not answered in time");
    assert_eq!(refused(), refused_before + 1);
    let later = submit(client, &[("KEYS", "k"), IN_AN_HOUR]).unwrap();
    park(&brokers[1], "k", &[]);
    let before = pending(&brokers, "k");
    assert_eq!((before.len(), &*before[0]), (2, later.text("msgId").unwrap()));
    kill(gateway, Signal::SIGCONT).unwrap();
    await_both(&brokers[0], "probe");
    assert_eq!(pending(&brokers, "k"), before);

    brokers[0].restart_role(Role::Gateway, Signal::SIGKILL);
    await_both(&brokers[0], "probe");
}

#[test]
fn a_request_reaches_a_group_that_has_gained_the_topic_before_etcd_tells_of_that() {
    let etcd = etcd(1);
    let [a, b] = on_etcd(&etcd);
    a.client().update_topic("only-a", 1, 6).unwrap();
    drop(etcd);
    for topic in ["only-a", "new"] {
        send_with(&mut b.client(), topic, &[("KEYS", "k"), IN_AN_HOUR], "x").unwrap();
        send_with(&mut a.client(), topic, &[(CANCEL_KEY, "k")], "x").unwrap();
    }
    assert_eq!(b.pending(), 1, "only the probe is left");
}

#[test]
fn a_request_reaches_both_groups_from_any_replica_before_and_after_a_failover() {
    let etcd = etcd(1);
    let mut replicas = group(&etcd, 3, SECRET);
    let other = group(&etcd, 1, &format!("brokerName=other\n{SECRET}")).remove(0);
    for broker in [&replicas[0], &other] {
        park(broker, "probe", &[]);
    }
    await_both(&replicas[1], "probe");
    replicas[0].crash();
    leader_after(&replicas, 1);
    for broker in [&replicas[1], &replicas[2], &other] {
        await_both(broker, "probe");
    }
}

#[test]
fn each_broker_judges_the_account_of_a_request_for_itself() {
    let etcd = etcd(1);
    let [a, b] = [("a", "PUB"), ("b", "DENY")].map(|(name, guests_perm)| {
        let mut broker =
            Broker::prepare(&format!("{}\nbrokerName={name}\n{SECRET}\naclEnable=true", etcd.setting()));
        let guest = format!("defaultTopicPerm: {guests_perm}");
        broker.write_acl(&[("the-shop", "defaultTopicPerm: PUB"), ("the-guest", &guest)]);
        broker.up();
        wait_until("a leader", || {
            submit(&mut broker.client_of("the-shop"), &[("KEYS", "probe"), IN_AN_HOUR]).is_ok()
        });
        broker
    });
    let shop = &mut a.client_of("the-shop");
    wait_until("both brokers", || {
        submit(shop, &[(MOVE_KEY, "probe"), IN_AN_HOUR]).is_ok_and(|moved| offset_in(&moved) == 2)
    });
    submit(&mut b.client_of("the-shop"), &[("KEYS", "k"), IN_AN_HOUR]).unwrap();
    let denied = submit(&mut a.client_of("the-guest"), &[(CANCEL_KEY, "k")]);
    assert_refused(denied, result::NO_PERMISSION, "\"the-guest\" has no PUB");
    assert_eq!(offset_in(&submit(shop, &[(CANCEL_KEY, "k")]).unwrap()), 1);
}

#[test]
fn brokers_with_names_in_their_routes_share_keys_and_give_each_others_ids() {
    let etcd = etcd(1);
    // To the broker this is a host's name, and the C library resolves it without any server.
    let name_of = |broker: &Broker| format!("{:#x}", broker.ip.to_bits());
    let brokers = two_brokers(|settings| {
        let mut broker = Broker::prepare(&format!("{}\nwatchdogSeconds=600\n{settings}", etcd.setting()));
        broker.set(&format!("brokerIP1={}", name_of(&broker)));
        broker.up();
        leader_after(std::slice::from_ref(&broker), 0);
        broker
    });
    let listed = brokers[0].client().brokers().unwrap();
    for (name, broker) in ["a", "b"].into_iter().zip(&brokers) {
        assert_eq!(listed[name].address, format!("{}:10911", name_of(broker)));
    }
    check_replacements(&brokers);
}

#[test]
fn an_id_goes_to_the_broker_that_has_its_address_and_not_to_one_that_had_it() {
    let etcd = etcd(1);
    let present = group(&etcd, 1, "brokerName=present").remove(0);
    let mut former = Broker::start(&format!("brokerName=former\nbrokerIP1={}", present.ip));
    let id = send_with(&mut former.client(), "t", &[IN_AN_HOUR], "x").unwrap();
    former.stop();
    former.set(&format!("brokerIP1={}\n{}", former.ip, etcd.setting()));
    former.up();
    wait_until("both brokers", || present.client().brokers().is_ok_and(|listed| listed.len() == 2));
    leader_after(std::slice::from_ref(&former), 0);

    assert!(present.failure(&["cancel", &id, "-n", &present.name_server().to_string()]).contains("unknown"));
    assert_eq!(former.json(&["cancel", &id])[0]["verdict"], "cancelled");
}
