//! What having followers changes for a leader's requests.

use anyhow::Result;
use duemq_host::replication::connection::is_proof;
use duemq_model::link::Shipment;
use duemq_model::offset_id::OffsetId;
use duemq_model::units::{MIB, Position};
use duemq_remoting::codes::{request, result};
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use crate::broker::Broker;
use crate::net::Caller;
use crate::replication::CLIENT_ADDRESS;

pub(super) const WAITS: &str = "the broker waits for a replica";
/// Sends wait while the followers lack this much.
const MOST_UNCOPIED: u64 = 64 * MIB;

impl Broker {
    pub fn awaits_followers(&self) -> bool {
        self.replicas.as_ref().is_some_and(|it| it.followers.are_awaited())
    }

    pub fn followers_keep_up(&self) -> bool {
        !self.awaits_followers()
            || self.ledger.uncommitted() < MOST_UNCOPIED
            || self.refusal_for_replicas(request::SEND).is_some()
    }

    /// Every answer waits for a commit, so while there can be none, only the name service works.
    /// A send-back is carried out all the same, and its answer waits.
    pub(super) fn refusal_for_replicas(&self, code: i32) -> Option<String> {
        let cause = self.replicas.as_ref()?.followers.refusal(duemq_host::clock::monotonic())?;
        let is_for_names = matches!(
            code,
            request::ROUTE
                | request::CLUSTER
                | request::TOPIC_LIST
                | request::CLUSTER_TOPICS
                | request::FORWARDED
        );
        (!is_for_names && code != request::SEND_BACK).then(|| format!("{WAITS}: {cause}"))
    }

    /// Commits what the followers have, and lets them have what is new.
    pub fn ship(&mut self, is_due: bool) {
        let Some(replicas) = &mut self.replicas else { return };
        self.ledger.set_reach(replicas.followers.reach());
        let shipment = Shipment {
            written: self.ledger.written(),
            floor: self.ledger.log.end(),
            is_committed: self.ledger.is_confirmed(),
            compacted_up_to: self.retention.swept,
            snapshot: self.ledger.snapshot(),
            boot_offset: self.clock.mark().boot_offset,
        };
        replicas.ship(shipment, is_due);
    }

    pub fn review_replicas(&mut self) -> Result<()> {
        let Some(replicas) = &mut self.replicas else { return Ok(()) };
        replicas.review(self.ledger.log.end())?;
        Ok(())
    }

    /// A follower shows ids with its own address.
    pub(super) fn position_of(&self, id: &str) -> Option<Position> {
        let mut followers = self.replicas.iter().flat_map(|it| it.followers.addresses());
        self.ledger
            .state()
            .position_of(self.identity.address, id)
            .or_else(|| followers.find_map(|follower| OffsetId::parse(follower, id)))
    }

    /// Otherwise a follower's clients would have the rights of its address.
    pub(super) fn note_forwarded(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let (settings, client) = (&self.config.replication, frame.get(CLIENT_ADDRESS).unwrap_or_default());
        let is_proven = settings.ships
            && is_proof(frame.get("proof").unwrap_or_default(), settings, CLIENT_ADDRESS, client.as_bytes());
        match (self.clients.get(caller.client), client.parse()) {
            (Some(connection), Ok(client)) if is_proven => connection.peer = client,
            (Some(connection), _) => {
                connection.peer.set_ip(std::net::Ipv6Addr::UNSPECIFIED.into());
                return Err(Refusal::new(
                    result::NO_PERMISSION,
                    "a follower's request lacks the replicationSecret",
                ));
            }
            (None, _) => {}
        }
        self.answer_negative(caller, result::SUCCESS, "");
        Ok(())
    }
}
