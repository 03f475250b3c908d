//! `duemq export`: hands the pending messages to another broker.
//!
//! Each batch is claimed here, sent there, and only then closed here. After an interruption, the claim says which messages are in doubt.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use duemq_client::Client;
use duemq_host::clock::wall_time;
use duemq_host::process::{Runtime, printable};
use duemq_model::admin::{
    self, Action, ActionRequest, ActionResult, LevelsReport, POSITIONS_PER_REQUEST, PendingMessage,
};
use duemq_model::lane::Lane;
use duemq_model::migration::{Claim, POSITIONS_PER_CLAIM, SetClaim};
use duemq_model::offset_id::OffsetId;
use duemq_model::record::{Message, Record};
use duemq_model::units::{Position, Time};
use duemq_remoting::codes::request;
use duemq_store::log::Log;
use serde_json::json;

use super::target::{Delay, Target};
use super::{Other, progress_bar};
use crate::cluster::standing;
use crate::context::{Options, ask_each, confirm, connect, local_time, messages};
use crate::offline::open_log;
use crate::pending::Listing;
use crate::times;

const SHOWN_FOR_EACH_CAUSE: u64 = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// The name servers of the other broker
    #[arg(long, value_name = "HOST:PORT;…")]
    to: String,
    /// Its brokerName, if they know several
    #[arg(long, value_name = "NAME")]
    broker: Option<String>,
    /// What is due sooner than this stays, and is released here
    #[arg(long, value_name = "D", default_value = "1m", value_parser = times::delay)]
    soonest: i64,
    /// For a broker without timers: how much later than its due time a level may release a message
    #[arg(long, value_name = "D", default_value = "1m", value_parser = times::delay)]
    max_late: i64,
    /// Count what would go, list what would stay, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

struct Export<'a> {
    options: &'a Options,
    client: Client,
    address: SocketAddr,
    log: Log,
    target: Target,
    claim: Claim,
    levels: LevelsReport,
    soonest: Duration,
    /// How far this host's clock is ahead of the broker's time.
    held_back: Duration,
    exported: u64,
    /// They were released here while they were on their way.
    doubled: u64,
    /// By cause.
    staying: BTreeMap<String, u64>,
}

pub fn run(options: &Options, arguments: &Arguments) -> Result<()> {
    let config = options.config()?;
    let find = || Other::find(&config, &arguments.to, arguments.broker.as_deref(), |_| Ok(true));
    ensure!(
        arguments.soonest >= 1000,
        "--soonest is at least 1s, or a message could be released by both brokers"
    );
    let (mut client, runtime) = (connect(&config)?, Runtime::of_store(&config.store));
    ensure!(
        standing(&runtime).is_none_or(|standing| standing.is_leader),
        "this broker is a follower: export on the leader's host"
    );
    // A second export would take the first one's claim for that of an interrupted one.
    let lock = File::create(runtime.export_lock()).context("cannot write to the runtime directory")?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("another export is running"),
        locked => locked?,
    }
    if !arguments.yes && !arguments.dry_run {
        confirm(&format!("hand the pending messages to {}", printable(&find()?.name)))?;
    }
    let millis = |millis: i64| Duration::from_millis(millis.unsigned_abs());
    let levels: LevelsReport = client.call_json(request::LEVELS, &())?;
    let (claim, mut listing) = (
        client.call_json(request::CLAIM, &SetClaim::default())?,
        Listing::start(&mut client, None, |_| true)?,
    );
    let progress = progress_bar("Exporting", levels.pending())?;
    let mut export = Export {
        options,
        client,
        address: config.network.advertised()?,
        log: open_log(&config)?,
        target: Target::new(find()?, millis(arguments.max_late))?,
        claim,
        soonest: millis(arguments.soonest),
        held_back: millis(levels.clock_held_back_ms),
        exported: 0,
        doubled: 0,
        staying: BTreeMap::new(),
        levels,
    };
    let mut work = || {
        if !arguments.dry_run {
            export.settle_claim()?;
        }
        loop {
            let mut batch = Vec::new();
            while batch.len() < POSITIONS_PER_CLAIM
                && let Some(pending) = listing.next(&mut export.client, Time(i64::MAX))?
            {
                progress.inc(1);
                match export.delay_for(&pending)? {
                    Ok(_) => batch.push(pending.position),
                    Err(cause) => progress.suspend(|| export.leave(&pending, cause))?,
                }
            }
            match batch.len() {
                0 if arguments.dry_run => return Ok(()),
                0 => return export.set_claim(Vec::new()),
                count if arguments.dry_run => export.exported += count as u64,
                _ => export.send(batch)?,
            }
        }
    };
    work().context("the export is incomplete, and nothing is lost: run it again")?;
    progress.finish_and_clear();
    export.report(arguments.dry_run)
}

