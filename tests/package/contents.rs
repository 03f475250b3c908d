//! What the packages hold.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use pulldown_cmark::{Event, Parser, Tag};

use crate::built;
use crate::support::output_of;

/// The mode and the path of each regular file in a listing like that of `ls -l`.
fn files_in(listing: &str) -> BTreeSet<String> {
    let describe = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        format!("{} {}", words[0], words[words.len() - 1].trim_start_matches('.'))
    };
    listing.lines().filter(|line| line.starts_with('-')).map(describe).collect()
}

fn query(package: &str, option: &str) -> String {
    output_of(Command::new("rpm").args(["--query", "--package"]).args(option.split(' ')).arg(built(package)))
}

#[test]
fn the_rpm_has_the_files_of_the_debian_package() {
    let debian = files_in(&output_of(Command::new("dpkg-deb").arg("--contents").arg(built("first.deb"))));
    let rpm = files_in(&query("first.rpm", "--list --verbose"));
    assert!(rpm.contains("-rwxr-xr-x /usr/bin/duemq-ingest"), "{rpm:?}");
    // Debian's policy asks for the first, and its zsh looks in a directory of its own.
    let only_debian =
        ["-rw-r--r-- /usr/share/doc/duemq/copyright", "-rw-r--r-- /usr/share/zsh/vendor-completions/_duemq"];
    assert_eq!(Vec::from_iter(&debian - &rpm), only_debian);
    assert_eq!(Vec::from_iter(&rpm - &debian), ["-rw-r--r-- /usr/share/zsh/site-functions/_duemq"]);
}

#[test]
fn the_rpm_is_whole_and_names_what_it_needs() {
    output_of(Command::new("rpm").arg("--checksig").arg(built("first.rpm")));
    assert_eq!(query("first.rpm", "--configfiles"), "/etc/duemq/broker.conf\n");
    assert!(query("first.rpm", "--requires").contains("systemd >= 239-36\n"));
    let needs = query("second.rpm", "--requires");
    assert!(needs.contains("systemd >= 243\n") && needs.contains("libc.so.6(GLIBC_"), "{needs}");
}

#[test]
fn the_links_of_the_installed_manual_lead_to_installed_files() {
    let root = tempfile::tempdir().unwrap();
    output_of(Command::new("dpkg-deb").arg("--extract").arg(built("first.deb")).arg(root.path()));
    let manual = root.path().join("usr/share/doc/duemq");
    let pages = output_of(Command::new("find").arg(&manual).args(["-name", "*.md"]));
    assert!(pages.contains("/docs/install.md"), "{pages}");

    let mut broken = Vec::new();
    for page in pages.lines().map(Path::new) {
        for target in linked_files(&fs::read_to_string(page).unwrap()) {
            if !page.with_file_name(&target).exists() {
                broken.push(format!("{}: {target}", page.strip_prefix(&manual).unwrap().display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// The relative paths of the pages and images that a page links to.
fn linked_files(page: &str) -> Vec<String> {
    let mut files = Vec::new();
    for event in Parser::new(page) {
        if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event {
            files.extend(dest_url.split('#').next().map(String::from));
        }
    }
    files.retain(|file| !file.is_empty() && !file.contains(':'));
    files
}
