//! `duemq cancel` and `duemq reschedule`.

use anyhow::{Context, Result, bail, ensure};
use duemq::lane::Lane;
use duemq::units::{Position, Time};
use duemq::wire::admin::{Act, Acted, Action, POSITIONS_PER_REQUEST, Pending, Target, Verdict, When};
use duemq::wire::client::Client;
use duemq::wire::codes::request;
use indicatif::ProgressBar;
use rustc_hash::FxHashSet;
use serde::Serialize;
use serde_json::json;

use super::filter::{self, Filter};
use super::listing::Listing;
use crate::context::{Options, ask_each, confirm, connect, local_time, messages};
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
    let config = options.config()?;
    let client = &mut connect(&config)?;
    let only_key = Filter { topic: filter.topic.clone(), key: filter.key.clone(), ..Filter::default() };
    let target = id
        .as_ref()
        .map(|id| Target::Id(id.trim().into()))
        .or(filter.key_target().filter(|_| *filter == only_key));
    if let Some(target) = target.clone().filter(|_| !dry_run) {
        return report(
            options,
            action,
            &ask_each(client, request::ACT, &[Act { target, action }])?.remove(0),
        );
    }
    let listing = match target {
        Some(target) => Listing::of(filter::find(client, target)?.pending),
        None => filter.listing(client)?,
    };
    let (positions, first) = choose(client, filter, listing)?;
    if positions.is_empty() {
        if options.json {
            options.print(&json!({ "verdict": "unknown", "count": 0 }), |_| String::new())?;
        }
        bail!("nothing is pending that matches");
    }
    let verb = if matches!(action, Action::Cancel) { "cancel" } else { "reschedule" };
    let what = format!("{verb} {}", messages(positions.len() as u64));
    if *dry_run {
        if !options.json {
            let details = filter::describe(client, &first)?;
            super::show(
                options,
                config.network.advertised()?,
                &first.into_iter().zip(details).collect::<Vec<_>>(),
            )?;
        }
        return options.print(&json!({ "verdict": "dry_run", "count": positions.len() }), |_| {
            format!("This would {what}.")
        });
    }
    if !yes && filter.key.is_none() {
        confirm(&what)?;

        *client = connect(&config)?;
    }
    let acted = act_on_all(client, &positions, action)?;
    report(options, action, &acted)?;
    ensure!(acted.too_late == 0, "too late for {}", messages(acted.too_late));
    Ok(())
}

/// The positions of all that pass the filter, and the first few in full.
fn choose(client: &mut Client, filter: &Filter, listing: Listing) -> Result<(Vec<Position>, Vec<Pending>)> {
    let (mut positions, mut first, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
    let mut take = |page: Vec<(Pending, _)>| {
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

fn act_on_all(client: &mut Client, positions: &[Position], action: Action) -> Result<Acted> {
    let (mut total, progress) = (Acted::default(), ProgressBar::new(positions.len() as u64));
    for many in positions.chunks(MESSAGES_IN_FLIGHT) {
        let acts: Vec<_> = many
            .chunks(POSITIONS_PER_REQUEST)
            .map(|few| Act { target: Target::Positions(few.into()), action })
            .collect();
        let stopped = || {
            format!(
                "stopped after the {} that were due first; up to {} more may have changed",
                messages(progress.position()),
                many.len()
            )
        };
        for acted in ask_each::<Acted>(client, request::ACT, &acts).with_context(stopped)? {
            total.done += acted.done;
            total.already_cancelled += acted.already_cancelled;
            total.too_late += acted.too_late;
            total.pending.extend(acted.pending.into_iter().take(total.pending.is_empty().into()));
        }
        progress.inc(many.len() as u64);
    }
    progress.finish_and_clear();
    Ok(total)
}

fn report(options: &Options, action: Action, acted: &Acted) -> Result<()> {
    let (count, due) = (messages(acted.done), acted.pending.first().map(|pending| pending.due));
    let (verdict, outcome) = match (acted.verdict(), action) {
        (Verdict::Done, Action::Cancel) => ("cancelled", Ok(format!("Cancelled {count}."))),
        (Verdict::Done, _) => {
            let (which, due) =
                (if acted.done > 1 { "the first " } else { "" }, due.map(local_time).unwrap_or_default());
            ("rescheduled", Ok(format!("Rescheduled {count}, {which}due at {due}.")))
        }
        (Verdict::AlreadyCancelled, Action::Cancel) => ("cancelled", Ok("Cancelled already.".into())),
        (Verdict::AlreadyCancelled, _) => {
            ("cancelled", Err("nothing was rescheduled: it has been cancelled"))
        }
        (Verdict::TooLate, _) => ("too_late", Err("too late: it has been released")),
        (Verdict::Unknown, _) => {
            ("unknown", Err("unknown: no such message was delayed here, or it has expired"))
        }
    };
    let Acted { done: count, already_cancelled, too_late, .. } = *acted;
    let report = Report { verdict, count, already_cancelled, too_late, due_ms: due.map(Time::millis) };
    let released = if count > 0 && too_late > 0 {
        format!(" {} had been released.", messages(too_late))
    } else {
        String::new()
    };
    if options.json || outcome.is_ok() {
        options.print(&report, |_| outcome.clone().unwrap_or_default() + &released)?;
    }
    outcome.map(drop).or_else(|cause| bail!(cause))
}
