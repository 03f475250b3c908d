//! Which schedulers run.

use crate::broker::THREE_LEVELS;
use crate::host::{Host, eventually};

#[test]
fn a_level_that_left_the_table_keeps_its_scheduler_until_it_is_empty() {
    let host = Host::with_broker("messageDelayLevel=1s 1s 1s 1s");
    host.run("duemq pause --level 3; duemq send -t orders --level 3 last; duemq levels set --remap 1s");
    eventually("levels 1 and 3 run", || host.running_levels() == [1, 3].into());

    host.run("duemq resume --level 3");
    assert_eq!(host.consume_one("orders"), "last");
    eventually("level 3 has stopped", || host.running_levels() == [1].into());

    host.run("duemq levels set 1s 1s 1s");
    host.assert_delivers(3);
}

#[test]
fn timers_and_a_brake_have_their_schedulers() {
    let host = Host::with_broker(THREE_LEVELS);
    host.run("duemq send -t orders --delay 1h --key 7 moved; duemq pause -t orders");
    eventually("the brake's scheduler runs", || host.succeeds("systemctl is-active duemq-scheduler@held1"));
    host.run("systemctl restart duemq-ingest duemq-scheduler@timer");
    host.run("duemq reschedule -t orders --key 7 --now");
    eventually("it is held", || host.run("duemq pending --json").contains(r#""held":true"#));
    host.run("duemq resume -t orders");
    assert_eq!(host.consume_one("orders"), "moved");
    eventually("the brake's scheduler stops", || !host.succeeds("systemctl is-active duemq-scheduler@held1"));
    assert_eq!(host.run("journalctl -q -p err -u 'duemq*'"), "");
}

#[test]
fn a_stopped_scheduler_stays_stopped() {
    let host = Host::with_broker(THREE_LEVELS);
    host.run("systemctl stop duemq-scheduler@2; duemq send -t orders --level 2 held");
    host.replace("lanes", "KILL");
    host.replace("ingest", "KILL");
    host.run("systemctl restart duemq-ingest; systemctl restart duemq.target");
    // Once a new level runs, every chance to start level 2 has passed.
    host.edit_config("messageDelayLevel=1s 1s 1s 1s");
    host.run("systemctl restart duemq-ingest");
    host.assert_delivers(4);
    assert_eq!(host.running_levels(), [1, 3, 4].into());

    host.run("systemctl start duemq-scheduler@2");
    assert_eq!(host.consume_one("orders"), "held");
}

#[test]
fn a_masked_scheduler_holds_up_no_other() {
    let host = Host::with_broker("messageDelayLevel=1s");
    host.run("systemctl mask duemq-scheduler@2");
    host.edit_config(THREE_LEVELS);
    host.run("systemctl restart duemq-ingest");
    host.assert_delivers(3);
    host.run("systemctl unmask duemq-scheduler@2");
    host.assert_delivers(2);
}
