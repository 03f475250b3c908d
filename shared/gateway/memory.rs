//! Keeping what the gateway holds for its clients within `maxBufferedBytes`.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use duemq_model::units::KIB;

use crate::refusal::Refusal;

/// Requests up to this size are still taken when larger ones no longer are.
const SMALL_BYTES: usize = 64 * KIB as usize;

/// What all connections hold.
pub struct Memory {
    used: AtomicUsize,
    max: usize,
}

/// What one connection holds.
pub struct MemoryShare {
    all: Arc<Memory>,
    used: AtomicUsize,
}

/// Bytes that count against a connection until this is dropped.
pub struct Reservation {
    share: Arc<MemoryShare>,
    bytes: usize,
}

impl Memory {
    pub fn new(max: usize) -> Arc<Memory> {
        Arc::new(Memory { used: AtomicUsize::new(0), max })
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn new_share(self: &Arc<Memory>) -> Arc<MemoryShare> {
        Arc::new(MemoryShare { all: self.clone(), used: AtomicUsize::new(0) })
    }
}

impl MemoryShare {
    /// Large buffers get three quarters of all memory. A connection may pass its quarter by one buffer,
    /// so that the largest message fits whatever the setting is, and small ones may go on for a while then.
    pub fn check_room(&self, bytes: usize) -> Result<(), Refusal> {
        let max = self.all.max;
        let is_large = bytes > SMALL_BYTES;
        let for_all = if is_large { max / 4 * 3 } else { max };
        let for_one = if is_large { max / 4 } else { max / 2 };
        let has_room = self.all.used() + bytes <= for_all && self.used.load(Relaxed) < for_one;
        if has_room { Ok(()) } else { Err(Refusal::short_of_memory()) }
    }

    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Result<Reservation, Refusal> {
        self.check_room(bytes)?;
        Ok(self.count(bytes))
    }

    /// For bytes that exist already.
    pub fn count(self: &Arc<Self>, bytes: usize) -> Reservation {
        self.all.used.fetch_add(bytes, Relaxed);
        self.used.fetch_add(bytes, Relaxed);
        Reservation { share: self.clone(), bytes }
    }
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.share.all.used.fetch_sub(self.bytes, Relaxed);
        self.share.used.fetch_sub(self.bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn large_buffers_leave_room_for_other_connections_and_for_small_requests() {
        let memory = Memory::new(32 * MIB);
        let [first, second, third] = [(); 3].map(|()| memory.new_share());
        let largest = first.reserve(15 * MIB).unwrap();
        assert!(first.reserve(MIB).is_err());
        let _rest = second.reserve(9 * MIB).unwrap();
        assert!(third.reserve(MIB).is_err());
        assert!(third.reserve(SMALL_BYTES).is_ok());
        drop(largest);
        assert_eq!(memory.used(), 9 * MIB);
        assert!(first.reserve(MIB).is_ok());
    }
}
