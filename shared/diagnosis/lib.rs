//! What a broker's files say about it, and the explanations that are drawn from them.
//!
//! Diagnosis reads the log, the indexes and the counter files itself, so it works while the broker is
//! stuck or stopped. Only refusals and who is connected have to come from ingest. Every sentence comes in
//! English and Chinese, and nothing here prints or parses arguments.

pub mod doctor;
pub mod holds;
mod ingest;
pub mod localized;
pub mod replicas;
pub mod view;
pub mod why;
