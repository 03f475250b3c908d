//! The bytes of a file in the page cache, which a mapping reads while the file is written.

#![allow(unsafe_code, reason = "a mapping shows later writes, as a real one does")]

use std::cell::UnsafeCell;

/// Bytes that can be changed through a shared reference.
pub struct SharedBuffer(Box<[UnsafeCell<u8>]>);

// SAFETY: `Storage` demands `Sync`, but a run, with its disk and all its mappings, stays on one thread.
unsafe impl Sync for SharedBuffer {}

impl SharedBuffer {
    /// `content`, followed by zeros up to `len` bytes.
    pub fn new(content: &[u8], len: usize) -> SharedBuffer {
        let mut bytes = vec![0_u8; len].into_boxed_slice();
        bytes[..content.len()].copy_from_slice(content);
        // SAFETY: `UnsafeCell<u8>` has the layout of `u8`, and the box is not used again.
        SharedBuffer(unsafe { Box::from_raw(Box::into_raw(bytes) as *mut [UnsafeCell<u8>]) })
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The first `len` bytes. As with `Mapping::prefix`, nobody may change them while they are held.
    pub fn prefix(&self, len: usize) -> &[u8] {
        let cells = &self.0[..len];
        // SAFETY: the cells are initialised bytes that live as long as `self`. The disk holds no slice
        // across a write, and the store keeps the same rule, which is the contract of `Mapping::prefix`.
        unsafe { std::slice::from_raw_parts(cells.as_ptr().cast(), len) }
    }

    /// Writes as much of `bytes` at `offset` as the buffer has room for.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        let cells = self.0.get(offset..).unwrap_or_default();
        let len = bytes.len().min(cells.len());
        // SAFETY: `len` bytes lie within both slices, a cell may be written through a shared reference,
        // and nobody holds a slice of these bytes, as `prefix` demands.
        unsafe { std::ptr::copy(bytes.as_ptr(), UnsafeCell::raw_get(cells.as_ptr()), len) }
    }
}
