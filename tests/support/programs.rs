//! Running other programs.

use std::process::{Child, Command};

use nix::unistd::Pid;

/// Runs a command that has to succeed, and returns its standard output.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} gave {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// A child's id, in the form that signals take.
pub fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id() as i32)
}
