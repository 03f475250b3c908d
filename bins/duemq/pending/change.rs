//! `duemq cancel` and `duemq reschedule`.

use anyhow::{Context, Result, bail, ensure};
use duemq_client::Client;
use duemq_model::admin::{
    Action, ActionRequest, ActionResult, CancelVerdict, MessageSelector, POSITIONS_PER_REQUEST,
    PendingMessage, When,
};
use duemq_model::lane::Lane;
use duemq_model::units::{Position, Time};
use duemq_remoting::codes::request;
use indicatif::ProgressBar;
use rustc_hash::FxHashSet;
use serde::Serialize;
use serde_json::json;

use super::Shown;
use super::filter::{self, Filter};
use super::listing::Listing;
use crate::context::{Options, ask_each, confirm, local_time, messages};
use crate::fleet::{Fleet, Member, Of};
use crate::times;

const SHOWN_IN_A_DRY_RUN: usize = 10;
const MESSAGES_IN_FLIGHT: usize = 32 * POSITIONS_PER_REQUEST;

#[derive(clap::Args)]
pub struct Choice {
    /// Either of a message's ids. Without one, the filters choose
    id: Option<String>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask before changing what the filters choose
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct NewTime {
    /// Due this long from now, as in 1h30m
    #[arg(long, value_name = "D", value_parser = times::delay)]
    delay: Option<i64>,
    /// Due at this time, as in "2030-01-31 09:30"
    #[arg(long, value_name = "TIME", value_parser = times::time, allow_hyphen_values = true)]
    at: Option<Time>,
    /// Due at once
    #[arg(long)]
    now: bool,
    /// Each due this much later than it was, or with a minus sign, sooner
    #[arg(long, value_name = "D", value_parser = times::shift, allow_hyphen_values = true)]
    shift: Option<i64>,
}

impl NewTime {
    pub fn action(&self) -> Action {
        let at = self.at.map(|at| When::AtMillis(at.millis_rounded_up()));
        Action::Reschedule(
            at.or(self.shift.map(When::ShiftMillis)).unwrap_or(When::InMillis(self.delay.unwrap_or(0))),
        )
    }
}

#[derive(Serialize)]
struct Report {
    verdict: &'static str,
    count: u64,
    already_cancelled: u64,
    too_late: u64,
    /// Of the first message that was rescheduled.
    due_ms: Option<i64>,
}

pub fn run(options: &Options, choice: &Choice, action: Action) -> Result<()> {
    let Choice { id, dry_run, yes, filter } = choice;
    ensure!(
        id.is_some() == (*filter == Filter::default()),
        "give either a message's id or filters, such as -t TOPIC --key KEY"
    );
    let mut fleet = Fleet::reach(options, filter.topic.as_deref())?;
    let only_key = Filter { topic: filter.topic.clone(), key: filter.key.clone(), ..Filter::default() };
    let target = id
        .as_ref()
        .map(|id| MessageSelector::Id(id.trim().into()))
        .or(filter.key_target().filter(|_| *filter == only_key));
    if let Some(target) = target.clone().filter(|_| !dry_run) {
        let act = [ActionRequest { target, action }];
        let acted = fleet.each(|member| Ok(ask_each(&mut member.client, request::ACT, &act)?.remove(0)))?;
        return report(options, &fleet, action, &sum(acted.into_iter().map(|acted| acted.value)));
    }
    ensure!(
        options.namesrv.is_none() || filter.limit.is_none(),
        "--limit counts within one broker, so it does not go with -n"
    );
    let chosen = fleet.each(|Member { client, .. }| {
        let listing = match target.clone() {
            Some(target) => Listing::of(filter::find(client, target)?.pending),
            None => filter.listing(client)?,
        };
        choose(client, filter, listing)
    })?;
    let of = |member: &Member| {
        &chosen.iter().find(|chosen| chosen.broker == member.name).expect("it has answered").value
    };
    let count = chosen.iter().map(|chosen| chosen.value.0.len() as u64).sum();
    if count == 0 {
        fleet.finish(options)?;
        if options.json {
            options.print(&json!({ "verdict": "unknown", "count": 0 }), |_| String::new())?;
        }
        bail!("nothing is pending that matches");
    }
    let verb = if matches!(action, Action::Cancel) { "cancel" } else { "reschedule" };
    let what = format!("{verb} {}", messages(count));
    if *dry_run {
        if !options.json {
            let describe = |member: &mut Member| {
                let first = &of(member).1;
                let found = first.iter().cloned().zip(filter::describe(&mut member.client, first)?);
                Ok(found
                    .map(|found| Of {
                        broker: member.name.clone(),
                        value: Shown::new(member.address, &found),
                    })
                    .collect::<Vec<_>>())
            };
            super::show(
                options,
                &fleet.each(describe)?.into_iter().flat_map(|rows| rows.value).collect::<Vec<_>>(),
            )?;
        }
        options.print(&json!({ "verdict": "dry_run", "count": count }), |_| format!("This would {what}."))?;
        return fleet.finish(options);
    }
    if !yes && filter.key.is_none() {
        confirm(&what)?;
        fleet.redial()?;
    }
    let progress = ProgressBar::new(count);
    let acted = fleet.each(|member| {
        let positions = &of(member).0;
        act_on_all(&mut member.client, positions, action, &progress)
    })?;
    progress.finish_and_clear();
    let acted = sum(acted.into_iter().map(|acted| acted.value));
    report(options, &fleet, action, &acted)?;
    ensure!(acted.too_late == 0, "too late for {}", messages(acted.too_late));
    Ok(())
}

/// The positions of all that pass the filter, and the first few in full.
fn choose(
    client: &mut Client,
    filter: &Filter,
    listing: Listing,
) -> Result<(Vec<Position>, Vec<PendingMessage>)> {
    let (mut positions, mut first, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
    let mut take = |page: Vec<(PendingMessage, _)>| {
        for (pending, _) in page.into_iter().filter(|(pending, _)| seen.insert(pending.position)) {
            positions.push(pending.position);
            first.extend((first.len() < SHOWN_IN_A_DRY_RUN).then_some(pending));
        }
        Ok(())
    };
    filter.apply(client, listing, false, &mut take)?;
    // What fell due under a brake meanwhile has left the lanes that were being read.
    if *filter != Filter::default() && filter.key.is_none() && filter.limit.is_none() {
        let held = Listing::start(client, filter.topic.clone(), Lane::is_held)?;
        filter.apply(client, held, false, &mut take)?;
    }
    Ok((positions, first))
}

/// It keeps the first of the pending messages.
fn sum(parts: impl IntoIterator<Item = ActionResult>) -> ActionResult {
    parts.into_iter().fold(ActionResult::default(), |total, part| ActionResult {
        done: total.done + part.done,
        already_cancelled: total.already_cancelled + part.already_cancelled,
        too_late: total.too_late + part.too_late,
        pending: total
            .pending
            .into_iter()
            .chain(part.pending)
            .min_by_key(|pending| pending.due)
            .into_iter()
            .collect(),
    })
}

fn act_on_all(
    client: &mut Client,
    positions: &[Position],
    action: Action,
    progress: &ProgressBar,
) -> Result<ActionResult> {
    let mut total = ActionResult::default();
    for (number, many) in positions.chunks(MESSAGES_IN_FLIGHT).enumerate() {
        let acts: Vec<_> = many
            .chunks(POSITIONS_PER_REQUEST)
            .map(|few| ActionRequest { target: MessageSelector::Positions(few.into()), action })
            .collect();
        let stopped = || {
            format!(
                "stopped after the {} that were due first; up to {} more may have changed",
                messages((number * MESSAGES_IN_FLIGHT) as u64),
                many.len()
            )
        };
        total = sum([total].into_iter().chain(ask_each(client, request::ACT, &acts).with_context(stopped)?));
        progress.inc(many.len() as u64);
    }
    Ok(total)
}

fn report(options: &Options, fleet: &Fleet, action: Action, acted: &ActionResult) -> Result<()> {
    let (count, due) = (messages(acted.done), acted.pending.first().map(|pending| pending.due));
    let (verdict, outcome) = match (acted.verdict(), action) {
        (CancelVerdict::Done, Action::Cancel) => ("cancelled", Ok(format!("Cancelled {count}."))),
        (CancelVerdict::Done, _) => {
            let (which, due) =
                (if acted.done > 1 { "the first " } else { "" }, due.map(local_time).unwrap_or_default());
            ("rescheduled", Ok(format!("Rescheduled {count}, {which}due at {due}.")))
        }
        (CancelVerdict::AlreadyCancelled, Action::Cancel) => ("cancelled", Ok("Cancelled already.".into())),
        (CancelVerdict::AlreadyCancelled, _) => {
            ("cancelled", Err("nothing was rescheduled: it has been cancelled"))
        }
        (CancelVerdict::TooLate, _) => ("too_late", Err("too late: it has been released")),
        (CancelVerdict::Unknown, _) => {
            ("unknown", Err("unknown: no such message was delayed here, or it has expired"))
        }
    };
    // An absent broker may hold the message, or a second copy.
    let (verdict, outcome) = match fleet.absent.is_empty() {
        true => (verdict, outcome),
        false => ("incomplete", Ok(format!("Changed {count} on the brokers that answered."))),
    };
    let ActionResult { done: count, already_cancelled, too_late, .. } = *acted;
    let report = Report { verdict, count, already_cancelled, too_late, due_ms: due.map(Time::millis) };
    let released = if count > 0 && too_late > 0 {
        format!(" {} had been released.", messages(too_late))
    } else {
        String::new()
    };
    if options.json || outcome.is_ok() {
        options.print(&report, |_| outcome.clone().unwrap_or_default() + &released)?;
    }
    fleet.finish(options)?;
    outcome.map(drop).or_else(|cause| bail!(cause))
}
