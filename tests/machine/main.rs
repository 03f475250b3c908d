//! Power cuts, full disks and clock steps. It needs root, e2fsprogs, util-linux and libfaketime.

#[path = "../support/mod.rs"]
mod support;

mod clock;
mod clock_commands;
mod crowds;
mod diagnosis;
mod full_disk;
mod power_cuts;
mod shared_disk;
