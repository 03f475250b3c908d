//! `duemq hold`: each hold's cause, what it covers and the way out.

use anyhow::Result;
use duemq_admin::holds::holds_report;
use duemq_admin::text::local_time_of_millis;
use duemq_diagnosis::holds::{ExplainedHold, ExplainedHolds};
use duemq_diagnosis::view::StoreView;
use serde::Serialize;

use crate::options::GlobalOptions;
use crate::output::printable_lines;

/// The holds, and who has told them. The fields' names are part of `--json`.
#[derive(Serialize)]
struct ShownHolds {
    #[serde(flatten)]
    holds: ExplainedHolds,
    /// False if the holds were read from the store's files.
    broker_answered: bool,
}

/// Prints the holds of a running broker, or else those that its store has.
pub fn run(options: &GlobalOptions) -> Result<()> {
    let broker = options.broker();
    let shown = match options.connect().and_then(|mut client| holds_report(&mut client)) {
        Ok(report) => ShownHolds {
            holds: ExplainedHolds::new(&report, &broker.command_prefix()),
            broker_answered: true,
        },
        Err(unanswered) => {
            let view = StoreView::read(&broker).map_err(|unread| unread.context(unanswered))?;
            ShownHolds { holds: view.holds(), broker_answered: false }
        }
    };
    options.print(&shown, |shown| {
        let mut paragraphs = describe_holds(&shown.holds);
        if paragraphs.is_empty() {
            paragraphs.push("There is no hold.".into());
        }
        if !shown.broker_answered {
            paragraphs
                .push("The broker does not answer, so this is from its log. A start may add a hold.".into());
        }
        paragraphs.join("\n\n")
    })
}

/// A paragraph for each hold, and one on what waits for them.
pub fn describe_holds(holds: &ExplainedHolds) -> Vec<String> {
    let waiting = holds.waiting_text().map(|text| text.english);
    holds.holds.iter().map(describe_hold).chain(waiting).collect()
}

fn describe_hold(hold: &ExplainedHold) -> String {
    printable_lines([
        heading(hold),
        format!("  {}", hold.reason.english),
        format!("  {}", hold.coverage.english),
        format!("  {}", hold.way_out.english),
        format!("  $ {}", hold.command),
    ])
}

/// The line that names a hold.
pub(super) fn heading(hold: &ExplainedHold) -> String {
    let since = hold.report.id.since_ms.map(|since| format!(", since {}", local_time_of_millis(since)));
    format!("HOLD: {}{}", hold.cause().name(), since.unwrap_or_default())
}
