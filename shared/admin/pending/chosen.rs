//! Changing all the messages that a filter chooses.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use duemq_client::Client;
use duemq_model::admin::{Action, ActionResult, POSITIONS_PER_REQUEST, PendingMessage};
use duemq_model::units::Position;

use super::change::{act_on_positions, sum_results};
use super::filter::PendingFilter;
use super::listing::PendingListing;
use super::row::{PendingRow, describe_pending};
use crate::text::message_count;

/// How many of the chosen messages are kept in full, for a dry run to show.
const SAMPLE_LEN: usize = 10;
const MESSAGES_IN_FLIGHT: usize = 32 * POSITIONS_PER_REQUEST;

/// The messages of one broker that passed a filter, soonest due first.
///
/// All are chosen before any is changed, so a rescheduled message is not met a second time.
#[derive(Default)]
pub struct ChosenMessages {
    positions: Vec<Position>,
    sample: Vec<PendingMessage>,
}

impl ChosenMessages {
    /// Chooses what passes `filter` among the messages of `listing`.
    pub fn choose(
        client: &mut Client,
        filter: &PendingFilter,
        listing: PendingListing,
    ) -> Result<ChosenMessages> {
        let mut chosen = ChosenMessages::default();
        filter.visit_each_once(client, listing, |pending| {
            chosen.positions.push(pending.position);
            if chosen.sample.len() < SAMPLE_LEN {
                chosen.sample.push(pending);
            }
        })?;
        Ok(chosen)
    }

    /// How many messages were chosen.
    pub fn count(&self) -> u64 {
        self.positions.len() as u64
    }

    /// Describes the first few of the chosen messages. `broker` is the address in the broker's ids.
    pub fn sample_rows(&self, client: &mut Client, broker: SocketAddr) -> Result<Vec<PendingRow>> {
        let described = self.sample.iter().zip(describe_pending(client, &self.sample)?);
        Ok(described.map(|(pending, details)| PendingRow::new(broker, pending, &details)).collect())
    }

    /// Carries out `action` on all of them, and tells `on_progress` the size of each finished step.
    pub fn act(
        &self,
        client: &mut Client,
        action: Action,
        on_progress: impl Fn(u64),
    ) -> Result<ActionResult> {
        let mut total = ActionResult::default();
        let mut finished = 0;
        for positions in self.positions.chunks(MESSAGES_IN_FLIGHT) {
            let results = act_on_positions(client, positions, action).with_context(|| {
                format!(
                    "stopped after the {} that were due first; up to {} more may have changed",
                    message_count(finished),
                    positions.len()
                )
            })?;
            total = sum_results([total].into_iter().chain(results));
            finished += positions.len() as u64;
            on_progress(positions.len() as u64);
        }
        Ok(total)
    }
}
