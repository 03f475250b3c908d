//! `duemq why`: where a message is, and what keeps it from each group.

use anyhow::Result;
use duemq_admin::text::local_time;
use duemq_diagnosis::why::{self, Explanation, VerdictKind, WhyQuery};
use duemq_model::diagnostics::InquiryResponse;
use serde::Deserialize;

use crate::brokers::{BrokerConnections, FromBroker};
use crate::inquiry::{InquiryRequest, inquire};
use crate::options::GlobalOptions;
use crate::output::printable_lines;

/// The arguments of `duemq why`.
#[derive(clap::Args)]
pub struct WhyArgs {
    /// Either of the message's ids: the client's msgId or the broker's offsetMsgId
    #[arg(required_unless_present = "key", conflicts_with_all = ["topic", "key"])]
    id: Option<String>,
    /// The topic that it was sent to
    #[arg(short, long, requires = "key")]
    topic: Option<String>,
    /// One of its business keys
    #[arg(long, requires = "topic")]
    key: Option<String>,
    /// Give the verdict for this consumer group only
    #[arg(short, long)]
    group: Option<String>,
}

/// Explains a message of this broker, or with `-n`, of whichever broker has it.
pub fn run(options: &GlobalOptions, WhyArgs { id, topic, key, group }: WhyArgs) -> Result<()> {
    let query = WhyQuery { id, topic, key, group };
    if options.namesrv.is_some() {
        return ask_cluster(options, query);
    }
    for (number, explanation) in why::explain(&options.broker(), &query)?.iter().enumerate() {
        let blank_line = if number > 0 { "\n" } else { "" };
        options
            .print(explanation, |explanation| format!("{blank_line}{}", describe_explanation(explanation)))?;
    }
    Ok(())
}

/// The brokers that have no trace of the message are shown only if none has.
fn ask_cluster(options: &GlobalOptions, query: WhyQuery) -> Result<()> {
    let is_by_key = query.topic.is_some();
    let mut brokers = BrokerConnections::open(options, query.topic.as_deref())?;
    let results = inquire(&mut brokers, &InquiryRequest::Why(query))?;
    let is_found = results.iter().flat_map(|result| &result.value).any(has_trace);
    for FromBroker { broker, value: responses } in results {
        for response in responses {
            if !is_found || has_trace(&response) || first_verdict(&response) == Some(VerdictKind::Refused) {
                print_response(options, broker.clone(), response)?;
            }
        }
    }
    brokers.finish(options)?;
    if !is_found && is_by_key {
        eprintln!("Note: only the brokers that have the topic now were asked. Ask by id to reach them all.");
    }
    Ok(())
}

/// Whether the broker has or had the message. A refusal does not count, as the producer then tries the next.
fn has_trace(response: &InquiryResponse) -> bool {
    let was_stored = matches!(
        first_verdict(response),
        Some(VerdictKind::Expired | VerdictKind::Damaged | VerdictKind::CancelMessage)
    );
    was_stored || !response.json["message"].is_null()
}

/// `None` also for a verdict that only a newer duemq knows.
fn first_verdict(response: &InquiryResponse) -> Option<VerdictKind> {
    VerdictKind::deserialize(&response.json["verdicts"][0]["verdict"]).ok()
}

/// Prints another host's result, made safe for this terminal.
fn print_response(options: &GlobalOptions, broker: Option<String>, response: InquiryResponse) -> Result<()> {
    let text = printable_lines(response.text.lines()) + "\n";
    options.print(&FromBroker { broker, value: response.json }, |result| result.label("\n", text))
}

/// An explanation as text for the terminal.
pub fn describe_explanation(Explanation { message, timeline, notes, verdicts }: &Explanation) -> String {
    let mut lines = Vec::new();
    if let Some(message) = message {
        lines.push(format!("Message {} in {}", message.msg_id, message.topic));
        if let Some(tag) = &message.tag {
            lines.push(format!("  tag   {tag}"));
        }
        if !message.keys.is_empty() {
            lines.push(format!("  keys  {}", message.keys.join(" ")));
        }
        lines.push(format!("  body  {}", message.body));
        lines.push(String::new());
        lines.extend(
            timeline.iter().map(|event| format!("{}  {}", local_time(event.time), event.text.english)),
        );
        lines.push(String::new());
    }
    lines.extend(notes.iter().map(|note| format!("Note: {}", note.text.english)));
    for verdict in verdicts {
        let whom = verdict.group.as_ref().map_or("Verdict".into(), |group| format!("Group {group}"));
        lines.push(format!("{whom}: {}", verdict.text.english));
        if let Some(command) = &verdict.command {
            lines.push(format!("  $ {command}"));
        }
    }
    printable_lines(lines)
}
