//! Answers `duemq why` and `duemq doctor` from another host.
//! They read the broker's files, so a child process runs them here.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crossbeam::channel::{Receiver, Sender, unbounded};
use duemq_core::Caller;
use duemq_host::process::{Runtime, SUPERVISOR};
use duemq_model::limits;
use mio::Waker;

/// Less than the 30 s that the command line waits, so that it learns the cause.
const CHILD_TIMEOUT: Duration = Duration::from_secs(25);
const CHILD_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// The child is no part of the service, and signs its requests with the local secret.
const VARIABLES_NOT_INHERITED: [&str; 4] =
    ["NOTIFY_SOCKET", SUPERVISOR, "DUEMQ_ACCESS_KEY", "DUEMQ_SECRET_KEY"];

/// Who asked, and what the child printed or why it failed.
type Finished = (Caller, Result<Vec<u8>>);

/// Runs each inquiry in a child process, which a thread waits for. The core limits how many run at once.
pub struct Inquiries {
    /// The command line's binary.
    /// It is found at the start, because an upgrade takes this process's own file away.
    duemq: PathBuf,
    config_file: Option<PathBuf>,
    runtime_directory: PathBuf,
    waker: Arc<Waker>,
    sender: Sender<Finished>,
    finished: Receiver<Finished>,
}

impl Inquiries {
    pub fn new(config_file: Option<PathBuf>, runtime: &Runtime, waker: Arc<Waker>) -> io::Result<Inquiries> {
        let duemq = std::env::current_exe()?.with_file_name("duemq");
        let (sender, finished) = unbounded();
        Ok(Inquiries {
            duemq,
            config_file,
            runtime_directory: runtime.path().into(),
            waker,
            sender,
            finished,
        })
    }

    pub fn start(&self, caller: Caller, question: Vec<u8>) {
        let command = self.command();
        let sender = self.sender.clone();
        let waker = self.waker.clone();
        std::thread::spawn(move || {
            // Sending fails only when the process is ending.
            if sender.send((caller, ask(command, &question, CHILD_TIMEOUT))).is_ok() {
                waker.wake().expect("the waker's descriptor is open while it is held");
            }
        });
    }

    pub fn next_finished(&self) -> Option<Finished> {
        self.finished.try_recv().ok()
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.duemq);
        if let Some(file) = &self.config_file {
            command.arg("-c").arg(file);
        }
        command.arg("inquire").env(Runtime::ENV, &self.runtime_directory);
        for variable in VARIABLES_NOT_INHERITED {
            command.env_remove(variable);
        }
        command
    }
}

/// Runs the child with `question` for its input, and gives its output.
fn ask(mut command: Command, question: &[u8], timeout: Duration) -> Result<Vec<u8>> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot run duemq")?;
    // The core keeps a question short enough for a pipe, so this cannot block.
    let written = child.stdin.take().expect("it is piped").write_all(question);
    let stdout = child.stdout.take().expect("it is piped");
    let stderr = child.stderr.take().expect("it is piped");
    let answer = std::thread::spawn(move || read_up_to_a_frame(stdout));
    let errors = std::thread::spawn(move || read_up_to_a_frame(stderr));

    let status = wait_or_kill(child, timeout)?.with_context(|| {
        format!("the answer took more than {} s: run the command on the broker's host", timeout.as_secs())
    })?;
    let answer = answer.join().expect("reading does not panic")?;
    let errors = errors.join().expect("reading does not panic")?;
    ensure!(
        answer.len() < limits::FRAME,
        "the answer is larger than a frame: run the command on the broker's host"
    );
    ensure!(status.success(), "{}", String::from_utf8_lossy(&errors).trim().trim_start_matches("duemq: "));
    // A child that failed early has not read its question, and its own error says more.
    written?;
    Ok(answer)
}

fn read_up_to_a_frame(pipe: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.take(limits::FRAME as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// `None` if the child did not end in time.
fn wait_or_kill(mut child: Child, timeout: Duration) -> io::Result<Option<ExitStatus>> {
    let deadline = Instant::now() + timeout;
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(CHILD_POLL_INTERVAL);
    }
    child.kill()?;
    // A child that is stuck on the disk dies only when its read returns, and the
    // response cannot wait for that.
    std::thread::spawn(move || child.wait());
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_that_does_not_end_is_killed() {
        let directory = tempfile::tempdir().unwrap();
        let pid_file = directory.path().join("pid");
        let mut command = Command::new("sh");
        command.args(["-c", r#"echo $$ >"$0"; exec sleep 600"#]).arg(&pid_file);
        let error = ask(command, b"", Duration::from_secs(2)).unwrap_err();
        assert!(error.to_string().contains("more than 2 s"), "{error}");
        let process = PathBuf::from("/proc").join(std::fs::read_to_string(pid_file).unwrap().trim());
        let started = Instant::now();
        while process.exists() {
            assert!(started.elapsed() < Duration::from_secs(60), "the child lives on");
            std::thread::sleep(CHILD_POLL_INTERVAL);
        }
    }
}
