//! `duemq why` and `duemq doctor` read the broker's files. For one that runs on another host, a child process does that here.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use crossbeam::channel::{Receiver, Sender, unbounded};
use duemq::process::{Runtime, SUPERVISOR};
use duemq::wire::codes::{request, result};
use duemq::wire::{Frame, Refusal};

use super::Handled;
use crate::broker::Broker;
use crate::net::Caller;

const AT_ONCE: usize = 2;
/// It fits a pipe, so writing it cannot block.
const LONGEST_QUESTION: usize = 4096;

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
                result::ERROR,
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
            let _ = (finish.send((caller, ask(command, &question))), waker.wake());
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

fn ask(mut command: Command, question: &[u8]) -> anyhow::Result<Vec<u8>> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("cannot run duemq")?;
    let written = child.stdin.take().map(|mut input| input.write_all(question));
    let output = child.wait_with_output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("duemq: ")
    );
    Ok(written.transpose().map(|_| output.stdout)?)
}
