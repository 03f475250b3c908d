//! Asking `duemq why`, `duemq doctor` and the console.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use serde_json::Value;

use super::DEADLINE;
use super::broker::{Broker, DUEMQ};

impl Broker {
    /// Waits until the last message that `arguments` find has exactly these verdicts, and returns its story.
    #[track_caller]
    pub fn await_verdicts(&self, arguments: &[&str], expected: &[&str]) -> Value {
        let started = Instant::now();
        loop {
            let story = self.json(&[&["why"], arguments].concat()).pop().unwrap();
            if story["verdicts"].as_array().unwrap().iter().map(|verdict| &verdict["verdict"]).eq(expected) {
                return story;
            }
            assert!(started.elapsed() < DEADLINE, "expected {expected:?}: {story:#}");
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    }

    /// For one verdict, which has to say `words`.
    #[track_caller]
    pub fn await_verdict(&self, arguments: &[&str], expected: &str, words: &str) -> Value {
        let verdict = self.await_verdicts(arguments, &[expected])["verdicts"][0].take();
        assert!(verdict["text"].as_str().unwrap().contains(words), "{verdict}");
        verdict
    }

    /// Runs the command that a verdict or a finding suggests, as its reader would in a shell.
    #[track_caller]
    pub fn mend(&self, advice: &Value, more: &str) {
        let line = format!("duemq() {{ {DUEMQ} \"$@\"; }}; {} {more}", advice["command"].as_str().unwrap());
        let mut shell = std::process::Command::new("sh");
        let output = shell
            .args(["-c", &line])
            .env(duemq_host::process::Runtime::ENV, self.runtime().path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
    }

    /// The exit status and the findings, apart from those that depend on the host.
    pub fn doctor(&self) -> (i32, Vec<Value>) {
        let output = self.run(&["doctor", "--json", "--ignore", "dirty_pages,file_limit,disk"], b"");
        let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        let is_ours = |finding: &&Value| finding["check"] != "clock" || finding["severity"] != "note";
        (
            output.status.code().unwrap(),
            report["findings"].as_array().unwrap().iter().filter(is_ours).cloned().collect(),
        )
    }

    /// Waits until `duemq doctor` finds this, whatever else it finds.
    #[track_caller]
    pub fn await_finding(&self, check: &str, words: &str) -> Value {
        super::wait_for(words, || {
            let mut report: Value =
                serde_json::from_slice(&self.run(&["doctor", "--json"], b"").stdout).unwrap();
            let fits = |finding: &&mut Value| {
                finding["check"] == check && finding["text"].as_str().unwrap().contains(words)
            };
            report["findings"].as_array_mut().unwrap().iter_mut().find(fits).map(Value::take)
        })
    }

    /// `request` is the method, the path and any headers after that, each on its line. Gives the status and the body.
    pub fn http(&self, request: &str, body: &str) -> (u16, String) {
        let (line, headers) = request.split_once('\n').unwrap_or((request, ""));
        let host =
            if headers.contains("Host:") { String::new() } else { format!("Host: {}:5557\n", self.ip) };
        let head = format!("{line} HTTP/1.1\n{host}{headers}Content-Length: {}\n\n", body.len())
            .replace('\n', "\r\n");
        let (mut socket, mut answer) = (TcpStream::connect((self.ip, 5557)).unwrap(), String::new());
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        socket.write_all((head + body).as_bytes()).unwrap();
        socket.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
    }

    pub fn metric(&self, series: &str) -> Option<f64> {
        self.http("GET /metrics", "")
            .1
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }
}
