//! Running the `duemq` command line against a broker.

use std::io::{BufRead, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use duemq_host::process::Runtime;
use serde_json::Value;

use super::{Broker, DUEMQ};
use crate::support::DEADLINE;

/// The suites' own variables, such as `DUEMQ_BIN`, would be warned of as misspelt settings,
/// and a developer's would change the broker under test. Only the one for the log is passed on.
fn command_without_variables(program: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("DUEMQ_") && name != "DUEMQ_LOG" {
            command.env_remove(name);
        }
    }
    command.env_remove("NAMESRV_ADDR");
    command
}

impl Broker {
    /// A command for one of duemq's binaries, with this broker's settings and runtime directory.
    pub fn command(&self, binary: impl AsRef<Path>) -> Command {
        let mut command = command_without_variables(binary.as_ref());
        command.arg("-c").arg(self.conf()).env(Runtime::ENV, self.runtime().path());
        command
    }

    /// A command that runs one line in `sh`, as the user who started this broker would type it.
    ///
    /// `duemq` is the one beside `supervisor`. The line is stopped at the deadline.
    pub fn shell(&self, line: &str) -> Command {
        let binaries = self.supervisor.parent().unwrap().display();
        let mut command = command_without_variables("timeout".as_ref());
        command.args([&DEADLINE.as_secs().to_string(), "sh", "-c", line]).current_dir(self.directory.path());
        command.env("PATH", format!("{binaries}:{}", std::env::var("PATH").unwrap()));
        command.env("DUEMQ_CONF", self.conf()).env(Runtime::ENV, self.runtime().path());
        command
    }

    /// Runs `duemq` with `input` on its standard input, whether it succeeds or not.
    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Output {
        let mut command = self.command(DUEMQ);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // A command that fails may not read its input.
        let _ = child.stdin.take().unwrap().write_all(input);
        child.wait_with_output().unwrap()
    }

    /// Runs a command that has to succeed, with `--json`, and returns the objects that it prints.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Vec<Value> {
        let output = self.run(&[arguments, &["--json"]].concat(), b"");
        assert!(output.status.success(), "{output:?}");
        output.stdout.lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect()
    }

    /// Runs a command that has to fail, and returns its one line of error.
    #[track_caller]
    pub fn failure(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments, b"");
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && error.lines().count() == 1, "{error}");
        error
    }
}
