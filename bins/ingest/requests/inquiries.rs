//! `duemq why` and `duemq doctor` read the broker's files. For one that runs on another host, a child process does that here.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use crossbeam::channel::{Receiver, Sender, unbounded};
use duemq_host::process::{Runtime, SUPERVISOR};
use duemq_model::limits;
use duemq_remoting::codes::{request, result};
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use crate::broker::Broker;
use crate::net::Caller;

const AT_ONCE: usize = 2;
/// It fits a pipe, so writing it cannot block.
const LONGEST_QUESTION: usize = 4096;
/// Less than the 30 s that the command line waits, so that it learns the cause.
const CHILD_TIMEOUT: Duration = Duration::from_secs(25);
const CHILD_POLL_INTERVAL: Duration = Duration::from_millis(5);

type Finished = (Caller, anyhow::Result<Vec<u8>>);

pub struct Inquiries {
    runtime: PathBuf,
    /// Found at the start, because an upgrade takes this process's own file away.
    duemq: PathBuf,
    running: usize,
    finish: Sender<Finished>,
    finished: Receiver<Finished>,
}

impl Inquiries {
    pub fn new(runtime: &Runtime) -> std::io::Result<Inquiries> {
        let ((finish, finished), duemq) = (unbounded(), std::env::current_exe()?.with_file_name("duemq"));
        Ok(Inquiries { runtime: runtime.path().into(), duemq, running: 0, finish, finished })
    }
}

impl Broker {
    pub(super) fn inquire(&mut self, caller: Caller, frame: &Frame) -> Handled {
        self.grant(caller).every_topic()?;
        if frame.body.len() > LONGEST_QUESTION {
            return Err(Refusal::new(
                result::OVER_LIMIT,
                format!("a question has at most {LONGEST_QUESTION} bytes"),
            ));
        } else if self.inquiries.running == AT_ONCE {
            return Err(Refusal::new(
                result::BUSY,
                format!("the broker is answering {AT_ONCE} such questions already"),
            ));
        }
        let mut command = Command::new(&self.inquiries.duemq);
        self.source.path.iter().for_each(|path| _ = command.arg("-c").arg(path));
        command.arg("inquire").env(Runtime::ENV, &self.inquiries.runtime);
        for variable in ["NOTIFY_SOCKET", SUPERVISOR, "DUEMQ_ACCESS_KEY", "DUEMQ_SECRET_KEY"] {
            command.env_remove(variable);
        }
        let (finish, question, waker) =
            (self.inquiries.finish.clone(), frame.body.to_vec(), self.waker.clone());
        self.inquiries.running += 1;
        std::thread::spawn(move || {
            let _ = (finish.send((caller, ask(command, &question, CHILD_TIMEOUT))), waker.wake());
        });
        Ok(())
    }

    pub fn answer_inquiries(&mut self) {
        while self.inquiries.running > 0
            && let Ok((caller, answer)) = self.inquiries.finished.try_recv()
        {
            self.inquiries.running -= 1;
            let answer = answer.map_err(|error| Refusal::new(result::ERROR, format!("{error:#}")));
            answer
                .and_then(|body| self.succeed(caller, &[], &body))
                .unwrap_or_else(|refusal| self.refuse(caller, request::INQUIRE, &refusal));
        }
    }
}

fn ask(mut command: Command, question: &[u8], timeout: Duration) -> anyhow::Result<Vec<u8>> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("cannot run duemq")?;
    let written = child.stdin.take().map(|mut input| input.write_all(question));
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
    Ok(written.transpose().map(|_| answer)?)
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
    // A child that is stuck on the disk dies only when its read returns, and the answer cannot wait for that.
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
