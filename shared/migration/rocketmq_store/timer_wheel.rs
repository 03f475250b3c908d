//! RocketMQ 5's own account of its timers: `timerlog`, with an entry for each,
//! and how far the wheel has turned.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use bytes::Buf;

use super::files::{FilePart, read_file};

/// Size, previous entry, flags, time written, delay, position in the log, and 16 more bytes.
const ENTRY_LEN: usize = 52;
/// The padding at a file's end has a magic number for flags.
const ALL_FLAGS: u32 = 0xF;
const RECALL_FLAG: u32 = 4;
/// The time that the wheel has reached, how far its log is flushed, and the next offset to enter it.
const CHECKPOINT_LEN: usize = 24;

/// The timers that RocketMQ has yet to release.
#[derive(Default)]
pub struct TimerWheel {
    /// By position in the log, when each timer that the wheel has not passed is released or parked again.
    pub waiting: HashMap<u64, i64>,
    /// The offset in the timers' topic from which on messages have yet to enter the wheel.
    pub next_offset: u64,
}

impl TimerWheel {
    /// Reads the wheel of the store at `root`. That of RocketMQ 4 is empty.
    pub fn read(root: &Path) -> Result<TimerWheel> {
        let checkpoint = read_file(&root.join("config/timercheck"))?;
        let Some(mut checkpoint) = checkpoint.get(..CHECKPOINT_LEN) else { return Ok(TimerWheel::default()) };
        let turned_to_millis = checkpoint.get_i64();
        let _flushed = checkpoint.get_u64();
        let mut wheel = TimerWheel { waiting: HashMap::new(), next_offset: checkpoint.get_u64() };
        for part in FilePart::all_in(&root.join("timerlog"))? {
            for entry in read_file(&part.path)?.as_chunks::<ENTRY_LEN>().0 {
                let mut fields = &entry[..];
                let size = fields.get_u32();
                let _previous = fields.get_u64();
                let flags = fields.get_u32();
                if size as usize != ENTRY_LEN || flags > ALL_FLAGS {
                    break;
                }
                let slot_millis = fields.get_i64().saturating_add(fields.get_i32().into());
                if slot_millis >= turned_to_millis && flags & RECALL_FLAG == 0 {
                    wheel.waiting.insert(fields.get_u64(), slot_millis);
                }
            }
        }
        Ok(wheel)
    }
}
