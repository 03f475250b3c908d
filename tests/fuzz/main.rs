//! One libFuzzer program for all targets. `DUEMQ_TARGET` names the one to run.
#![no_main]

mod targets;

use std::sync::LazyLock;

use targets::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("DUEMQ_TARGET").expect("DUEMQ_TARGET is set");
    TARGETS.iter().find(|target| target.name == name).expect("DUEMQ_TARGET is in targets.rs")
});

fn write_seeds() {
    let corpus = format!("{}/corpus/{}", env!("CARGO_MANIFEST_DIR"), TARGET.name);
    for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
        std::fs::write(format!("{corpus}/seed-{number}"), seed).expect("the corpus has a directory");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| (TARGET.run)(input));
