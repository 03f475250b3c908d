//! Stores that earlier versions wrote. `tests/stores/README.md` says what each holds.

use std::fs;
use std::path::Path;

use duemq::store::{FORMAT, Header};
use duemq::wire::frame::Kind;

use crate::support::broker::Broker;
use crate::support::files;
use crate::support::messages::*;

fn formats(broker: &Broker) -> Vec<u32> {
    files(&broker.store()).iter().filter_map(|path| Some(Header::read(path).unwrap()?.format)).collect()
}

fn has_records_of_format_2(broker: &Broker) -> bool {
    broker.json(&["dump"]).iter().any(|record| record["kind"] == "stint" || record["reason"] == "replaced")
}

fn work(broker: &Broker, offset: u64) {
    let client = &mut broker.client();
    send_with(client, "orders", &[("DUEMQ_REPLACE_KEY", "waiting"), ("DELAY", "3")], "").unwrap();
    send(client, "orders", 0, "").unwrap();
    client.commit(Kind::Request, "new", "orders", 0, offset).unwrap();
}

#[test]
fn a_store_of_format_1_opens_whole_and_keeps_its_format_until_it_is_upgraded() {
    let mut broker = Broker::prepare("fileReservedTime=876000");
    let old = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores/format-1");
    broker.config().store.create_directories().unwrap();
    for file in files(&old) {
        fs::copy(&file, broker.store().join(file.strip_prefix(&old).unwrap())).unwrap();
    }
    broker.up();
    for (key, verdict) in [("consumed", "committed"), ("waiting", "waiting"), ("cancelled", "cancelled")] {
        broker.await_verdicts(&["-t", "orders", "--key", key], &[verdict]);
    }
    work(&broker, 1);
    broker.crash();
    broker.up();
    broker.json(&["backup", broker.path("store/backup").to_str().unwrap()]);
    assert!(formats(&broker).iter().all(|&format| format == 1) && !has_records_of_format_2(&broker));

    let advice = broker.await_finding("store_format", "has format 1");
    assert!(broker.failure(&["upgrade-store"]).contains("add --yes"));
    broker.mend(&advice, "--yes");
    assert_eq!(broker.json(&["upgrade-store"])[0]["changed"], false);
    work(&broker, 2);
    broker.crash();
    broker.up();
    assert!(broker.config().store.format().unwrap() == FORMAT && has_records_of_format_2(&broker));
    assert_eq!(broker.json(&["verify"])[0]["pending"], 1);
}
