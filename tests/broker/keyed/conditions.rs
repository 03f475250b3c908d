//! The cancel with which a gateway finishes a replacement that another broker has stored.

use duemq_model::properties::{CANCEL_IF_PENDING, REPLACE_KEY};

use super::{CANCEL_ORDER, IN_AN_HOUR, submit};
use crate::support::broker::Broker;
use crate::support::messages::{position_in, send_with};

#[test]
fn a_cancel_that_is_meant_for_an_older_message_spares_its_replacement() {
    let broker = Broker::start("");
    let client = &mut broker.client();
    let [older, newer] = ["older", "newer"].map(|body| {
        position_in(&send_with(client, "t", &[(REPLACE_KEY, "order"), IN_AN_HOUR], body).unwrap())
    });
    for (position, taken) in [(older, 0), (newer, 1)] {
        let cancelled =
            submit(client, &[CANCEL_ORDER, (CANCEL_IF_PENDING, &position.to_string())], "").unwrap();
        assert_eq!(cancelled.number::<u64>("queueOffset").unwrap(), taken);
        assert_eq!(broker.pending(), 1 - taken);
    }
}
