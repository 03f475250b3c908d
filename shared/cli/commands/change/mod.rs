//! `duemq cancel` and `duemq reschedule`: changing pending messages by id, by key or by filter.

mod report;

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use duemq_admin::pending::{
    ChosenMessages, PendingFilter, PendingListing, act_on, find_pending, sum_results,
};
use duemq_admin::requests::levels_report;
use duemq_admin::text::message_count;
use duemq_admin::time_input::{parse_delay, parse_shift, parse_time};
use duemq_model::admin::{Action, ActionResult, MessageSelector, When};
use duemq_model::units::Time;
use indicatif::ProgressBar;
use serde_json::json;

use super::pending::{FilterArgs, print_pending_rows};
use crate::brokers::{BrokerConnection, BrokerConnections, FromBroker};
use crate::options::GlobalOptions;
use crate::prompt::confirm;

/// Which messages `duemq cancel` or `duemq reschedule` changes.
#[derive(clap::Args)]
pub struct ChangeArgs {
    /// Either of a message's ids. Without one, the filters choose
    id: Option<String>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask before changing what the filters choose
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

/// The due time that `duemq reschedule` gives.
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct NewTimeArgs {
    /// Due this long from now, as in 1h30m
    #[arg(long, value_name = "D", value_parser = parse_delay)]
    delay: Option<i64>,
    /// Due at this time, as in "2030-01-31 09:30"
    #[arg(long, value_name = "TIME", value_parser = parse_time, allow_hyphen_values = true)]
    at: Option<Time>,
    /// Due at once
    #[arg(long)]
    now: bool,
    /// Each due this much later than it was, or with a minus sign, sooner
    #[arg(long, value_name = "D", value_parser = parse_shift, allow_hyphen_values = true)]
    shift: Option<i64>,
}

impl NewTimeArgs {
    /// The request for this due time.
    pub fn action(&self) -> Action {
        let when = match (self.at, self.shift) {
            (Some(at), _) => When::AtMillis(at.millis_rounded_up()),
            (None, Some(shift)) => When::ShiftMillis(shift),
            // `--now` is no delay.
            (None, None) => When::InMillis(self.delay.unwrap_or(0)),
        };
        Action::Reschedule(when)
    }
}

/// Carries out `action` on the messages that `args` choose.
pub fn run(options: &GlobalOptions, args: &ChangeArgs, action: Action) -> Result<()> {
    let filter = args.filter.to_filter();
    ensure!(
        args.id.is_some() == filter.is_empty(),
        "give either a message's id or filters, such as -t TOPIC --key KEY"
    );
    ensure!(
        !matches!(action, Action::CancelWithRetries) || filter.has_only_topic_and_key(),
        "--retries goes with -t TOPIC --key KEY, and with no other filter"
    );
    let mut brokers = BrokerConnections::open(options, filter.topic.as_deref())?;
    let selector = match &args.id {
        Some(id) => Some(MessageSelector::Id(id.trim().into())),
        None if filter.has_only_topic_and_key() => filter.key_selector(),
        None => None,
    };
    if let (Some(MessageSelector::Key { topic, .. }), None) = (&selector, &options.namesrv) {
        brokers.add_neighbours(topic)?;
    }
    if let Some(MessageSelector::Id(id)) = &selector {
        brokers.keep_owner_of(id)?;
    }
    // A broker finds an id or a key itself, in the same step as it acts.
    if let Some(selector) = &selector
        && !args.dry_run
    {
        let results = brokers.ask_each(|broker| act_on(&mut broker.client, selector.clone(), action))?;
        return report::print(options, &brokers, action, &total_of(results));
    }

    if matches!(action, Action::Reschedule(_)) && selector.is_none() && !filter.held {
        refuse_to_lift_holds(&mut brokers, &filter)?;
    }
    let choices = choose(options, &mut brokers, &filter, selector)?;
    let verb = if matches!(action, Action::Cancel) { "cancel" } else { "reschedule" };
    let what = format!("{verb} {}", message_count(choices.count()));
    if args.dry_run {
        return preview(options, &mut brokers, &choices, &what);
    }
    if !args.yes && filter.key.is_none() {
        confirm(&what)?;
        brokers.reconnect()?;
    }
    change_chosen(options, &mut brokers, &choices, action)
}

/// A rescheduled message is no longer held, so a filter may take held messages only if it asks for them.
fn refuse_to_lift_holds(brokers: &mut BrokerConnections, filter: &PendingFilter) -> Result<()> {
    let among_held = PendingFilter { held: true, ..filter.clone() };
    let counts = brokers.ask_each(|BrokerConnection { client, .. }| {
        if levels_report(client)?.hold.holds.iter().all(|hold| hold.missing_from_ms.is_none()) {
            return Ok(0);
        }
        let listing = among_held.listing(client)?;
        Ok(ChosenMessages::choose(client, &among_held, listing)?.count())
    })?;
    let count: u64 = counts.iter().map(|count| count.value).sum();
    ensure!(
        count == 0,
        "nothing was changed: a hold covers {} of these, and a new due time would end that. \
         See `duemq hold`, or add --held to reschedule the held ones",
        message_count(count)
    );
    Ok(())
}

/// The chosen messages of each broker, by its name.
struct ChoicesByBroker(BTreeMap<Option<String>, ChosenMessages>);

impl ChoicesByBroker {
    fn count(&self) -> u64 {
        self.0.values().map(ChosenMessages::count).sum()
    }

