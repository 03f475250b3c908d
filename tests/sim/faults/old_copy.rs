//! Putting an earlier copy in the place of a store.
//!
//! A single broker never gets its whole disk back. With every proof of its progress put back too, that
//! looks like downtime.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use duemq_model::metrics::Metrics;
use duemq_model::units::Position;
use duemq_store::{Mender, OpenMode, side_file};

use crate::counters::Counter;
use crate::disk::{Disk, DiskImage};
use crate::host::{HOME, HostId};
use crate::judge::{LossKind, LostRecords};
use crate::trace::trace;
use crate::world::World;

/// A host's disk at an earlier time, from which older files come too.
pub struct OldCopy {
    pub image: DiskImage,
    /// What `duemq backup` made at that time, and the end of the log in it. Only a leader has one made.
    backup: Option<(DiskImage, Position)>,
}

impl World {
    /// The first time only makes the copy.
    pub(super) fn put_back_old_copy(&mut self, host: HostId, downtime: Duration) {
        if self.hosts[host.0].old_copy.is_none() {
            return self.copy_disk(host);
        }
        if !self.may_set_back(host) {
            return;
        }
        let copy = self.hosts[host.0].old_copy.take().expect("it was there above");
        if self.replicas.is_some() {
            trace!("{host} gets its old disk back");
            self.counters.count(Counter::OldReplica);
            self.cut_power(host, downtime);
            self.note_setback(host);
            return self.replace_files(host, copy.image);
        }

        let Some((backup, end)) = copy.backup else { return };
        self.stop_broker(host, downtime);
        let kind = if self.rng.bool() { LossKind::Restore } else { LossKind::OldLog };
        let image = match kind {
            LossKind::Restore => backup,
            _ => self.with_log_of(host, copy.image),
        };
        self.replace_files(host, image);
        let positions = std::iter::once(end..self.history.end()).collect();
        self.lose_records(host, kind, LostRecords { positions, ..LostRecords::default() });
    }

    /// Keeps a copy of a store that is whole, for a later fault.
    pub(super) fn copy_disk(&mut self, host: HostId) {
        let machine = &mut self.hosts[host.0];
        machine.forget_mended_flaws();
        // Until they are rebuilt after a loss, the indexes are those of a history that the broker has left.
        let has_stale_indexes = self.judge.has_unnoticed_loss()
            || machine.disk.content(&machine.layout.stale_indexes()).is_some();
        if machine.flaws.is_empty() && !machine.has_lost_a_file && !has_stale_indexes {
            let image = machine.disk.image();
            self.hosts[host.0].old_copy = Some(OldCopy { image, backup: self.back_up(host) });
        }
    }

    /// Ends every process, with the host or without it.
    pub(super) fn stop_broker(&mut self, host: HostId, downtime: Duration) {
        if self.rng.bool() {
            return self.cut_power(host, downtime);
        }
        for role in self.hosts[host.0].roles() {
            self.kill(host, role);
        }
    }

    fn replace_files(&mut self, host: HostId, image: DiskImage) {
        let machine = &mut self.hosts[host.0];
        machine.disk.restore(image);
        machine.flaws.clear();
    }

    /// The present disk, with the log's directory as `old` has it.
    fn with_log_of(&self, host: HostId, old: DiskImage) -> DiskImage {
        let machine = &self.hosts[host.0];
        let is_in_log = |path: &str| Path::new(path).starts_with(machine.layout.log());
        let others = machine.disk.image().into_iter().filter(|(path, _)| !is_in_log(path));
        others.chain(old.into_iter().filter(|(path, _)| is_in_log(path))).collect()
    }

    /// Does as `duemq backup`: the identity, the time, and the log as far as it is committed, with parity.
    fn back_up(&self, host: HostId) -> Option<(DiskImage, Position)> {
        let machine = &self.hosts[host.0];
        let end = machine.committed().filter(|_| self.replicas.is_none())?;
        let log = machine.open_log()?;
        let disk = Disk::new(HOME, self.scenario.disk, 0);
        disk.enter(None);
        let backup = log.store().location().on(disk.storage());
        let write = || -> Result<(), Box<dyn Error>> {
            backup.layout.create_directories(&*backup.storage)?;
            backup.write_identity(log.store().format()?)?;
            side_file::write(
                &*backup.storage,
                &backup.layout.backup_time(),
                &machine.clock.now(self.now).wall,
            )?;
            for segment in log.segments().iter().filter(|segment| segment.name.base < end) {
                let path = segment.name.path(backup.layout.log());
                backup.storage.open(&path, OpenMode::Create)?.write_at(segment.contents(end), 0)?;
            }
            Mender::alone(Metrics::in_memory()).protect(&backup, end);
            Ok(())
        };
        write().expect("nothing is wrong with the backup's disk");
        Some((disk.image(), end))
    }
}
