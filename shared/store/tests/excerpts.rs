//! What one replica gives another of its log.
//! Logs that are written alike stand for a leader's and its follower's.

use duemq_model::record::Seal;
use duemq_model::units::{Position, Time};
use duemq_store::ExcerptRequest;

use crate::support::{SPAN, TestLeader, TestStore};

/// A log with one message in its first segment. Returns that message's position too.
fn log_with_a_message(store: &TestStore) -> (TestLeader, Position) {
    let mut leader = TestLeader::start(&store.store, SPAN);
    let position = add(&mut leader, b"shared");
    (leader, position)
}

fn add(leader: &mut TestLeader, body: &[u8]) -> Position {
    let position = leader.enqueue(body);
    leader.write();
    leader.sync();
    position
}

/// The positions of the records that `other` gives `asker` from `from` to `to`.
fn given(asker: &TestStore, other: &TestStore, from: Position, to: Position) -> Vec<Position> {
    let excerpt = ExcerptRequest::new(&asker.store, from..to).unwrap().answer(&other.store).unwrap();
    excerpt.records.into_iter().map(|(position, _)| position).collect()
}

#[test]
fn another_terms_record_at_the_same_position_is_not_given() {
    let stores = [(); 3].map(|()| TestStore::new());
    let mut positions = Vec::new();
    for (store, opened) in stores.iter().zip([Time(10), Time(10), Time(11)]) {
        let (mut leader, _) = log_with_a_message(store);
        leader.roll(opened);
        positions.push(add(&mut leader, b"of its own term"));
    }
    let [asker, same_term, rival] = &stores;
    let position = positions[0];
    assert_eq!(positions, [position; 3]);
    assert_eq!(given(asker, same_term, position, position + 1), [position]);
    assert_eq!(given(asker, rival, position, position + 1), []);
}

#[test]
fn a_tail_that_the_askers_history_has_cut_off_is_not_given() {
    let [asker, other] = [(); 2].map(|()| TestStore::new());
    let (mut leader, _) = log_with_a_message(&asker);
    let cut = leader.writer.written();
    let next_base = leader.roll(Time(10));
    let (mut deposed, _) = log_with_a_message(&other);
    add(&mut deposed, b"never committed");
    assert_eq!(given(&asker, &other, cut, next_base), []);
}

#[test]
fn the_seal_of_a_shorter_copy_is_not_given() {
    let [asker, other] = [(); 2].map(|()| TestStore::new());
    let (mut longer, shared) = log_with_a_message(&asker);
    add(&mut longer, b"only here");
    let (mut shorter, _) = log_with_a_message(&other);
    shorter.writer.seal(Seal::Recovered).unwrap();
    assert_eq!(given(&asker, &other, shared, longer.writer.written()), [shared]);
}
