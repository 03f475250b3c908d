//! Sends, cancels and consumes while processes are killed, frozen and restarted. The seed fixes the order of faults.

use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use anyhow::{Context, Result};
use crossbeam::channel::{Sender, unbounded};
use duemq_client::{Client, OutgoingMessage, PullRequest, PullResult, succeeded};
use duemq_host::clock::wall_time;
use duemq_model::admin::{BrakeSet, LevelsReport, SetBrake};
use duemq_model::link::Role;
use duemq_model::units::Time;
use duemq_remoting::Refusal;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Kind;
use nix::sys::signal::{Signal, kill};

use super::broker::Broker;
use super::meddler::meddle;
use super::messages::{join, pull};
use super::promises::{History, Seen, Sent};
use super::{DEADLINE, wait_until};

pub const TOPIC: &str = "chaos";
const GROUP: &str = "chaos";
const QUEUES: u16 = 4;
const PRODUCERS: u64 = 3;
const IN_FLIGHT: usize = 8;

pub struct Chaos<'a> {
    pub seed: u64,
    pub kills: u32,
    pub power_cuts: u32,
    /// Throws away what the disk was not told to keep. The broker is dead when it is called.
    pub cut_power: &'a dyn Fn(),
}

pub fn number_from_env<T: std::str::FromStr>(name: &str, default: T) -> T {
    std::env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

/// Tells the clients to finish, also when a check fails.
struct Finish<'a>(&'a AtomicBool);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Chaos<'_> {
    pub fn run(&self, broker: &mut Broker) {
        let history = record(broker.address(), self.seed, || self.make_faults(broker));
        judge(&history, broker);
        broker.assert_no_error();
    }

    /// Returns the times of the power cuts.
    fn make_faults(&self, broker: &mut Broker) -> Vec<Time> {
        let mut random = fastrand::Rng::with_seed(self.seed);
        let (mut kills, mut cuts) = (0, Vec::new());
        while kills < self.kills || cuts.len() < self.power_cuts as usize {
            sleep(Duration::from_millis(random.u64(..150)));
            let role =
                if random.u8(..3) == 0 { Role::Ingest } else { random.choice(broker.roles()).unwrap() };
            if cuts.len() < self.power_cuts as usize
                && kills * self.power_cuts >= self.kills * cuts.len() as u32
                && random.bool()
            {
                broker.crash();
                cuts.push(wall_time());
                (self.cut_power)();
                broker.up();
                continue;
            }
            match random.u8(..20) {
                0 => {
                    broker.crash();
                    broker.up();
                }
                1..=2 => drop(broker.signal(role, Signal::SIGTERM)),
                3..=6 => {
                    let pid = broker.signal(role, Signal::SIGSTOP);
                    sleep(Duration::from_millis(random.u64(..300)));
                    let _ = kill(pid, if random.bool() { Signal::SIGCONT } else { Signal::SIGKILL });
                }
                _ => {
                    broker.signal(role, Signal::SIGKILL);
                    kills += 1;
                }
            }
        }
        cuts
    }
}

