//! The simulator on fixed seeds.

use duemq_sim::{Counter, Counters, Run};

/// As many as take a few seconds.
const SEEDS_PER_TEST: u64 = 150;

/// Runs some seeds, which have to keep every promise and to put the broker to real work.
fn check_seeds(first: u64) {
    let mut counters = Counters::default();
    for seed in first..first + SEEDS_PER_TEST {
        match Run::of_seed(seed).check() {
            Ok(result) => counters.add_all(&result.counters),
            Err(failure) => panic!("{failure}"),
        }
    }
    for counter in [
        Counter::Releases,
        Counter::CancelDone,
        Counter::PowerCuts,
        Counter::Compaction,
        Counter::Failovers,
        Counter::LeaseEnded,
    ] {
        assert!(counters.get(counter) > 0, "there were no {}", counter.description());
    }
}

#[test]
fn promises_hold_on_the_first_seeds() {
    check_seeds(0);
}

#[test]
fn promises_hold_on_the_next_seeds() {
    check_seeds(SEEDS_PER_TEST);
}

#[test]
fn one_seed_gives_the_same_log_byte_for_byte() {
    for seed in 0..12 {
        let first = Run::of_seed(seed).trace();
        // Another thread has other addresses, and other seeds for any map of the standard library.
        let second = std::thread::spawn(move || Run::of_seed(seed).trace()).join().unwrap();
        let difference = first.trace.iter().zip(&second.trace).find(|(first, second)| first != second);
        assert_eq!(difference, None, "seed {seed}");
        assert!(first.written == second.written, "seed {seed} has written other bytes");
        assert!(first == second, "seed {seed} has ended differently");
        assert!(first.trace.len() > 20 && first.written.len() > 1000);

        let untraced = Run::of_seed(seed).check().map(|result| result.counters).ok();
        assert_eq!(untraced, Some(first.counters), "tracing has changed the run of seed {seed}");
    }
}
