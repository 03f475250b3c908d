//! Running `why` or `doctor` on other hosts.
//!
//! Each broker's ingest runs `duemq inquire` beside its files, and passes on what that prints. The two ends
//! may be different versions of duemq, so this JSON only ever gains fields.

use anyhow::Result;
use duemq_admin::requests::request_one;
use duemq_diagnosis::doctor::DoctorQuery;
use duemq_diagnosis::why::WhyQuery;
use duemq_model::diagnostics::InquiryResponse;
use duemq_remoting::codes::request;
use serde::{Deserialize, Serialize};

use crate::brokers::{BrokerConnections, FromBroker};

/// What a broker's host is asked to run.
#[derive(Serialize, Deserialize)]
pub enum InquiryRequest {
    Why(WhyQuery),
    Doctor(DoctorQuery),
}

/// Puts `inquiry` to every broker.
pub fn inquire(
    brokers: &mut BrokerConnections,
    inquiry: &InquiryRequest,
) -> Result<Vec<FromBroker<Vec<InquiryResponse>>>> {
    brokers.ask_each(|broker| request_one(&mut broker.client, request::INQUIRE, inquiry))
}
