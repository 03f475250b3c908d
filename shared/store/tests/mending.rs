//! Parity, other copies and a compacted segment's own records put back what damage has taken.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use duemq_model::maintenance::Unmendable;
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::record::{SEAL_LEN, Seal};
use duemq_model::segment::StoreSecret;
use duemq_model::units::{Position, Time};
use duemq_store::parity::{self, PAGE, STRIPE};
use duemq_store::{Excerpt, Mender, OpenMode, OtherCopies, ReplicaLog, SegmentName, Store};
use duemq_store::{compact_like_the_leader, proven_end, recover};

use crate::bad_disk::BadDisk;
use crate::support::{SPAN, TestLeader, TestStore, body_at};

/// A stopped store with parity: a compacted segment and two full ones, each of more than one stripe.
struct Protected {
    files: TestStore,
    mender: Mender,
    metrics: Metrics,
    committed: Position,
    pending: u64,
    /// The messages that have not expired.
    bodies: BTreeMap<Position, Vec<u8>>,
    /// The log's files as they were written.
    originals: BTreeMap<SegmentName, Vec<u8>>,
}

impl Protected {
    /// Every call makes the same bytes, as a replica has them.
    fn new() -> Protected {
        let files = TestStore::new();
        let mut random = fastrand::Rng::with_seed(1);
        let mut leader = TestLeader::start(&files.store, SPAN);
        let mut bodies = BTreeMap::new();
        let mut bases = Vec::new();
        for segment in 0..3 {
            if segment > 0 {
                bases.push(leader.roll(Time(2)));
            }
            for _ in 0..150 {
                let mut body = vec![0; random.usize(1..2000)];
                random.fill(&mut body);
                leader.enqueue(b"stays in its queue");
                bodies.insert(leader.park(&body).1, body);
                leader.write();
                leader.sync();
            }
        }
        let committed = leader.writer.written();
        leader.writer.seal(Seal::Stopped).unwrap();

        let metrics = Metrics::in_memory();
        let mender = Mender::alone(metrics.clone());
        compact_like_the_leader(&files.log(committed), &mender, bases[0], 1 << 20).unwrap();
        assert!(mender.protect(&files.store, committed));
        let pending = leader.state.pending();
        let originals = read_log_files(&files.store);
        assert!(originals.values().all(|bytes| bytes.len() as u64 > STRIPE));
        Protected { files, mender, metrics, committed, pending, bodies, originals }
    }

    fn with_copies(copies: Vec<Protected>) -> Protected {
        let own = Protected::new();
        Protected { mender: Mender::new(Arc::new(Replicas(copies)), own.metrics.clone()), ..own }
    }

    fn name(&self, number: usize) -> SegmentName {
        *self.originals.keys().nth(number).unwrap()
    }

    fn path(&self, name: SegmentName) -> PathBuf {
        name.path(self.files.store.layout.log())
    }

    fn parity_path(&self, name: SegmentName) -> PathBuf {
        parity::path(name, self.files.store.layout.log())
    }

    /// The offsets of each page of a file, but for the last seal, which is no record that was committed.
    fn pages(&self, name: SegmentName) -> Vec<Range<u64>> {
        let len = (self.originals[&name].len() as u64).min(self.committed - name.base);
        (0..len).step_by(PAGE as usize).map(|start| start..len.min(start + PAGE)).collect()
    }

    fn overwrite(&self, name: SegmentName, offsets: Range<u64>, byte: u8) {
        let file = self.files.store.storage.open(&self.path(name), OpenMode::Write).unwrap();
        file.write_at(&vec![byte; (offsets.end - offsets.start) as usize], offsets.start).unwrap();
    }

    fn cut(&self, name: SegmentName, len: u64) {
        self.files.store.storage.open(&self.path(name), OpenMode::Write).unwrap().set_len(len).unwrap();
    }

    fn remove(&self, path: PathBuf) {
        self.files.store.storage.remove_file(&path).unwrap();
    }

    /// One pass, in steps that end anywhere in a file.
    fn scrub(&self) {
        while !self.mender.scrub(&self.files.store, 50_000, self.committed).unwrap().is_pass_complete {}
    }

