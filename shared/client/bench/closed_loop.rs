//! A load that measures throughput: each reply lets the next send go.

use std::io;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use duemq_host::clock::wall_time;
use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::generator::MessageGenerator;
use super::sending::read_acknowledgements;
use super::{DelayPlan, SendReport, Workload};
use crate::{Client, REPLY_TIMEOUT};

/// Producers that send as fast as the broker replies.
/// One thread serves them all, to leave the cores to the broker.
#[derive(Clone, Copy, Debug)]
pub struct ClosedLoopLoad {
    pub connections: usize,
    /// The unacknowledged sends on each connection.
    pub in_flight: usize,
    pub delay: DelayPlan,
    pub body_len: usize,
    /// The load ends after so many messages or after `duration`, whichever comes first.
    pub max_messages: u64,
    pub duration: Duration,
}

impl ClosedLoopLoad {
    /// Runs the load, and returns when every send is acknowledged. A refusal is an error.
    pub fn send(&self, workload: &Workload) -> Result<SendReport> {
        raise_open_file_limit()?;
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        let mut clients = Vec::new();
        for index in 0..self.connections {
            let client = workload.target.connect()?;
            epoll.add(&client, EpollEvent::new(EpollFlags::EPOLLIN, index as u64))?;
            clients.push(client);
        }

        let generator = MessageGenerator::new(workload, self.delay, self.body_len);
        let mut run = ClosedLoopRun { load: self, generator, started: Instant::now(), posted: 0 };
        for client in &mut clients {
            run.post(client, self.in_flight as u64)?;
        }
        let mut acknowledged = 0;
        let mut events = [EpollEvent::empty(); 256];
        while acknowledged < run.posted {
            let ready = match epoll.wait(&mut events, EpollTimeout::try_from(REPLY_TIMEOUT)?) {
                Err(Errno::EINTR) => continue,
                ready => ready?,
            };
            ensure!(
                ready > 0,
                "the broker did not answer {} sends within {} seconds",
                run.posted - acknowledged,
                REPLY_TIMEOUT.as_secs()
            );
            for event in &events[..ready] {
                let client = &mut clients[event.data() as usize];
                let count = read_acknowledgements(client)?;
                acknowledged += count;
                run.post(client, count)?;
            }
        }
        Ok(SendReport { count: acknowledged, took: run.started.elapsed(), last_due: run.generator.last_due })
    }
}

/// A closed-loop load while it runs.
struct ClosedLoopRun<'a> {
    load: &'a ClosedLoopLoad,
    generator: MessageGenerator<'a>,
    started: Instant,
    /// The sends so far, on all connections.
    posted: u64,
}

impl ClosedLoopRun<'_> {
    /// Sends `wanted` messages, or as many of them as the load's limits still allow.
    fn post(&mut self, client: &mut Client, wanted: u64) -> io::Result<()> {
        if self.started.elapsed() >= self.load.duration {
            return Ok(());
        }
        let count = wanted.min(self.load.max_messages - self.posted);
        let now = wall_time();
        for _ in 0..count {
            self.generator.post(client, now);
        }
        self.posted += count;
        client.flush()
    }
}

/// Lets this process open as many connections as its hard limit allows, and returns that limit.
pub fn raise_open_file_limit() -> io::Result<u64> {
    let (_, hard_limit) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, hard_limit, hard_limit)?;
    Ok(hard_limit)
}
