//! The addresses under which a store's messages have been given ids.

use std::net::SocketAddr;

use crate::limits;
use crate::offset_id::OffsetId;
use crate::record::codec::stored_as_fields;
use crate::units::Position;

/// The end of an address that the broker still has.
const IN_USE: Position = Position(u64::MAX);

/// One address of the broker, present or former.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct IdAddress {
    address: SocketAddr,
    /// Where the log ended when the broker gave the address up.
    /// An id with a later position is from whoever has the address now.
    end: Position,
}
stored_as_fields!(IdAddress { address, end });

/// The addresses that the broker has had, so that an id outlives a change of address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IdAddresses {
    /// The one that was used longest ago comes first.
    known: Vec<IdAddress>,
}
stored_as_fields!(IdAddresses { known });

impl IdAddresses {
    /// Notes the addresses of a start that goes on with the log at `log_end`, and forgets those beyond the limit.
    pub fn begin(&mut self, addresses: impl IntoIterator<Item = SocketAddr>, log_end: Position) {
        for former in self.known.iter_mut().filter(|known| known.end == IN_USE) {
            former.end = log_end;
        }
        for address in addresses {
            self.known.retain(|known| known.address != address);
            self.known.push(IdAddress { address, end: IN_USE });
        }
        self.known.drain(..self.known.len().saturating_sub(limits::ID_ADDRESSES));
    }

    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = SocketAddr> {
        self.known.iter().map(|known| known.address)
    }

    /// The position that `id` names, if the broker can have given it out.
    pub fn position_of(&self, id: &str) -> Option<Position> {
        let position_under =
            |known: &IdAddress| OffsetId::parse(known.address, id).filter(|&at| at < known.end);
        self.known.iter().rev().find_map(position_under)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(port: usize) -> SocketAddr {
        ([10, 0, 0, 1], port as u16).into()
    }

    fn knows(addresses: &IdAddresses, port: usize, position: u64) -> bool {
        addresses.position_of(OffsetId::new(address(port), Position(position)).as_str()).is_some()
    }

    #[test]
    fn a_former_address_holds_only_for_what_was_stored_before_it_was_given_up() {
        let mut addresses = IdAddresses::default();
        addresses.begin([address(1)], Position(0));
        addresses.begin([address(2)], Position(100));
        addresses.begin([address(2)], Position(200));
        assert!(knows(&addresses, 1, 99) && !knows(&addresses, 1, 100));
        assert!(knows(&addresses, 2, 0) && knows(&addresses, 2, 500) && !knows(&addresses, 3, 0));
        addresses.begin([address(1)], Position(300));
        assert!(knows(&addresses, 1, 500) && knows(&addresses, 2, 299) && !knows(&addresses, 2, 300));
    }

    #[test]
    fn only_the_address_that_was_used_longest_ago_is_forgotten() {
        let mut addresses = IdAddresses::default();
        for port in 0..=limits::ID_ADDRESSES {
            addresses.begin([address(port)], Position(100));
        }
        assert!(!knows(&addresses, 0, 1) && knows(&addresses, 1, 1));
    }
}
