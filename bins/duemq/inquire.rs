//! `duemq why` and `duemq doctor` across hosts. Ingest runs `duemq inquire` beside its files, and passes on what that prints.

use anyhow::Result;
use duemq_model::diagnostics::InquiryResponse;
use duemq_remoting::codes::request;
use serde::{Deserialize, Serialize};

use crate::context::{Options, ask_each};
use crate::fleet::{Fleet, Of};
use crate::{doctor, why};

#[derive(Serialize, Deserialize)]
pub enum Question<Why, Doctor> {
    Why(Why),
    Doctor(Doctor),
}

pub fn ask(
    fleet: &mut Fleet,
    question: Question<&why::Arguments, &doctor::Arguments>,
) -> Result<Vec<Of<Vec<InquiryResponse>>>> {
    fleet.each(|member| Ok(ask_each(&mut member.client, request::INQUIRE, &[&question])?.remove(0)))
}

pub fn answer(options: &Options) -> Result<()> {
    let told = match serde_json::from_reader(std::io::stdin())? {
        Question::Why(arguments) => why::tell(options, &arguments)?,
        Question::Doctor(arguments) => vec![doctor::tell(options, &arguments)?],
    };
    Ok(serde_json::to_writer(std::io::stdout().lock(), &told)?)
}

/// Another host's text, safe for this terminal.
pub fn print(
    options: &Options,
    broker: Option<String>,
    InquiryResponse { json, text }: InquiryResponse,
) -> Result<()> {
    let lines: Vec<_> = text.lines().map(duemq_host::process::printable).collect();
    options.print(&Of { broker, value: json }, |told| told.label("\n", lines.join("\n") + "\n"))
}
