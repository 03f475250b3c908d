//! The steps of an export: claim a batch, send it, and close what the other broker has taken.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duemq_admin::local::open_log;
use duemq_admin::message::offset_id;
use duemq_admin::pending::{PendingListing, act_on_positions};
use duemq_admin::requests::levels_report;
use duemq_client::Client;
use duemq_host::clock::wall_time;
use duemq_host::config::Config;
use duemq_model::admin::{Action, LevelsReport, PendingMessage};
use duemq_model::migration::{Claim, POSITIONS_PER_CLAIM, SetClaim};
use duemq_model::record::{Message, Record};
use duemq_model::state::HoldCause;
use duemq_model::units::Position;
use duemq_remoting::codes::request;
use duemq_store::log::Log;
use indicatif::ProgressBar;
use serde::Serialize;

use super::destination::{ExportDestination, ExportPlan};
use crate::progress::progress_bar;
use crate::remote::RemoteBroker;

/// What an export may do.
#[derive(Clone, Copy)]
pub struct ExportOptions {
    /// A message that is due sooner than this stays, so that the time on its way does not make it late.
    pub soonest: Duration,
    /// How much later than its due time a level of the other broker may release a message.
    pub max_late: Duration,
    pub dry_run: bool,
}

/// A message that is not exported. The fields' names are part of `--json`.
#[derive(Serialize)]
pub struct StayingMessage<'a> {
    pub due_ms: i64,
    pub offset_msg_id: String,
    #[serde(rename = "stays_because")]
    pub cause: &'a str,
    pub topic: &'a str,
    /// How many messages stay for this cause so far, with this one.
    #[serde(skip)]
    pub count_for_cause: u64,
}

/// What an export did, or would do.
#[derive(Default)]
pub struct ExportReport {
    pub exported: u64,
    /// The messages that were released here while they were on their way, because their hold was ended.
    pub released_by_both: u64,
    /// How many messages stay, by cause.
    pub staying: BTreeMap<String, u64>,
}

/// One run of an export.
pub struct Exporter<'a> {
    /// A connection to this broker.
    client: Client,
    /// The address in this broker's ids.
    address: SocketAddr,
    log: Log,
    listing: PendingListing,
    /// The lanes and brakes as they were at the start.
    levels: LevelsReport,
    /// The claim that this broker has, as far as this export knows.
    claim: Claim,
    destination: ExportDestination,
    options: ExportOptions,
    progress: ProgressBar,
    on_staying: &'a mut dyn FnMut(&StayingMessage) -> Result<()>,
    report: ExportReport,
}

