//! Each case plays some events of the clock, and checks the broker's time and when its messages are due.

use duemq_model::entry::{Entry, Parked};
use duemq_model::lane::{Lane, Ticket};
use duemq_model::record::Record;
use duemq_model::units::Monotonic;

use super::*;

const HOUR: i64 = 3600;
const START: i64 = 1_000_000;

/// A host with a broker on it. Times are in seconds, and the first reading of the wall clock is `START`.
struct Host {
    now: Now,
    boot: u64,
    state: State,
    clock: Clock,
}

impl Host {
    fn new() -> Host {
        let now = Now { wall: Time(START * SECOND), monotonic: Monotonic(10 * SECOND) };
        let start = ClockStart { boot: 1, reached: None, lead: None, is_synchronised: false };
        let state = State::default();
        let clock = Clock::start(&state, start, Duration::from_secs(60), now);
        let mut host = Host { now, boot: 1, state, clock };
        host.log();
        host
    }

    fn log(&mut self) {
        self.state.apply(&Record::Clock(self.clock.mark()));
        if let Some(doubts) = self.clock.changed_doubts(&self.state) {
            self.state.apply(&Record::Doubts(doubts));
        }
    }

    fn wait(&mut self, seconds: i64) {
        self.now.monotonic.0 += seconds * SECOND;
        self.step(seconds);
    }

    fn step(&mut self, seconds: i64) {
        self.now.wall.0 += seconds * SECOND;
        self.clock.observe(self.now);
        self.log();
    }

    /// Starts ingest again, with the wall clock this much later.
    fn restart(&mut self, seconds: i64, lead: Option<i64>, is_synchronised: bool) {
        self.now.wall.0 += seconds * SECOND;
        let start = ClockStart { boot: self.boot, reached: Some(self.clock.time()), lead, is_synchronised };
        self.clock = Clock::start(&self.state, start, Duration::from_secs(60), self.now);
        self.log();
    }

    fn reboot(&mut self, seconds: i64, is_synchronised: bool) {
        self.boot += 1;
        self.now.monotonic = Monotonic(5 * SECOND);
        self.restart(seconds, None, is_synchronised);
    }

    fn accept(&mut self) {
        self.clock.accept();
        self.log();
    }

    fn synchronise(&mut self) {
        self.clock.trust_kernel();
        self.log();
    }

    fn park(&mut self, due: Time) -> Parked {
        let to = Parked { ticket: self.state.next_ticket(Lane::TIMER), entry: Entry::gap(due) };
        self.state.apply(&Record::Move { from: Ticket { lane: Lane::HALF, offset: 0 }, to, time: due });
        to
    }

    fn send_delay(&mut self, seconds: i64) -> Parked {
        self.park(self.clock.time().after_delay_of(1000 * seconds))
    }

    /// The broker's time since `START`, and how far the wall clock is ahead of it.
    fn times(&self) -> (i64, u64) {
        (self.clock.time().0 / SECOND - START, self.clock.held_back().as_secs())
    }

    /// How long the message has yet to wait, in seconds.
    fn left(&self, parked: Parked) -> i64 {
        (self.state.due_time(&parked).0 - self.clock.time().0).div_euclid(SECOND)
    }
}

#[test]
fn a_small_step_ahead_is_followed_and_a_larger_one_is_not() {
    let mut host = Host::new();
    host.step(60);
    assert_eq!(host.times(), (60, 0));
    host.step(61);
    host.wait(5);
    assert_eq!(host.times(), (65, 61));
    host.step(-61);
    assert_eq!(host.times(), (65, 0));
    assert_eq!(host.state.doubts, Doubts::default());
}

#[test]
fn steps_ahead_that_are_followed_move_dates_and_shorten_no_delay() {
    let mut host = Host::new();
    let delay = host.send_delay(1000);
    let date = host.park(Time((START + 1000) * SECOND));
    for _ in 0..10 {
        host.step(50);
        host.wait(1);
    }
    assert_eq!(host.times(), (510, 0));
    assert_eq!([date, delay].map(|parked| host.left(parked)), [490, 990]);
}

#[test]
fn a_gap_at_boot_is_followed_only_if_it_is_short_or_the_kernel_vouches_for_it() {
    let week = 7 * 24 * HOUR;
    for (gap, is_synchronised, is_followed) in [
        (900, false, true),
        (901, false, false),
        (8 * HOUR, false, false),
        (week - 1, true, true),
        (week, true, false),
    ] {
        let mut host = Host::new();
        let delay = host.send_delay(100);
        host.reboot(gap, is_synchronised);
        assert_eq!(host.times(), if is_followed { (gap, 0) } else { (0, gap as u64) });
        assert_eq!(host.left(delay), if is_followed { 100 - gap } else { 100 });
    }
}

#[test]
fn any_downtime_within_one_boot_is_proved_and_a_leap_during_it_is_noticed() {
    let year = 365 * 24 * HOUR;
    let mut host = Host::new();
    host.now.monotonic.0 += year * SECOND;
    host.restart(year + HOUR, None, false);
    assert_eq!(host.times(), (year, HOUR as u64));
}

#[test]
fn a_hold_outlives_a_restart_and_a_reboot() {
    let mut host = Host::new();
    host.step(HOUR);
    host.restart(0, None, false);
    assert_eq!(host.times(), (0, 3600));
    host.reboot(100, false);
    assert_eq!(host.times(), (0, 3700));
    host.step(-HOUR);
    assert_eq!(host.times(), (100, 0));
}

