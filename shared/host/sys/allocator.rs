//! The C library's allocator.

/// Gives large buffers pages of their own, which go back to the system when they are freed. Left alone, glibc
/// soon carves them from its heap, where the holes between them can grow to several times what is in use.
pub fn keep_large_buffers_apart() {
    #[cfg(target_env = "gnu")]
    for (setting, bytes) in [(nix::libc::M_MMAP_THRESHOLD, 512 << 10), (nix::libc::M_TRIM_THRESHOLD, 4 << 20)]
    {
        // SAFETY: `mallopt` takes two numbers, and locks the allocator while it changes them.
        unsafe { nix::libc::mallopt(setting, bytes) };
    }
}

/// Turns off glibc's fast bins, which put off merging small freed blocks and then merge millions in one later
/// call.
pub fn merge_freed_blocks_at_once() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `mallopt` takes two numbers, and locks the allocator while it changes them.
    unsafe {
        nix::libc::mallopt(nix::libc::M_MXFAST, 0)
    };
}

/// Gives the heap's free pages back to the system. Left alone, glibc keeps all that lie below a block in use,
/// so a process would stay as large as its largest burst.
pub fn release_free_pages() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` takes a number, and locks each arena while it looks through that.
    unsafe {
        nix::libc::malloc_trim(0)
    };
}