impl<'a> Exporter<'a> {
    /// Prepares to export what is pending now.
    pub fn new(
        config: &Config,
        mut client: Client,
        to: RemoteBroker,
        options: ExportOptions,
        on_staying: &'a mut dyn FnMut(&StayingMessage) -> Result<()>,
    ) -> Result<Exporter<'a>> {
        let levels = levels_report(&mut client)?;
        // Replacing no claim by none changes nothing, and tells the claim of an interrupted export.
        let claim = client.call_json(request::CLAIM, &SetClaim::default())?;
        let listing = PendingListing::start(&mut client, None, |_| true)?;
        Ok(Exporter {
            client,
            address: config.network.advertised()?,
            // Opened after the listing has started, so that it has every message which is listed.
            log: open_log(config)?,
            listing,
            progress: progress_bar("Exporting", levels.pending())?,
            levels,
            claim,
            destination: ExportDestination::new(to, options.max_late)?,
            options,
            on_staying,
            report: ExportReport::default(),
        })
    }

    /// Exports batch after batch, or in a dry run only counts them.
    pub fn run(mut self) -> Result<ExportReport> {
        let finished = if self.options.dry_run { self.count_all() } else { self.export_all() };
        finished.context(
            "the export is incomplete, and nothing is lost: run it again, as this broker holds what was on its way until then",
        )?;
        self.progress.finish_and_clear();
        Ok(self.report)
    }

    fn count_all(&mut self) -> Result<()> {
        while let Some(batch) = self.next_batch()? {
            self.report.exported += batch.len() as u64;
        }
        Ok(())
    }

    fn export_all(&mut self) -> Result<()> {
        self.settle_earlier_claim()?;
        while let Some(positions) = self.next_batch()? {
            self.set_claim(Claim { target: self.destination.name().into(), positions })?;
            self.send_claimed()?;
        }
        self.set_claim(Claim::default())
    }

    /// The positions of the next messages that can go. `None` at the end of the listing.
    fn next_batch(&mut self) -> Result<Option<Vec<Position>>> {
        let mut batch = Vec::new();
        while batch.len() < POSITIONS_PER_CLAIM
            && let Some(pending) = self.listing.next(&mut self.client, None)?
        {
            self.progress.inc(1);
            match self.plan(&pending)? {
                ExportPlan::Send(_) => batch.push(pending.position),
                ExportPlan::Stay(cause) => self.leave(&pending, &cause)?,
            }
        }
        Ok((!batch.is_empty()).then_some(batch))
    }

    fn plan(&mut self, pending: &PendingMessage) -> Result<ExportPlan> {
        // The claim is this export's own hold.
        if pending.holds.iter().any(|&cause| cause != HoldCause::Export) {
            return Ok(ExportPlan::Stay(
                "a hold covers it, and the other broker would release it (duemq hold)".into(),
            ));
        }
        if self.levels.is_paused(pending) {
            return Ok(ExportPlan::Stay(
                "its topic or level is paused, and the other broker would release it".into(),
            ));
        }
        // The broker's time is behind this host's clock by a leap that it does not follow.
        let held_back = Duration::from_millis(self.levels.clock_held_back_ms.unsigned_abs());
        let time_left = pending.due.since(wall_time() - held_back);
        if time_left < self.options.soonest {
            return Ok(ExportPlan::Stay("it is due soon, or overdue (--soonest)".into()));
        }
        self.destination.plan(&pending.topic, time_left)
    }

    /// Counts and reports a message that stays here.
    fn leave(&mut self, pending: &PendingMessage, cause: &str) -> Result<()> {
        let count = self.report.staying.entry(cause.into()).or_default();
        *count += 1;
        let staying = StayingMessage {
            due_ms: pending.due.millis(),
            offset_msg_id: offset_id(self.address, pending.position),
            cause,
            topic: &pending.topic,
            count_for_cause: *count,
        };
        self.progress.suspend(|| (self.on_staying)(&staying))
    }

    fn set_claim(&mut self, claim: Claim) -> Result<()> {
        let change = SetClaim { expected: std::mem::take(&mut self.claim), claim };
        self.claim = self.client.call_json(request::CLAIM, &change)?;
        ensure!(self.claim == change.claim, "another export is running");
        Ok(())
    }

    /// The claimed messages as they are now, when nothing can cancel, reschedule or release them.
    fn claimed_messages(&mut self) -> Result<Vec<PendingMessage>> {
        let results = act_on_positions(&mut self.client, &self.claim.positions, Action::Find)?;
        Ok(results.into_iter().flat_map(|found| found.pending).collect())
    }

    /// Closes what an interrupted export has got to the other broker. The rest is sent in its turn,
    /// or is released here once the claim is replaced.
    fn settle_earlier_claim(&mut self) -> Result<()> {
        let earlier = &self.claim.target;
        ensure!(
            self.claim.positions.is_empty() || earlier == self.destination.name(),
            "finish the interrupted export to {earlier} first"
        );
        let mut arrived = Vec::new();
        for PendingMessage { position, topic, .. } in self.claimed_messages()? {
            if let Some(message) = intact_message(&self.log, position)
                && self.destination.has(&topic, &message, &offset_id(self.address, position))?
            {
                arrived.push(position);
            }
        }
        self.close_exported(&arrived)
    }

    fn send_claimed(&mut self) -> Result<()> {
        let mut sent = Vec::new();
        for pending in self.claimed_messages()? {
            let delay = match self.plan(&pending)? {
                ExportPlan::Send(delay) => delay,
                ExportPlan::Stay(cause) => {
                    self.leave(&pending, &cause)?;
                    continue;
                }
            };
            let Some(message) = intact_message(&self.log, pending.position) else {
                self.leave(&pending, "it is damaged")?;
                continue;
            };
            let id = offset_id(self.address, pending.position);
            let opaque = self.destination.send(&pending.topic, &message, &id, &delay)?;
            sent.push((opaque, pending));
        }
        let mut taken = Vec::new();
        for (opaque, pending) in sent {
            match self.destination.await_refusal(opaque)? {
                None => taken.push(pending.position),
                Some(cause) => self.leave(&pending, &cause)?,
            }
        }
        self.close_exported(&taken)
    }

    fn close_exported(&mut self, positions: &[Position]) -> Result<()> {
        for closed in act_on_positions(&mut self.client, positions, Action::HandOver)? {
            self.report.exported += closed.done;
            self.report.released_by_both += closed.too_late;
        }
        Ok(())
    }
}

fn intact_message(log: &Log, position: Position) -> Option<Message<'_>> {
    match log.read(position).filter(|stored| stored.body_is_intact())?.record {
        Record::Message(message) => Some(message),
        _ => None,
    }
}
