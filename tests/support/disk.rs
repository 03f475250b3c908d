//! A small ext4 disk in a file, for tests that fill a disk or cut its power. It needs root.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use nix::sched::{CloneFlags, unshare};

use super::broker::Broker;
use super::{output_of, wait_until};

/// A mounted disk that only the calling thread, and what that starts, can see.
pub struct Disk {
    image: PathBuf,
    pub mount_point: PathBuf,
}

/// Two of the kernel's counts for a block device.
#[derive(PartialEq)]
struct DeviceActivity {
    writes_done: u64,
    requests_in_flight: u64,
}

impl Disk {
    /// Makes a disk, and puts the broker's store on it.
    pub fn for_broker(broker: &mut Broker, mebibytes: u64) -> Disk {
        unshare(CloneFlags::CLONE_NEWNS).expect("this suite needs root");
        output_of(Command::new("mount").args(["--make-rprivate", "/"]));
        let disk = Disk { image: broker.path("disk.img"), mount_point: broker.path("disk") };
        fs::create_dir(&disk.mount_point).unwrap();
        File::create(&disk.image).unwrap().set_len(mebibytes << 20).unwrap();
        let options = ["-qF", "-b4096", "-m0", "-E", "lazy_itable_init=0,lazy_journal_init=0"];
        output_of(Command::new("mkfs.ext4").args(options).arg(&disk.image));
        disk.mount();
        broker.set("storePathRootDir=disk/store");
        disk
    }

    /// Loses all that was not synced. The image holds only what ext4 has sent to its device, so a copy of the
    /// image is the disk after a power cut, and that copy is mounted in its place.
    pub fn cut_power(&self) {
        let device = output_of(Command::new("findmnt").args(["-no", "SOURCE"]).arg(&self.mount_point));
        let device = device.trim().trim_start_matches("/dev/");
        let copy = self.image.with_extension("cut");
        wait_until("a copy that no write overlaps", || {
            let before = DeviceActivity::of(device);
            output_of(Command::new("cp").arg("--sparse=always").args([&self.image, &copy]));
            before.requests_in_flight == 0 && DeviceActivity::of(device) == before
        });
        wait_until("the last file to be closed", || self.try_unmount(&[]));
        fs::rename(copy, &self.image).unwrap();
        self.mount();
    }

    /// The long commit interval keeps ext4 from syncing anything of its own accord.
    fn mount(&self) {
        let mut mount = Command::new("mount");
        output_of(mount.args(["-o", "loop,commit=600"]).args([&self.image, &self.mount_point]));
    }

    fn try_unmount(&self, options: &[&str]) -> bool {
        let output = Command::new("umount").args(options).arg(&self.mount_point).output();
        output.is_ok_and(|output| output.status.success())
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.try_unmount(&["--lazy"]);
    }
}

impl DeviceActivity {
    fn of(device: &str) -> DeviceActivity {
        let statistics = fs::read_to_string(format!("/sys/block/{device}/stat")).unwrap();
        let field = |index| statistics.split_whitespace().nth(index).unwrap().parse().unwrap();
        DeviceActivity { writes_done: field(4), requests_in_flight: field(8) }
    }
}
