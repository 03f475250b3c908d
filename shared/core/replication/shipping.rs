//! Flow control on the link from ingest to the shipper.

use duemq_model::link::{SHIPMENTS_PER_RECEIPT, Shipment};
use duemq_model::units::Position;

/// Far fewer than the link holds, so a frozen shipper never blocks ingest.
const MAX_UNREAD_SHIPMENTS: usize = 2 * SHIPMENTS_PER_RECEIPT;

/// What the shipper has been told, and how much of that it has not confirmed.
#[derive(Default)]
pub(super) struct ShipperFeed {
    is_connected: bool,
    told: Shipment,
    unread: usize,
}

impl ShipperFeed {
    /// For a shipper that has just linked, and knows nothing.
    pub fn connected() -> ShipperFeed {
        ShipperFeed { is_connected: true, ..ShipperFeed::default() }
    }

    pub fn disconnect(&mut self) {
        self.is_connected = false;
    }

    pub fn note_receipt(&mut self) {
        self.unread = self.unread.saturating_sub(SHIPMENTS_PER_RECEIPT);
    }

    /// The end of the log, as far as the shipper knows.
    pub fn written(&self) -> Position {
        self.told.written
    }

    /// Says whether to send `shipment` now, and if so counts it as sent.
    pub fn admit(&mut self, shipment: Shipment, is_due: bool) -> bool {
        assert!(shipment.written >= self.told.written, "a leader's log only grows");
        let is_news = shipment.written != self.told.written || (is_due && shipment != self.told);
        if !is_news || !self.is_connected || self.unread >= MAX_UNREAD_SHIPMENTS {
            return false;
        }
        self.told = shipment;
        self.unread += 1;
        true
    }
}
