//! Cancels and reschedules messages around the moment of their release, and works the topic's brake.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use crossbeam::channel::{Receiver, RecvTimeoutError};
use duemq_client::Client;
use duemq_host::clock::wall_time;
use duemq_model::admin::{Action, BrakeSet, CancelVerdict, MessageSelector, SetBrake, When};
use duemq_model::units::Time;
use duemq_remoting::Refusal;
use duemq_remoting::codes::{request, result};

use super::chaos::{TOPIC, reconnecting};
use super::messages::{act, key, send_with};
use super::promises::Meddled;

const STALE: Duration = Duration::from_millis(200);

/// `victims` are acknowledged messages, with about when they are due. Each one's id is also its key.
pub fn meddle(
    address: SocketAddr,
    seed: u64,
    victims: &Receiver<(Time, String)>,
) -> HashMap<String, Meddled> {
    let (mut random, mut plans) = (fastrand::Rng::with_seed(!seed), BTreeSet::<(Time, String)>::new());
    let mut meddled = HashMap::<String, Meddled>::new();
    reconnecting(address, |client| {
        loop {
            let wait = plans.first().map_or(Duration::from_millis(50), |(time, _)| time.since(wall_time()));
            match victims.recv_timeout(wait) {
                Ok((due, id)) => drop(plans.insert((due.plus_millis(random.i64(-20..10)), id))),
                Err(RecvTimeoutError::Disconnected) if plans.is_empty() => return pause(client, false),
                Err(_) => {}
            }
            plans.extend(victims.try_iter().map(|(due, id)| (due.plus_millis(random.i64(-20..10)), id)));
            // After a stall, working off old plans would keep every later one from racing its release.
            plans.retain(|(time, id)| wall_time().since(*time) < STALE || meddled.contains_key(id));
            let Some((time, id)) = plans.first().filter(|(time, _)| *time <= wall_time()).cloned() else {
                continue;
            };
            // Chosen by the id, so that a request without an answer is made again.
            let (choice, record) = (crc32fast::hash(id.as_bytes()), meddled.entry(id.clone()).or_default());
            let target = if choice & 4 == 0 { MessageSelector::Id(id.clone()) } else { key(TOPIC, &id) };
            let due = Time::from_millis(time.millis() + 300);
            let moves = choice % 4 == 0 && record.rescheduled.is_none();
            let action =
                if moves { Action::Reschedule(When::AtMillis(due.millis())) } else { Action::Cancel };
            let answer = match choice % 4 {
                1 => send_with(client, TOPIC, &[("DUEMQ_CANCEL_KEY", &id)], "cancel")
                    .map(|_| CancelVerdict::Done),
                _ => act(client, target, action).map(|acted| acted.verdict()),
            };
            let verdict = match answer
                .as_ref()
                .map_err(|error| error.downcast_ref::<Refusal>().map(|refusal| refusal.code))
            {
                Err(Some(result::BUSY)) => continue,
                Err(Some(result::ILLEGAL_OPERATION)) => CancelVerdict::TooLate,
                Err(Some(result::NOT_FOUND)) => CancelVerdict::Unknown,
                _ => answer?,
            };
            plans.remove(&(time, id.clone()));
            if moves {
                record.rescheduled = Some((due, verdict));
                plans.extend((choice & 8 == 0).then_some((due, id)));
            } else {
                record.cancelled = Some(verdict);
            }
            if random.u8(..20) == 0 {
                pause(client, random.u8(..4) == 0)?;
            }
        }
    });
    meddled
}

fn pause(client: &mut Client, paused: bool) -> Result<()> {
    client
        .call_json::<BrakeSet>(request::BRAKE, &SetBrake::PauseTopic { topic: TOPIC.into(), paused })
        .map(drop)
}
