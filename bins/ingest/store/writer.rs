//! Encodes batches for one segment.

use duemq_model::record::{Batch, Record, SEAL_LEN, Seal};
use duemq_model::segment::{SegmentHeader, StoreSecret};
use duemq_model::units::{MIB, Position, Time};
use duemq_store::{SegmentFile, SegmentSize, SegmentWriter, Space, Store, WriteError};

const BATCH_LEN: usize = 32;

pub struct Writer {
    pub segment: SegmentWriter,
    pub file: SegmentFile,
    pub header: SegmentHeader,
    epoch: u32,
    /// The open batch, which goes at `written`.
    batch: Vec<u8>,
    /// Everything before this position is on the disk.
    pub synced: Position,
}

impl Writer {
    pub fn create(
        store: &Store,
        space: &mut Space,
        header: SegmentHeader,
        size: SegmentSize,
        epoch: u32,
        time: Time,
        state: &[u8],
    ) -> Result<Writer, WriteError> {
        let start = header.base + SegmentHeader::LEN as u64;
        // Twice, so that one flipped bit cannot cost the state.
        let batch =
            snapshot_batch(header.secret, Batch { epoch, len: 0, synced: start }, start, time, state, 2);
        let segment = SegmentWriter::create(store, space, header, size, &[&batch])?;
        Ok(Writer {
            file: segment.file(),
            header,
            epoch,
            batch: Vec::new(),
            synced: segment.written(),
            segment,
        })
    }

    pub fn written(&self) -> Position {
        self.segment.written()
    }

    pub fn end(&self) -> Position {
        self.written() + self.batch.len() as u64
    }

    /// If this many bytes do not fit, the room that they need in a new segment.
    pub fn lacks_room_for(&self, bytes: u64) -> Option<u64> {
        let needed = bytes + BATCH_LEN as u64 + SEAL_LEN;
        (self.end() + needed > self.segment.allocated_end()).then_some(needed)
    }

    /// Adds a record to the open batch. If it does not fit, the error is the room that it needs.
    pub fn append(&mut self, record: &Record) -> Result<Position, u64> {
        let before = self.batch.len();
        self.batch.resize(before.max(BATCH_LEN), 0);
        let position = self.end();
        record.encode(self.header.secret, position, &mut self.batch);
        if self.end() + SEAL_LEN > self.segment.allocated_end() {
            let needed = self.end() - position + BATCH_LEN as u64 + SEAL_LEN;
            self.batch.truncate(before);
            return Err(needed);
        }
        Ok(position)
    }

    /// Writes the open batch, and then a snapshot. Returns its position, or `None` if it does not fit.
    pub fn write_snapshot(
        &mut self,
        space: &mut Space,
        time: Time,
        state: &[u8],
    ) -> Result<Option<Position>, WriteError> {
        self.write(space)?;
        let start = self.written();
        let batch = snapshot_batch(self.header.secret, self.batch_record(0), start, time, state, 1);
        if self.lacks_room_for(batch.len() as u64).is_some() {
            return Ok(None);
        }
        self.segment.write(space, start, &[&batch])?;
        Ok(Some(start + BATCH_LEN as u64))
    }

    fn batch_record(&self, len: usize) -> Batch {
        let len = u32::try_from(len).expect("the limits keep a batch far below 4 GiB");
        Batch { epoch: self.epoch, len, synced: self.synced }
    }

    /// Writes a batch of no records, which tells recovery that the batches before it were synced.
    pub fn write_mark(&mut self, space: &mut Space) -> Result<(), WriteError> {
        if self.batch.is_empty() && self.lacks_room_for(0).is_none() {
            self.batch.resize(BATCH_LEN, 0);
        }
        self.write(space)
    }

    /// Closes the open batch and hands it to the kernel.
    pub fn write(&mut self, space: &mut Space) -> Result<(), WriteError> {
        if self.batch.is_empty() {
            return Ok(());
        }
        let start = self.written();
        close_batch(self.header.secret, self.batch_record(self.batch.len()), start, &mut self.batch);
        self.segment.write(space, start, &[&self.batch])?;
        self.batch.clear();
        self.batch.shrink_to(MIB as usize);
        Ok(())
    }

    pub fn seal(&mut self, space: &mut Space, seal: Seal) -> Result<(), WriteError> {
        self.write(space)?;
        self.segment.seal(seal)?;
        self.synced = self.written();
        Ok(())
    }
}

fn snapshot_batch(
    secret: StoreSecret,
    batch: Batch,
    start: Position,
    time: Time,
    state: &[u8],
    copies: usize,
) -> Vec<u8> {
    let mut bytes = vec![0; BATCH_LEN];
    for _ in 0..copies {
        Record::Snapshot { time, state }.encode(secret, start + bytes.len() as u64, &mut bytes);
    }
    close_batch(secret, Batch { len: bytes.len() as u32, ..batch }, start, &mut bytes);
    bytes
}

fn close_batch(secret: StoreSecret, batch: Batch, start: Position, bytes: &mut [u8]) {
    let mut opening = Vec::with_capacity(BATCH_LEN);
    Record::Batch(batch).encode(secret, start, &mut opening);
    bytes[..BATCH_LEN].copy_from_slice(&opening);
}
