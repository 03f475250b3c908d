//! `duemq-scheduler`: decides what is due in one lane.
//!
//! It keeps nothing. Ingest tells it which tickets are open, the lane's index tells it when they are
//! due, and ingest has the last word on every release.

mod lanes;
mod maps;
mod plan;

use std::os::fd::AsFd;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;

use duemq_host::clock::monotonic;
use duemq_host::link::{Link, Peer, Wake};
use duemq_host::process::{self, Location, Watchdog};
use duemq_model::lane::Lane;
use duemq_model::link::{FromScheduler, LaneView, Role, ToScheduler};
use duemq_model::units::Time;
use duemq_store::Store;
use nix::sys::time::TimeSpec;
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};

use plan::Plan;

/// Decides what is due in one delay level. `duemq up` or systemd runs one for each.
#[derive(Parser)]
#[command(name = "duemq-scheduler", version)]
struct Arguments {
    /// The level to serve, or `timer`
    #[arg(long, value_name = "N")]
    level: Lane,
    #[command(flatten)]
    location: Location,
}

fn main() -> ExitCode {
    let Arguments { level, location } = Arguments::parse();
    process::run(Role::Scheduler(level), || {
        let peer = Peer::start(Role::Scheduler(level), &location)?;
        peer.serve(|link, store| schedule(&peer, link, store, level))
    })
}

fn schedule(peer: &Peer, link: &Link<FromScheduler, ToScheduler>, store: &Store, lane: Lane) -> Result<()> {
    let mut schedule = lanes::of(store, lane);
    let timer = TimerFd::new(ClockId::CLOCK_BOOTTIME, TimerFlags::TFD_CLOEXEC)?;

    let (mut view, mut wake_at) = (LaneView::default(), None);
    let mut offered = false;
    loop {
        let Wake::Messages(messages) =
            peer.wait(link, (!offered).then(|| timer.as_fd()), Watchdog::INTERVAL)?
        else {
            return Ok(());
        };
        let (mut news, mut owes_answer) = (false, false);
        for message in messages {
            match message {
                ToScheduler::Taken(latest) => (view, offered, news) = (latest, false, true),
                ToScheduler::Changed(latest) if !offered => (view, owes_answer, news) = (latest, true, true),
                ToScheduler::Changed(_) => {}
            }
        }
        let now = view.now(monotonic());
        if offered || !(news || wake_at.is_some_and(|time| time <= now) || schedule.is_outdated()) {
            continue;
        }
        let reply = match schedule.plan(&view, now)? {
            Plan::Say(reply) => Some(reply),
            Plan::Wait(next_due) => {
                wake_at = next_due.into_iter().chain(schedule.read_ahead(&view, now)?).min();
                set_timer(&timer, wake_at, &view)?;
                owes_answer.then_some(FromScheduler::Seen)
            }
        };
        if let Some(reply) = reply {
            offered = !matches!(reply, FromScheduler::Seen);
            if link.send(reply).is_err() {
                return Ok(());
            }
        }
        if offered {
            schedule.read_ahead(&view, now)?;
        }
    }
}

/// On the clock that nobody can set: ingest watches the wall clock, and sends a new view when it steps.
fn set_timer(timer: &TimerFd, wake_at: Option<Time>, view: &LaneView) -> nix::Result<()> {
    let Some(time) = wake_at else { return timer.unset() };
    // Zero would turn the timer off.
    let left = time.since(view.now(monotonic())).max(Duration::from_micros(1));
    timer.set(Expiration::OneShot(TimeSpec::from_duration(left)), TimerSetTimeFlags::empty())
}