/// What clients see of the broker at `address` during `make_faults`, which returns the times of its power cuts.
pub fn record(address: SocketAddr, seed: u64, make_faults: impl FnOnce() -> Vec<Time>) -> History {
    println!("chaos with DUEMQ_SEED={seed}");
    let client = || Client::connect(address).unwrap();
    client().update_topic(TOPIC, QUEUES, 6).unwrap();
    // It keeps the scheduler of the topic's brake among the processes.
    client()
        .call_json::<BrakeSet>(
            request::BRAKE,
            &SetBrake::Throttle { topic: TOPIC.into(), per_second: 100_000 },
        )
        .unwrap();
    let (faults_are_over, all_is_released) = (&AtomicBool::new(false), &AtomicBool::new(false));
    let (sent, seen, power_cuts, meddled) = scope(|scope| {
        let (nominate, victims) = unbounded();
        let (stop_producers, stop_consumer) = (Finish(faults_are_over), Finish(all_is_released));
        let producers: Vec<_> = (0..PRODUCERS)
            .zip(std::iter::repeat_n(nominate, PRODUCERS as usize))
            .map(|(id, nominate)| scope.spawn(move || produce(address, seed, id, faults_are_over, &nominate)))
            .collect();
        let meddler = scope.spawn(move || meddle(address, seed, &victims));
        let consumer = scope.spawn(move || consume(address, all_is_released));
        let power_cuts = make_faults();
        drop(stop_producers);
        let sent = producers.into_iter().flat_map(|producer| producer.join().unwrap()).collect();
        let meddled = meddler.join().unwrap();
        wait_until("every message to be released", || {
            client().call_json::<LevelsReport>(request::LEVELS, &()).is_ok_and(|levels| levels.pending() == 0)
        });
        drop(stop_consumer);
        (sent, consumer.join().unwrap(), power_cuts, meddled)
    });
    let stored = (0..QUEUES).flat_map(|queue| read_queue(&mut client(), queue)).collect();
    History { sent, seen, stored, power_cuts, meddled, clock_error: Duration::ZERO }
}

pub fn judge(history: &History, broker: &Broker) {
    let config = broker.config();
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| history.check(&config))) {
        // A broken promise names its message first.
        let key = panic.downcast_ref::<String>().and_then(|text| text.split(' ').next()).unwrap_or_default();
        let records = broker.run(&["dump", "--key", key], b"").stdout;
        eprintln!("{}Power cuts: {:?}", String::from_utf8_lossy(&records), history.power_cuts);
        resume_unwind(panic);
    }
    broker.json(&["verify"]);
}

/// Runs `session` on one connection after another. A lost connection is expected; a refusal is not, unless a replica is missing.
pub fn reconnecting(address: SocketAddr, mut session: impl FnMut(&mut Client) -> Result<()>) {
    let mut absences = 0;
    loop {
        let connected = Client::connect(address).inspect(|_| absences = 0);
        match connected.context("cannot connect").and_then(|mut client| session(&mut client)) {
            Ok(()) => return,
            Err(error) => match error.downcast_ref::<Refusal>() {
                Some(Refusal { code, cause }) => assert!(
                    *code == result::UNAVAILABLE
                        && ["a replica", "a follower"].iter().any(|words| cause.contains(words)),
                    "{cause}"
                ),
                None => assert!(error.is::<std::io::Error>(), "{error:#}"),
            },
        }
        absences += 1;
        assert!(absences * Duration::from_millis(5) < DEADLINE, "the broker stays away");
        sleep(Duration::from_millis(5));
    }
}