impl Export<'_> {
    fn id(&self, position: Position) -> String {
        OffsetId::new(self.address, position).as_str().into()
    }

    fn is_paused(&self, pending: &PendingMessage) -> bool {
        let LevelsReport { levels, timers, brakes, .. } = &self.levels;
        (pending.lane == Lane::TIMER && timers.paused)
            || levels.iter().any(|level| level.level == pending.lane.0 && level.lane.paused)
            || brakes.iter().any(|brake| brake.topic == pending.topic && brake.lane.paused)
    }

    fn delay_for(&mut self, pending: &PendingMessage) -> Result<Result<Delay, String>> {
        match pending.due.since(wall_time() - self.held_back) {
            _ if self.is_paused(pending) => {
                Ok(Err("its topic or level is paused, and the other broker would release it".into()))
            }
            left if left < self.soonest => Ok(Err("it is due soon, or overdue (--soonest)".into())),
            left => self.target.delay_for(&pending.topic, left),
        }
    }

    fn leave(&mut self, pending: &PendingMessage, cause: String) -> Result<()> {
        let (id, count) = (self.id(pending.position), self.staying.entry(cause.clone()).or_default());
        *count += 1;
        if !self.options.json && *count > SHOWN_FOR_EACH_CAUSE {
            return Ok(());
        }
        let row = json!({ "offset_msg_id": id, "topic": pending.topic, "due_ms": pending.due.millis(), "stays_because": cause });
        self.options.print(&row, |_| {
            printable(&format!("stays  {}  {}  {id}  {cause}", local_time(pending.due), pending.topic))
        })
    }

    fn set_claim(&mut self, positions: Vec<Position>) -> Result<()> {
        let claim = if positions.is_empty() {
            Claim::default()
        } else {
            Claim { target: self.target.other.name.clone(), positions }
        };
        let set = SetClaim { expected: std::mem::take(&mut self.claim), claim };
        self.claim = self.client.call_json(request::CLAIM, &set)?;
        ensure!(self.claim == set.claim, "another export is running");
        Ok(())
    }

    fn act(&mut self, positions: &[Position], action: Action) -> Result<Vec<ActionResult>> {
        let acts = positions
            .chunks(POSITIONS_PER_REQUEST)
            .map(|few| ActionRequest { target: admin::MessageSelector::Positions(few.into()), action });
        ask_each(&mut self.client, request::ACT, &acts.collect::<Vec<_>>())
    }

    /// As they are now, when nothing but their release can change them.
    fn claimed(&mut self) -> Result<Vec<PendingMessage>> {
        Ok(self
            .act(&self.claim.positions.clone(), Action::Find)?
            .into_iter()
            .flat_map(|found| found.pending)
            .collect())
    }

    fn hand_over(&mut self, positions: &[Position]) -> Result<()> {
        for acted in self.act(positions, Action::HandOver)? {
            self.exported += acted.done;
            self.doubled += acted.too_late;
        }
        Ok(())
    }

    /// Closes what an interrupted export has got to the other broker. The rest is sent in its turn.
    fn settle_claim(&mut self) -> Result<()> {
        let (earlier, log, mut there) = (&self.claim.target, self.log.clone(), Vec::new());
        ensure!(
            self.claim.positions.is_empty() || *earlier == self.target.other.name,
            "finish the interrupted export to {earlier} first"
        );
        for PendingMessage { position, topic, .. } in self.claimed()? {
            if let Some(message) = whole_message(&log, position)
                && self.target.has(&topic, &message, &self.id(position))?
            {
                there.push(position);
            }
        }
        self.hand_over(&there)
    }

    fn send(&mut self, positions: Vec<Position>) -> Result<()> {
        self.set_claim(positions)?;
        let (log, mut posted, mut taken) = (self.log.clone(), Vec::new(), Vec::new());
        for pending in self.claimed()? {
            match (self.delay_for(&pending)?, whole_message(&log, pending.position)) {
                (Ok(delay), Some(message)) => {
                    posted.push((
                        self.target.post(&pending.topic, &message, &self.id(pending.position), &delay)?,
                        pending,
                    ));
                    self.target.other.client.flush()?;
                }
                (Ok(_), None) => self.leave(&pending, "it is damaged".into())?,
                (Err(cause), _) => self.leave(&pending, cause)?,
            }
        }
        for (opaque, pending) in posted {
            match self.target.await_answer(opaque)? {
                Ok(()) => taken.push(pending.position),
                Err(cause) => self.leave(&pending, cause)?,
            }
        }
        self.hand_over(&taken)
    }

    fn report(&self, dry_run: bool) -> Result<()> {
        let (to, staying) = (&self.target.other.name, self.staying.values().sum::<u64>());
        let summary = json!({ "to": to, "dry_run": dry_run, "exported": self.exported, "staying": staying, "released_by_both": self.doubled });
        self.options.print(&summary, |_| {
            let causes = self.staying.iter().map(|(cause, count)| format!("{count} of them: {cause}."));
            let verb = if dry_run { "This would export" } else { "Exported" };
            let lines = [format!("{verb} {} to {to}. Staying here: {staying}.", messages(self.exported))]
                .into_iter()
                .chain(causes);
            lines.map(|line| printable(&line)).collect::<Vec<_>>().join("\n")
        })?;
        ensure!(
            self.doubled == 0,
            "{} fell due on the way, and both brokers release those",
            messages(self.doubled)
        );
        Ok(())
    }
}

fn whole_message(log: &Log, position: Position) -> Option<Message<'_>> {
    match log.read(position).filter(|stored| stored.body_is_intact())?.record {
        Record::Message(message) => Some(message),
        _ => None,
    }
}
