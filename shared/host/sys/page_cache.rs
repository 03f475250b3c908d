//! Whether a read would have to wait for the disk. nix wraps neither of these calls.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use nix::libc;
use nix::unistd::{SysconfVar, sysconf};

static PAGE_SIZE: LazyLock<usize> =
    LazyLock::new(|| sysconf(SysconfVar::PAGE_SIZE).ok().flatten().expect("Linux has a page size") as usize);

/// Whether all of `mapped`, a part of a mapped file, is in memory.
pub fn is_resident(mapped: &[u8]) -> bool {
    const PAGES_PER_CALL: usize = 64;
    let mut flags = [0u8; PAGES_PER_CALL];
    let start = mapped.as_ptr() as usize / *PAGE_SIZE * *PAGE_SIZE;
    let end = mapped.as_ptr() as usize + mapped.len();
    (start..end).step_by(PAGES_PER_CALL * *PAGE_SIZE).all(|from| {
        let len = (end - from).min(PAGES_PER_CALL * *PAGE_SIZE);
        // SAFETY: the kernel reads nothing at `from`, and writes one byte per page, for
        // which `flags` has room.
        let result = unsafe { libc::mincore(from as *mut libc::c_void, len, flags.as_mut_ptr()) };
        result == 0 && flags[..len.div_ceil(*PAGE_SIZE)].iter().all(|flag| flag & 1 == 1)
    })
}

/// Like `read_at`, but fails with `WouldBlock` rather than wait for the disk.
pub fn read_cached_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    let part = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    // SAFETY: `part` describes `buffer`, which is borrowed mutably for the length of the call.
    let read = unsafe { libc::preadv2(file.as_raw_fd(), &part, 1, offset as libc::off_t, libc::RWF_NOWAIT) };
    match usize::try_from(read).map_err(|_| io::Error::last_os_error()) {
        // tmpfs and some other file systems cannot tell.
        Err(error) if error.raw_os_error() == Some(libc::EOPNOTSUPP) => file.read_at(buffer, offset),
        result => result,
    }
}
