//! A small ext4 disk in a file, which only the calling thread and what it starts can see.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use nix::sched::{CloneFlags, unshare};

use super::broker::Broker;
use super::{wait_for, wait_until};

pub struct Disk {
    image: PathBuf,
    pub mount_point: PathBuf,
}

#[track_caller]
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} gave {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

impl Disk {
    /// Puts the broker's store on it.
    pub fn for_broker(broker: &mut Broker, mebibytes: u64) -> Disk {
        unshare(CloneFlags::CLONE_NEWNS).expect("this suite needs root");
        run(Command::new("mount").args(["--make-rprivate", "/"]));
        let disk = Disk { image: broker.path("disk.img"), mount_point: broker.path("disk") };
        fs::create_dir(&disk.mount_point).unwrap();
        File::create(&disk.image).unwrap().set_len(mebibytes << 20).unwrap();
        let options = ["-qF", "-b4096", "-m0", "-E", "lazy_itable_init=0,lazy_journal_init=0"];
        run(Command::new("mkfs.ext4").args(options).arg(&disk.image));
        disk.mount();
        broker.set("storePathRootDir=disk/store");
        disk
    }

    fn mount(&self) {
        run(Command::new("mount").args(["-o", "loop,commit=600"]).args([&self.image, &self.mount_point]));
    }

    /// The image holds only what ext4 has sent to its disk, so a copy of it is the disk after a power cut.
    pub fn cut_power(&self) {
        let device = run(Command::new("findmnt").args(["-no", "SOURCE"]).arg(&self.mount_point));
        let writes_done_and_under_way = || {
            let statistics =
                fs::read_to_string(format!("/sys/block/{}/stat", device.trim().trim_start_matches("/dev/")))
                    .unwrap();
            [4, 8].map(|field| statistics.split_whitespace().nth(field).unwrap().to_string())
        };
        let copy = self.image.with_extension("cut");
        wait_for("a copy that no write overlaps", || {
            let before = writes_done_and_under_way();
            run(Command::new("cp").arg("--sparse=always").args([&self.image, &copy]));
            (before[1] == "0" && before == writes_done_and_under_way()).then_some(())
        });
        wait_until("the last file to be closed", || self.unmount(&[]));
        fs::rename(copy, &self.image).unwrap();
        self.mount();
    }

    fn unmount(&self, options: &[&str]) -> bool {
        Command::new("umount")
            .args(options)
            .arg(&self.mount_point)
            .output()
            .is_ok_and(|output| output.status.success())
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.unmount(&["--lazy"]);
    }
}
