//! The tutorial's commands print what its pages show. `tests/package` follows it with installed programs too.

use crate::support::broker::Broker;
use crate::support::tutorial::{CHINESE, ENGLISH, follow, steps};
use crate::upgrades::with_released_store;

#[test]
fn the_tutorial_works_and_can_be_started_again_in_chinese() {
    let broker = Broker::start("");
    follow(ENGLISH, |line| broker.shell(line));
    follow(CHINESE, |line| broker.shell(line));
    broker.assert_no_error();
}

#[test]
fn the_tutorial_works_on_a_store_of_the_first_release() {
    let mut broker = with_released_store();
    broker.up();
    follow(ENGLISH, |line| broker.shell(line));
}

#[test]
fn the_first_screen_of_each_readme_works() {
    for readme in [include_str!("../../README.md"), include_str!("../../README.zh-CN.md")] {
        // The commands further down need curl, so `tests/http` runs them.
        let (first_screen, _) = readme.split_once("\n## ").unwrap();
        let broker = Broker::start("");
        follow(first_screen, |line| broker.shell(line));
    }
}

#[test]
fn both_languages_have_the_same_commands() {
    let commands = |page| steps(page).iter().map(|step| step.command).collect::<Vec<_>>();
    assert_eq!(commands(ENGLISH), commands(CHINESE));
}

#[test]
#[should_panic(expected = "The command printed:\nCancelled 1 message.")]
fn a_page_that_shows_other_output_fails() {
    let broker = Broker::start("");
    follow(&ENGLISH.replace("Cancelled 1 message.", "Cancelled 2 messages."), |line| broker.shell(line));
}