#[test]
fn a_clock_that_is_put_right_is_followed_and_cuts_no_delay_short() {
    for is_wrong_at_boot in [false, true] {
        let mut host = Host::new();
        let before = host.send_delay(10);
        if is_wrong_at_boot {
            host.reboot(-HOUR, false)
        } else {
            host.step(-HOUR)
        }
        let during = host.send_delay(10);
        host.wait(3);
        host.step(HOUR);
        assert_eq!(host.times(), (3, 0));
        assert_eq!([before, during].map(|delay| host.left(delay)), [7, 7]);
    }
}

#[test]
fn a_clock_that_is_as_wrong_after_a_boot_as_before_its_correction_is_held() {
    let mut host = Host::new();
    host.step(-8 * HOUR);
    host.reboot(8 * HOUR, false);
    host.wait(1);
    assert_eq!(host.times(), (1 - 8 * HOUR, 8 * 3600));
}

#[test]
fn a_delay_keeps_its_length_through_boots_with_clocks_that_are_wrong_both_ways() {
    let mut host = Host::new();
    host.reboot(-8 * HOUR, false);
    let delay = host.send_delay(100);
    host.reboot(20 * HOUR, false);
    host.reboot(-20 * HOUR, false);
    host.reboot(8 * HOUR, false);
    host.accept();
    assert_eq!(host.left(delay), 100);
}

#[test]
fn a_step_back_at_the_end_of_a_long_hold_is_awaited_to_return() {
    let mut host = Host::new();
    host.step(HOUR);
    host.wait(100 * HOUR);
    host.step(-3 * HOUR);
    host.wait(1);
    let delay = host.send_delay(100);
    host.step(2 * HOUR);
    assert_eq!((host.times().1, host.left(delay)), (0, 100));
}

#[test]
fn downtime_that_a_clock_which_was_behind_has_hidden_shortens_no_later_delay() {
    let mut host = Host::new();
    host.reboot(-HOUR, false);
    let delay = host.send_delay(25);
    host.wait(2);
    host.step(HOUR + 600);
    assert_eq!((host.times(), host.left(delay)), ((602, 0), 23));
}

#[test]
fn each_of_many_steps_postpones_only_the_delays_that_were_sent_before_it() {
    let mut host = Host::new();
    let mut delays = Vec::new();
    for _ in 0..50 {
        delays.push(host.send_delay(25));
        host.step(3);
    }
    assert!(delays.into_iter().all(|delay| host.left(delay) == 25));
}

#[test]
fn a_leap_that_is_no_return_is_held_after_a_step_back() {
    let mut host = Host::new();
    host.step(-24 * HOUR);
    host.step(10 * HOUR);
    assert_eq!(host.times(), (-24 * HOUR, 36_000));
}

#[test]
fn a_delay_that_is_sent_in_doubt_keeps_its_length_however_the_doubt_ends() {
    let endings: [fn(&mut Host); 5] = [
        Host::accept,
        Host::synchronise,
        |host| host.step(-300),
        |host| host.step(-270),
        |host| host.reboot(0, false),
    ];
    for end in endings {
        let mut host = Host::new();
        host.step(300);
        let delay = host.send_delay(240);
        host.wait(10);
        end(&mut host);
        assert!(host.clock.held_back().is_zero());
        assert_eq!(host.left(delay), 230);
    }
}

#[test]
fn after_a_leap_a_date_goes_by_the_new_time_and_an_earlier_delay_only_on_an_operators_word() {
    for (end, delay_left) in [(Host::accept as fn(&mut Host), -200), (Host::synchronise, 100)] {
        let mut host = Host::new();
        let delay = host.send_delay(100);
        let date = host.park(Time((START + 100) * SECOND));
        host.step(300);
        end(&mut host);
        assert_eq!([date, delay].map(|parked| host.left(parked)), [-200, delay_left]);
    }
}

#[test]
fn a_new_leaders_small_lead_makes_nothing_early() {
    let mut host = Host::new();
    let date = host.park(Time((START + 100) * SECOND));
    host.now.wall.0 += 7000;
    host.restart(0, Some(7000), false);
    assert_eq!(host.clock.time(), host.now.wall);
    assert_eq!(host.state.due_time(&date).since(host.clock.time()), Duration::from_secs(100));
}

#[test]
fn a_new_leader_keeps_to_the_old_time_unless_its_clock_was_corrected_since() {
    for (wall, held_back) in [(HOUR + 2, 3600), (2, 0)] {
        let mut host = Host::new();
        host.restart(wall, Some(HOUR * SECOND), false);
        assert_eq!(host.times(), (2, held_back));
    }
}

#[test]
fn a_new_leader_whose_clock_has_leapt_since_it_followed_holds() {
    let mut host = Host::new();
    host.restart(8 * HOUR, Some(0), false);
    assert_eq!(host.times(), (0, 8 * 3600));
}

#[test]
fn a_new_leader_whose_clock_undoes_a_step_back_and_more_shortens_no_delay() {
    let mut host = Host::new();
    let before = host.send_delay(100);
    host.step(-120);
    let during = host.send_delay(100);
    host.restart(125, Some(125 * SECOND), false);
    assert_eq!((host.times(), host.left(before), host.left(during)), ((5, 0), 100, 100));
}
