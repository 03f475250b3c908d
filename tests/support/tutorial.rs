//! Follows the tutorial as its reader does: runs each command of the page, and compares what it prints.
//!
//! The commands are the lines that start with `$ ` in the page's `console` blocks, and the lines below each are
//! its output. Installing and starting the broker are in `sh` blocks, and are left to the caller.

use std::process::Command;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use regex::Regex;

use super::DEADLINE;

/// The text of the tutorial.
pub const ENGLISH: &str = include_str!("../../docs/tutorial.md");
/// The text of its translation.
pub const CHINESE: &str = include_str!("../../docs/tutorial.zh-CN.md");

const RETRY_INTERVAL: Duration = Duration::from_millis(200);

/// What differs from one run to the next, and what stands in for it in a comparison.
static VARYING_PARTS: LazyLock<[(Regex, &str); 7]> = LazyLock::new(|| {
    [
        (r"\b[0-9A-F]{32,}\b", "ID"),
        (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}[+-]\d\d:\d\d", "TIME"),
        (r"\d+\.\d m?s\b", "DURATION"),
        (r"from \S+:\d+", "from ADDRESS"),
        (r"duemq-consume@\S+", "CLIENT"),
        (r"queue \d+, offset \d+", "PLACE"),
        (r"Note: Ingest has just started\..*\n", ""),
    ]
    .map(|(pattern, stand_in)| (Regex::new(pattern).unwrap(), stand_in))
});

/// One command of a page, with the output that the page shows for it.
pub struct Step<'a> {
    pub command: &'a str,
    shown: String,
}

/// Runs every command of `page` against a broker that is up, and panics at the first that prints something else.
///
/// `shell` makes a command that runs one line in `sh`, with the `duemq` to be tested on its `PATH`.
pub fn follow(page: &str, shell: impl Fn(&str) -> Command) {
    let steps = steps(page);
    assert!(!steps.is_empty(), "the page has no commands");
    for step in steps {
        step.check(&shell);
    }
}

/// The commands of a page, in order.
pub fn steps(page: &str) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    for from_block_start in page.split("```console\n").skip(1) {
        for line in from_block_start.lines().take_while(|&line| line != "```") {
            match line.strip_prefix("$ ") {
                Some(command) => steps.push(Step { command, shown: String::new() }),
                None => {
                    steps.last_mut().expect("a block starts with a command").shown += &format!("{line}\n")
                }
            }
        }
    }
    steps
}

impl Step<'_> {
    fn check(&self, shell: impl Fn(&str) -> Command) {
        let expected = without_varying_parts(&self.shown);
        // A reader takes seconds between two commands, in which a short delay ends or a scheduler starts.
        // `why` changes nothing, so asking it again stands in for that wait.
        let may_repeat = self.command.starts_with("duemq why ");
        let started = Instant::now();
        loop {
            // A terminal shows both streams, in the order in which they were written.
            let output = shell(&format!("exec 2>&1; {}", self.command)).output().unwrap();
            let printed = String::from_utf8_lossy(&output.stdout);
            if without_varying_parts(&printed) == expected {
                let shows_error = self.shown.starts_with("duemq: ");
                assert_eq!(output.status.success(), !shows_error, "`{}`: {}", self.command, output.status);
                return;
            }
            assert!(
                may_repeat && started.elapsed() < DEADLINE,
                "The page shows:\n$ {}\n{}\nThe command printed:\n{printed}{}",
                self.command,
                self.shown,
                String::from_utf8_lossy(&output.stderr)
            );
            thread::sleep(RETRY_INTERVAL);
        }
    }
}

fn without_varying_parts(output: &str) -> String {
    let mut text = output.to_owned();
    for (pattern, stand_in) in VARYING_PARTS.iter() {
        text = pattern.replace_all(&text, *stand_in).into_owned();
    }
    text
}
