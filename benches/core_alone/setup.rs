//! What the core of a new store starts from.

use std::net::Ipv4Addr;

use duemq_core::{ClockStart, CoreSetup, UnansweredSends};
use duemq_host::config::ConfigSource;
use duemq_model::identity::BrokerIdentity;
use duemq_model::metrics::Metrics;
use duemq_model::segment::{FORMAT, SegmentHeader, StoreSecret};
use duemq_model::state::State;
use duemq_model::units::{MIB, Position, Time};

use super::core_settings::{fixed_settings, live_settings};

const DIRTY_BUDGET: u64 = 8 * MIB;

/// `settings` are lines of `broker.conf`.
pub fn new_setup(settings: &str) -> CoreSetup {
    let config = ConfigSource::of_file(None, settings.into()).parse().unwrap();
    let secret = StoreSecret(fastrand::u64(..));
    let address = (Ipv4Addr::LOCALHOST, 10911).into();
    let identity = BrokerIdentity::new(&config.cluster_name, &config.broker_name, address);
    let has_name_servers = false;
    CoreSetup {
        settings: fixed_settings(&config, identity, has_name_servers),
        live: live_settings(&config),
        dirty_budget: DIRTY_BUDGET,
        metrics: Metrics::in_memory(),
        seed: fastrand::u64(..),
        state: State::default(),
        last_ran: Time::default(),
        log_bytes: 0,
        header: SegmentHeader { format: FORMAT, secret, base: Position::default(), span: 0 },
        unanswered_sends: UnansweredSends::default(),
        ends_at_loss: None,
        clock: ClockStart { boot: 1, reached: None, lead: None, is_synchronised: true },
    }
}