    fn is_as_written(&self) -> bool {
        read_log_files(&self.files.store) == self.originals
            && self.mender.unmended(&self.files.store).is_empty()
    }

    fn lost_messages(&self) -> Vec<Position> {
        let log = self.files.log(self.committed);
        let lost = self.bodies.iter().filter(|&(&position, body)| body_at(&log, position) != Some(body));
        lost.map(|(&position, _)| position).collect()
    }
}

fn read_log_files(store: &Store) -> BTreeMap<SegmentName, Vec<u8>> {
    let names = SegmentName::list(&*store.storage, store.layout.log()).unwrap();
    let read = |name: SegmentName| {
        let file = store.storage.open(&name.path(store.layout.log()), OpenMode::Read).unwrap();
        let mut bytes = vec![0; file.info().unwrap().len as usize];
        file.read_at(&mut bytes, 0).unwrap();
        (name, bytes)
    };
    names.into_iter().map(read).collect()
}

struct Replicas(Vec<Protected>);

impl OtherCopies for Replicas {
    fn fetch(&self, _: StoreSecret, positions: Range<Position>) -> Vec<Excerpt> {
        self.0.iter().map(|copy| Excerpt::of(&copy.files.log(copy.committed), positions.clone())).collect()
    }
}

#[test]
fn the_scrubber_mends_any_one_page_of_zeros_or_garbage() {
    let store = Protected::new();
    for &name in store.originals.keys() {
        for page in store.pages(name) {
            for byte in [0, 0xa5] {
                store.overwrite(name, page.clone(), byte);
                store.scrub();
                assert!(store.is_as_written(), "{page:?} of {name:?} with {byte}");
            }
        }
    }
    assert_eq!(store.metrics.get(Counter::Damaged), 0);
    assert!(store.metrics.get(Counter::MendedPages) > 200);
}

#[test]
fn a_page_that_the_disk_cannot_read_is_mended() {
    let store = Protected::new();
    let disk = BadDisk::default();
    let on_bad_disk = Store { storage: Arc::new(disk.clone()), ..store.files.store.clone() };
    for &name in store.originals.keys() {
        for page in store.pages(name).into_iter().filter(|page| page.end - page.start == PAGE) {
            store.overwrite(name, page.clone(), 1);
            disk.make_unreadable(store.path(name), page.start);
            store.mender.mend(&on_bad_disk, name.base..name.base + SPAN, store.committed).unwrap();
            assert!(disk.is_readable() && store.is_as_written(), "{page:?} of {name:?}");
        }
    }
}

#[test]
fn recovery_sees_the_whole_log_whichever_page_of_the_last_segment_is_bad() {
    let store = Protected::new();
    let last = store.name(2);
    for page in store.pages(last) {
        store.overwrite(last, page.start..(page.start + PAGE).min(store.originals[&last].len() as u64), 0);
        store.mender.mend_before_recovery(&store.files.store, &|| {}).unwrap();
        let recovered = recover(&store.files.store, &|| {}).unwrap();
        assert_eq!(recovered.damage, [], "{page:?}");
        assert_eq!((recovered.end, recovered.state.pending()), (store.committed, store.pending), "{page:?}");
    }
}

#[test]
fn two_bad_pages_in_a_stripe_cost_their_own_records_and_are_counted_once() {
    let store = Protected::new();
    let name = store.name(1);
    store.overwrite(name, 3 * PAGE..5 * PAGE, 0);
    store.scrub();
    store.scrub();
    let after_restart = Mender::alone(store.metrics.clone());
    after_restart.mend_again(&store.files.store, store.committed).unwrap();

    assert_eq!(store.metrics.get(Counter::Damaged), 1);
    let [stretch] = &after_restart.unmended(&store.files.store)[..] else { panic!("not one stretch") };
    assert!(stretch.end - stretch.start < 4 * PAGE);
    assert!(store.lost_messages().iter().all(|position| stretch.contains(position)));
}

