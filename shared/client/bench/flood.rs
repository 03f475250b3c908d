//! Producers that send as fast as they are answered. One thread serves them all, to leave the cores to the broker.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use duemq_host::clock::wall_time;
use duemq_model::units::Time;
use duemq_remoting::frame::Kind;
use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::course::{Course, Delay, Sender};
use crate::{Client, REPLY_TIMEOUT, succeeded};

#[derive(Clone, Copy, Debug)]
pub struct Flood {
    pub connections: usize,
    pub in_flight: usize,
    pub delay: Delay,
    pub body_len: usize,
    /// It ends at whichever of these comes first.
    pub most: u64,
    pub duration: Duration,
}

/// Of acknowledged sends.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub count: u64,
    pub took: Duration,
    pub last_due: Time,
}

impl Rate {
    pub fn per_second(&self) -> f64 {
        self.count as f64 / self.took.as_secs_f64()
    }
}

impl Flood {
    /// A refusal is an error.
    pub fn send(&self, course: &Course) -> Result<Rate> {
        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
        let mut clients =
            (0..self.connections).map(|_| course.target.connect()).collect::<Result<Vec<_>>>()?;
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        for (client, slot) in clients.iter().zip(0..) {
            epoll.add(client, EpollEvent::new(EpollFlags::EPOLLIN, slot))?;
        }
        let (mut sender, mut left, started) =
            (Sender::new(course, self.delay, self.body_len), self.most, Instant::now());
        let mut post = |client: &mut Client, wanted: u64| {
            let (count, now) =
                (if started.elapsed() < self.duration { wanted.min(left) } else { 0 }, wall_time());
            left -= count;
            (0..count).for_each(|_| sender.post(client, now));
            client.flush().map(|()| count)
        };
        let mut posted =
            clients.iter_mut().map(|client| post(client, self.in_flight as u64)).sum::<Result<u64, _>>()?;
        let (mut count, mut events) = (0, [EpollEvent::empty(); 256]);
        while count < posted {
            let ready = match epoll.wait(&mut events, EpollTimeout::try_from(REPLY_TIMEOUT)?) {
                Err(Errno::EINTR) => continue,
                ready => ready?,
            };
            ensure!(ready > 0, "the broker did not answer {} sends within 30 seconds", posted - count);
            for event in &events[..ready] {
                let client = &mut clients[event.data() as usize];
                let acknowledged = take_answers(client)?;
                count += acknowledged;
                posted += post(client, acknowledged)?;
            }
        }
        Ok(Rate { count, took: started.elapsed(), last_due: sender.last_due })
    }
}

/// Reads once, and counts the acknowledgements.
pub(super) fn take_answers(client: &mut Client) -> Result<u64> {
    let (mut count, mut outcome, started) = (0, Ok(()), Instant::now());
    let has_read = client.read_frames(REPLY_TIMEOUT, |frame| {
        if frame.kind == Kind::Reply && outcome.is_ok() {
            count += 1;
            outcome = succeeded(frame).map(drop);
        }
    })?;
    ensure!(
        has_read || started.elapsed() < REPLY_TIMEOUT,
        "the broker did not answer a send within 30 seconds"
    );
    outcome.map(|()| count).context("the broker refused a send")
}
