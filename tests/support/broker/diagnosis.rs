//! Asking `duemq why` and `duemq doctor` about a broker.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use duemq_host::process::Runtime;
use serde_json::Value;

use super::{Broker, DUEMQ};
use crate::support::{DEADLINE, output_of, wait_for};

impl Broker {
    /// Waits until `duemq why` gives exactly these verdicts on the last message that `arguments` find.
    /// Returns its whole explanation.
    #[track_caller]
    pub fn await_verdicts(&self, arguments: &[&str], expected: &[&str]) -> Value {
        let started = Instant::now();
        loop {
            let explanation = self.json(&[&["why"], arguments].concat()).pop().unwrap();
            let verdicts = explanation["verdicts"].as_array().unwrap();
            if verdicts.iter().map(|verdict| &verdict["verdict"]).eq(expected) {
                return explanation;
            }
            assert!(started.elapsed() < DEADLINE, "expected {expected:?}: {explanation:#}");
            sleep(Duration::from_millis(50));
        }
    }

    /// Waits until `duemq why` gives just this one verdict, whose text has to contain `words`.
    /// Returns the verdict.
    #[track_caller]
    pub fn await_verdict(&self, arguments: &[&str], expected: &str, words: &str) -> Value {
        let verdict = self.await_verdicts(arguments, &[expected])["verdicts"][0].take();
        assert!(verdict["text"].as_str().unwrap().contains(words), "{verdict}");
        verdict
    }

    /// The exit status of `duemq doctor` and its findings, apart from those that depend on the host.
    pub fn doctor(&self) -> (i32, Vec<Value>) {
        let output = self.run(&["doctor", "--json", "--ignore", "dirty_pages,file_limit,disk"], b"");
        let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        let mut findings = report["findings"].as_array().unwrap().clone();
        findings.retain(|finding| finding["check"] != "clock" || finding["severity"] != "note");
        (output.status.code().unwrap(), findings)
    }

    /// Waits until `duemq doctor` has a finding of this check that contains `words`, whatever else it finds.
    #[track_caller]
    pub fn await_finding(&self, check: &str, words: &str) -> Value {
        let is_wanted =
            |finding: &&Value| finding["check"] == check && finding["text"].as_str().unwrap().contains(words);
        wait_for(words, || {
            let output = self.run(&["doctor", "--json"], b"");
            let report: Value = serde_json::from_slice(&output.stdout).unwrap();
            report["findings"].as_array().unwrap().iter().find(is_wanted).cloned()
        })
    }

    /// Runs the command that a verdict or a finding suggests, as its reader would in a shell.
    /// `suffix` goes at the end of the command line.
    #[track_caller]
    pub fn follow_advice(&self, advice: &Value, suffix: &str) {
        let suggested = advice["command"].as_str().unwrap();
        let script = format!("duemq() {{ {DUEMQ} \"$@\"; }}; {suggested} {suffix}");
        output_of(Command::new("sh").args(["-c", &script]).env(Runtime::ENV, self.runtime().path()));
    }
}
