//! The disk has to lose all that a real one may, and nothing else.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use duemq_store::{OpenMode, StorageFile};

use super::*;

const SECTOR_LEN: usize = 4;

/// A disk with a running process, and the durable file `/d/file`, which holds two sectors of dots.
struct Fixture {
    disk: Disk,
    storage: Arc<dyn Storage>,
    file: Arc<dyn StorageFile>,
}

impl Fixture {
    fn new(seed: u64) -> Fixture {
        let disk = Disk::new("/d", DiskSettings { sector_len: SECTOR_LEN, cold_percent: 0 }, seed);
        disk.enter(None);
        let storage = disk.storage();
        let file = storage.open(Path::new("/d/file"), OpenMode::Create).unwrap();
        file.write_at(b"........", 0).unwrap();
        file.sync().unwrap();
        storage.sync_directory(Path::new("/d")).unwrap();
        Fixture { disk, storage, file }
    }

    fn content(&self) -> String {
        let file = self.storage.open(Path::new("/d/file"), OpenMode::Read).unwrap();
        let mut buffer = [0; 64];
        let len = file.read_at(&mut buffer, 0).unwrap();
        String::from_utf8_lossy(&buffer[..len]).into_owned()
    }

    fn names(&self) -> String {
        let mut names = self.storage.list(Path::new("/d")).unwrap();
        names.sort();
        names.join(" ")
    }
}

/// Checks all that `look` can see after `work` and a power cut.
#[track_caller]
fn check_outcomes(work: impl Fn(&Fixture), look: fn(&Fixture) -> String, expected: &[&str]) {
    let outcome = |seed| {
        let fixture = Fixture::new(seed);
        work(&fixture);
        fixture.disk.cut_power();
        look(&fixture)
    };
    let outcomes: BTreeSet<String> = (0..300).map(outcome).collect();
    assert_eq!(outcomes, expected.iter().map(|text| text.to_string()).collect());
}

#[test]
fn synced_write_survives_a_power_cut() {
    let work = |fixture: &Fixture| {
        fixture.file.write_at(b"aaaabbbbcc", 0).unwrap();
        fixture.file.sync().unwrap();
    };
    check_outcomes(work, Fixture::content, &["aaaabbbbcc"]);
}

#[test]
fn unsynced_write_is_lost_or_torn_at_a_sector() {
    let work = |fixture: &Fixture| fixture.file.write_at(b"aaaa", 2).unwrap();
    check_outcomes(work, Fixture::content, &["........", "..aa....", "....aa..", "..aaaa.."]);
}

#[test]
fn unsynced_writes_are_reordered_between_sectors_only() {
    let work = |fixture: &Fixture| {
        for (bytes, offset) in [(b"a", 0), (b"b", 1), (b"c", 4)] {
            fixture.file.write_at(bytes, offset).unwrap();
        }
    };
    let expected = ["........", "a.......", "ab......", "....c...", "a...c...", "ab..c..."];
    check_outcomes(work, Fixture::content, &expected);
}

#[test]
fn unsynced_cut_may_be_undone() {
    check_outcomes(|fixture| fixture.file.set_len(2).unwrap(), Fixture::content, &["..", "........"]);
}

#[test]
fn names_last_only_once_their_directory_is_synced() {
    let work = |fixture: &Fixture| {
        fixture.storage.open(Path::new("/d/new"), OpenMode::Create).unwrap().sync().unwrap();
        fixture.storage.rename(Path::new("/d/file"), Path::new("/d/moved")).unwrap();
    };
    check_outcomes(work, Fixture::names, &["file", "file new", "moved", "moved new"]);

    let work_and_sync = |fixture: &Fixture| {
        work(fixture);
        fixture.storage.sync_directory(Path::new("/d")).unwrap();
    };
    check_outcomes(work_and_sync, Fixture::names, &["moved new"]);
}

#[test]
fn after_a_failed_sync_the_cache_shows_bytes_that_no_later_sync_writes() {
    let work = |fixture: &Fixture| {
        fixture.file.write_at(b"aaaa", 0).unwrap();
        fixture.disk.enter(Some(Trap { kind: TrapKind::FailSync, calls_left: 0 }));
        assert!(fixture.file.sync().is_err());
        fixture.file.sync().unwrap();
        assert_eq!(fixture.content(), "aaaa....");
    };
    check_outcomes(work, Fixture::content, &["........", "aaaa...."]);
}

#[test]
fn killed_process_changes_nothing_more_and_leaves_the_page_cache() {
    let fixture = Fixture::new(0);
    fixture.disk.enter(Some(Trap { kind: TrapKind::Kill, calls_left: 1 }));
    let work = AssertUnwindSafe(|| {
        fixture.file.write_at(b"a", 0).unwrap();
        fixture.file.set_len(0).unwrap();
    });
    assert!(catch_unwind(work).unwrap_err().is::<Killed>());
    assert!(fixture.file.write_at(b"b", 1).is_err());
    assert_eq!(fixture.content(), "a.......");
}

#[test]
fn full_disk_takes_writes_only_where_space_was_allocated() {
    let Fixture { disk, storage, file } = Fixture::new(0);
    file.allocate(0..16).unwrap();
    disk.fill(0);
    file.write_at(b"aaaa", 12).unwrap();
    assert_eq!(file.write_at(b"a", 16).unwrap_err().kind(), ErrorKind::StorageFull);

    storage.remove_file(Path::new("/d/file")).unwrap();
    assert_eq!(storage.capacity(Path::new("/d")).unwrap().free, 16);
}

#[test]
fn mapping_shows_later_writes_after_its_file_has_grown_and_lost_its_name() {
    let Fixture { storage, file, .. } = Fixture::new(0);
    let mapping = file.map().unwrap();
    file.write_at(b"far", 10_000).unwrap();
    storage.remove_file(Path::new("/d/file")).unwrap();
    file.write_at(b"a", 1).unwrap();
    assert_eq!(mapping.prefix(mapping.mapped_len()), b".a......");
}

#[test]
fn each_kind_of_damage_changes_a_file() {
    for damage in [Damage::WITHIN_A_PAGE, Damage::OF_A_WHOLE_FILE].concat() {
        let Fixture { disk, file, .. } = Fixture::new(0);
        let path = Path::new("/d/file");
        let older = disk.content(path);
        file.write_at(b"aaaa", 0).unwrap();
        let whole = disk.image();
        let damaged = damage.apply(disk.content(path).unwrap(), older.as_ref(), &mut Rng::with_seed(0));
        disk.tamper(path, damaged.as_ref());
        assert_ne!(disk.image(), whole, "{damage:?}");

        disk.restore(whole.clone());
        disk.cut_power();
        assert_eq!(disk.image(), whole);
    }
}