#[test]
fn parity_of_other_bytes_changes_nothing_and_is_made_anew() {
    let store = Protected::new();
    let name = store.name(1);
    // The parity is made while a page is different, and then the page is put back.
    store.remove(store.parity_path(name));
    store.overwrite(name, PAGE..2 * PAGE, 7);
    assert!(store.mender.protect(&store.files.store, store.committed));
    store.files.replace_segment(name.base, &store.originals[&name]);
    store.scrub();
    assert!(store.is_as_written());

    store.overwrite(name, 2 * PAGE..3 * PAGE, 0);
    store.scrub();
    assert!(store.is_as_written());
}

#[test]
fn a_bad_page_of_parity_is_made_anew() {
    let store = Protected::new();
    for &name in store.originals.keys() {
        let parity = store.files.store.storage.open(&store.parity_path(name), OpenMode::Write).unwrap();
        let len = parity.info().unwrap().len;
        for offset in (0..len).step_by(PAGE as usize) {
            let parity = store.files.store.storage.open(&store.parity_path(name), OpenMode::Write).unwrap();
            parity.write_at(&vec![0; PAGE.min(len - offset) as usize], offset).unwrap();
            store.scrub();
            assert!(store.mender.protect(&store.files.store, store.committed));

            store.overwrite(name, 0..PAGE, 0);
            store.overwrite(name, STRIPE..STRIPE + PAGE, 0);
            store.scrub();
            assert!(store.is_as_written(), "offset {offset} of the parity of {name:?}");
        }
    }
}

#[test]
fn a_compacted_table_is_rebuilt_from_the_records_without_parity() {
    let store = Protected::new();
    let name = store.name(0);
    store.remove(store.parity_path(name));
    let len = store.originals[&name].len() as u64;
    let table_start = len - 150 * 8 - 12;
    for offsets in [len - 512..len, table_start..len, table_start..table_start + 100, 0..48] {
        store.overwrite(name, offsets.clone(), 0);
        store.scrub();
        assert!(store.is_as_written(), "{offsets:?}");
    }
    store.cut(name, len - 500);
    store.scrub();
    assert!(store.is_as_written());
}

#[test]
fn without_parity_a_page_of_a_compacted_segment_costs_only_the_records_in_it() {
    let pages = Protected::new();
    for page in pages.pages(pages.name(0)) {
        let store = Protected::new();
        let name = store.name(0);
        store.remove(store.parity_path(name));
        store.overwrite(name, page.clone(), 0);
        store.scrub();
        let mended = read_log_files(&store.files.store);
        store.scrub();
        assert!(mended == read_log_files(&store.files.store), "a second pass changes {page:?}");

        let lost = store.lost_messages();
        let lost_bytes: usize = lost.iter().map(|position| store.bodies[position].len()).sum();
        assert!(lost_bytes < PAGE as usize + 4000, "{page:?} costs {lost_bytes} bytes");
        assert_eq!(store.metrics.get(Counter::Damaged), lost.len().min(1) as u64, "{page:?}");
        let unmended = store.mender.unmended(&store.files.store);
        assert!(lost.iter().all(|position| unmended[0].contains(position)), "{page:?}");
    }
}

#[test]
fn copies_that_are_damaged_in_other_places_mend_any_damage() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let copies = vec![Protected::new(), Protected::new()];
        for name in copies[0].originals.keys().copied().filter(|name| !name.compacted) {
            copies[0].overwrite(name, 2 * PAGE..4 * PAGE, 0);
            copies[1].overwrite(name, 6 * PAGE..9 * PAGE, 0);
        }
        let store = Protected::with_copies(copies);
        for &name in store.originals.keys() {
            let len = store.pages(name).last().unwrap().end;
            let start = random.u64(..len);
            store.overwrite(name, start..len.min(start + random.u64(..40 * PAGE)), random.u8(..));
            if random.bool() {
                store.remove(store.parity_path(name));
            }
        }
        store.scrub();
        assert_eq!(store.lost_messages(), [], "seed {seed}");
        assert_eq!(store.mender.unmended(&store.files.store), [], "seed {seed}");
    }
}