    /// A broker is still connected only if it has made its choice.
    fn of(&self, broker: &BrokerConnection) -> &ChosenMessages {
        &self.0[&broker.name]
    }
}

/// Has each broker choose its messages. Finding none at all is an error.
fn choose(
    options: &GlobalOptions,
    brokers: &mut BrokerConnections,
    filter: &PendingFilter,
    selector: Option<MessageSelector>,
) -> Result<ChoicesByBroker> {
    ensure!(
        options.namesrv.is_none() || filter.limit.is_none(),
        "--limit counts within one broker, so it does not go with -n"
    );
    let chosen = brokers.ask_each(|BrokerConnection { client, .. }| {
        let listing = match &selector {
            Some(selector) => PendingListing::of_known(find_pending(client, selector.clone())?),
            None => filter.listing(client)?,
        };
        ChosenMessages::choose(client, filter, listing)
    })?;
    let choices = ChoicesByBroker(chosen.into_iter().map(|chosen| (chosen.broker, chosen.value)).collect());
    if choices.count() == 0 {
        brokers.finish(options)?;
        options.print_if_json(&json!({ "verdict": "unknown", "count": 0 }))?;
        bail!("nothing is pending that matches");
    }
    Ok(choices)
}

/// Shows the first few of each broker's messages, and says `what` would be done.
fn preview(
    options: &GlobalOptions,
    brokers: &mut BrokerConnections,
    choices: &ChoicesByBroker,
    what: &str,
) -> Result<()> {
    if !options.json {
        let samples =
            brokers.ask_each(|broker| choices.of(broker).sample_rows(&mut broker.client, broker.address))?;
        print_pending_rows(
            options,
            &samples.into_iter().flat_map(FromBroker::into_each).collect::<Vec<_>>(),
        )?;
    }
    let report = json!({ "verdict": "dry_run", "count": choices.count() });
    options.print(&report, |_| format!("This would {what}."))?;
    brokers.finish(options)
}

fn change_chosen(
    options: &GlobalOptions,
    brokers: &mut BrokerConnections,
    choices: &ChoicesByBroker,
    action: Action,
) -> Result<()> {
    let progress = ProgressBar::new(choices.count());
    let results = brokers
        .ask_each(|broker| choices.of(broker).act(&mut broker.client, action, |count| progress.inc(count)))?;
    progress.finish_and_clear();
    let total = total_of(results);
    report::print(options, brokers, action, &total)?;
    ensure!(total.too_late == 0, "too late for {}", message_count(total.too_late));
    Ok(())
}

fn total_of(results: Vec<FromBroker<ActionResult>>) -> ActionResult {
    sum_results(results.into_iter().map(|result| result.value))
}
