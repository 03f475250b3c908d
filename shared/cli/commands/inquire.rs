//! `duemq inquire`: what ingest runs for a `why` or `doctor` that was typed on another host.

use std::io;

use anyhow::Result;
use duemq_diagnosis::{doctor, why};
use duemq_model::diagnostics::InquiryResponse;
use serde::Serialize;
use serde_json::json;

use super::doctor::describe_doctor_report;
use super::why::describe_explanation;
use crate::inquiry::InquiryRequest;
use crate::options::GlobalOptions;

/// Reads an `InquiryRequest` from standard input, and prints each result both as JSON and as text.
pub fn run(options: &GlobalOptions) -> Result<()> {
    let broker = options.broker();
    let responses: Vec<_> = match serde_json::from_reader(io::stdin())? {
        InquiryRequest::Why(query) => {
            let explanations = why::explain(&broker, &query)?;
            explanations.iter().map(|explanation| response(explanation, describe_explanation)).collect()
        }
        InquiryRequest::Doctor(query) => {
            vec![response(&doctor::examine(&broker, &query)?, describe_doctor_report)]
        }
    };
    Ok(serde_json::to_writer(io::stdout().lock(), &responses)?)
}

fn response<T: Serialize>(result: &T, describe: fn(&T) -> String) -> InquiryResponse {
    InquiryResponse { json: json!(result), text: describe(result) }
}