/// Like a stock client, it sends again what was not answered, under the same id. The flag numbers the attempts.
fn produce(
    address: SocketAddr,
    seed: u64,
    producer: u64,
    finish: &AtomicBool,
    nominate: &Sender<(Time, String)>,
) -> Vec<Sent> {
    let mut random = fastrand::Rng::with_seed(seed ^ (producer + 1) << 32);
    let (mut done, mut unanswered) = (Vec::new(), VecDeque::<Sent>::new());
    let post = |client: &mut Client, sent: &mut Sent| {
        let (key, millis) =
            (sent.key(), sent.delay.map(|delay| delay.as_millis().to_string()).unwrap_or_default());
        let properties = join(&[
            ("UNIQ_KEY", &key),
            ("KEYS", &key),
            ("DELAY", &sent.level.to_string()),
            ("TIMER_DELAY_MS", &millis),
        ]);
        let send = OutgoingMessage {
            topic: TOPIC,
            queue: sent.queue.into(),
            properties: &properties,
            body: &sent.body(),
            ..OutgoingMessage::default()
        };
        sent.attempts += 1;
        client.post_send_as(Kind::Request, &send, sent.attempts, wall_time().millis());
    };
    reconnecting(address, |client| {
        unanswered.iter_mut().for_each(|sent| post(client, sent));
        while !(finish.load(Ordering::Relaxed) && unanswered.is_empty()) {
            if unanswered.is_empty() {
                sleep(Duration::from_millis(random.u64(..4)));
                for _ in 0..random.usize(1..=IN_FLIGHT) {
                    let (number, level, queue) =
                        ((done.len() + unanswered.len()) as u64, random.u8(..=2), random.u16(..QUEUES));
                    let size =
                        if random.u16(..500) == 0 { random.usize(..100_000) } else { random.usize(..200) };
                    let mut sent = Sent {
                        producer,
                        number,
                        level,
                        delay: (level == 0 && random.bool())
                            .then(|| Duration::from_millis(random.u64(..1500))),
                        queue,
                        size,
                        first_sent: wall_time(),
                        answered: Time(0),
                        attempts: 0,
                    };
                    post(client, &mut sent);
                    unanswered.push_back(sent);
                }
            }
            succeeded(client.receive(DEADLINE)?.context("a send got no answer")?)?;
            let sent = Sent { answered: wall_time(), ..unanswered.pop_front().unwrap() };
            // One that was resent may have a twin, and then a cancel has no one right answer.
            if (sent.level > 0 || sent.delay.is_some()) && sent.attempts == 1 && random.u8(..20) == 0 {
                let delay = sent.delay.unwrap_or(Duration::from_secs(sent.level.into()));
                let _ = nominate.send((sent.first_sent + delay, sent.key()));
            }
            done.push(sent);
        }
        Ok(())
    });
    done
}

fn consume(address: SocketAddr, finish: &AtomicBool) -> Vec<Seen> {
    let (mut seen, mut next, mut committed) = (Vec::new(), [0; QUEUES as usize], [0; QUEUES as usize]);
    reconnecting(address, |client| {
        let mut pulls = HashMap::new();
        let mut idle: Vec<_> = (0..QUEUES).collect();
        for queue in 0..QUEUES {
            let stored = client.committed_offset(GROUP, TOPIC, queue)?.unwrap_or(0);
            assert!(stored >= committed[usize::from(queue)], "an acknowledged offset was lost");
        }
        while !finish.load(Ordering::Relaxed) {
            for queue in idle.drain(..) {
                let hold = Duration::from_millis(500);
                pulls.insert(
                    client.post_pull(&PullRequest { queue, hold, ..pull(TOPIC, next[usize::from(queue)]) }),
                    queue,
                );
            }
            let reply = client.receive(DEADLINE)?.context("a pull got no answer")?;
            let (arrived, queue) = (wall_time(), pulls.remove(&reply.opaque).unwrap());
            let pulled = PullResult::from_reply(reply)?;
            assert_ne!(pulled.code, result::OFFSET_MOVED, "a queue lost messages that had been delivered");
            seen.extend(pulled.messages.iter().map(|message| Seen::new(message, arrived)));
            next[usize::from(queue)] = pulled.next_offset;
            if pulled.next_offset % 16 == 0 {
                client.commit(Kind::Request, GROUP, TOPIC, queue, pulled.next_offset)?;
                committed[usize::from(queue)] = pulled.next_offset;
            }
            idle.push(queue);
        }
        Ok(())
    });
    seen
}

fn read_queue(client: &mut Client, queue: u16) -> Vec<Seen> {
    let mut stored = Vec::new();
    loop {
        let pulled = client.pull(&PullRequest { queue, ..pull(TOPIC, stored.len() as u64) }).unwrap();
        match pulled.code {
            result::NOTHING_NEW => return stored,
            code => assert!(
                code == result::SUCCESS
                    && pulled.next_offset == (stored.len() + pulled.messages.len()) as u64
            ),
        }
        stored.extend(pulled.messages.iter().map(|message| Seen::new(message, wall_time())));
    }
}