#[test]
fn a_missing_or_cut_file_is_a_loss_until_another_copy_has_it() {
    for number in [0, 1] {
        for len in [None, Some(0), Some(70_000)] {
            let store = Protected::with_copies(vec![Protected::new()]);
            let name = store.name(number);
            match len {
                Some(len) => store.cut(name, len),
                None => store.remove(store.path(name)),
            }
            let alone = Mender::alone(store.metrics.clone());
            while !alone.scrub(&store.files.store, STRIPE, store.committed).unwrap().is_pass_complete {}
            assert_eq!(store.metrics.get(Counter::Damaged), 1, "{name:?} at {len:?}");

            store.mender.mend_again(&store.files.store, store.committed).unwrap();
            assert_eq!(store.lost_messages(), [], "{name:?} at {len:?}");
            assert_eq!(store.mender.unmended(&store.files.store), [], "{name:?} at {len:?}");
        }
    }
}

#[test]
fn parity_proves_that_the_log_was_longer_unless_it_was_cut_on_purpose() {
    let store = Protected::new();
    let last = store.name(2);
    let lost_from = *store.bodies.keys().nth_back(20).unwrap();
    store.cut(last, lost_from - last.base);
    store.mender.mend_before_recovery(&store.files.store, &|| {}).unwrap();
    let end = recover(&store.files.store, &|| {}).unwrap().end;
    assert!(proven_end(&store.files.store) > end);

    ReplicaLog::cut_at(store.files.store.clone(), end, 1 << 20).unwrap();
    assert!(proven_end(&store.files.store) <= end);
}

#[test]
fn parity_adds_less_than_four_percent() {
    let files = TestStore::new();
    let mut leader = TestLeader::start(&files.store, SPAN);
    for _ in 0..10_000 {
        leader.park(&[1; 1024]);
    }
    let committed = leader.write();
    assert!(Mender::alone(Metrics::in_memory()).protect(&files.store, committed));
    let path = parity::path(SegmentName::full(Position(0)), files.store.layout.log());
    let len = files.store.storage.open(&path, OpenMode::Read).unwrap().info().unwrap().len;
    assert!((300..400).contains(&(len * 10_000 / committed.0)), "{len} bytes for {committed}");
}

#[test]
fn a_damaged_seal_is_no_loss_even_without_parity() {
    let store = Protected::new();
    let name = store.name(1);
    let len = store.originals[&name].len() as u64;
    store.remove(store.parity_path(name));
    store.overwrite(name, len - SEAL_LEN..len, 0);
    store.scrub();
    assert_eq!(store.metrics.get(Counter::Damaged), 0);
    assert!(store.files.log(store.committed).read(name.base + (len - SEAL_LEN)).is_some());
}

#[test]
fn recovery_maps_no_page_that_the_disk_cannot_read() {
    for has_parity in [true, false] {
        let store = Protected::new();
        let last = store.name(2);
        if !has_parity {
            store.remove(store.parity_path(last));
        }
        let disk = BadDisk::default();
        disk.make_unreadable(store.path(last), 35 * PAGE);
        let on_bad_disk = Store { storage: Arc::new(disk), ..store.files.store.clone() };
        store.mender.mend_before_recovery(&on_bad_disk, &|| {}).unwrap();
        let recovered = recover(&on_bad_disk, &|| {}).unwrap();
        assert_eq!(recovered.end, store.committed);
        assert_eq!(recovered.damage.is_empty(), has_parity);
        assert_eq!(store.metrics.get(Counter::Damaged), u64::from(!has_parity));
    }
}

#[test]
fn a_scan_stops_at_new_damage_right_behind_what_has_been_given_up() {
    let store = Protected::new();
    let name = store.name(1);
    store.overwrite(name, 3 * PAGE..5 * PAGE, 0);
    store.scrub();
    let mut unmendable = Unmendable::default();
    let lost = store.mender.unmended(&store.files.store).remove(0);
    unmendable.add(lost.clone());
    let damage_met = || {
        let log = store.files.log(store.committed);
        let mut scan = log.scan_carefully(name.base, &unmendable);
        scan.by_ref().for_each(drop);
        scan.damage()
    };
    assert_eq!(damage_met(), None);
    store.overwrite(name, 5 * PAGE..7 * PAGE, 0);
    assert!(damage_met().is_some_and(|position| position >= lost.end));
}
