//! Each planted fault still fits the code that it is to be planted in.

use std::fs;
use std::path::Path;

/// The lines of `text` that start with `marker`, without it.
fn marked_lines(text: &str, marker: &str) -> String {
    text.lines().filter_map(|line| line.strip_prefix(marker)).collect::<Vec<_>>().join("\n")
}

#[test]
fn each_planted_fault_applies_in_exactly_one_place() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let paths = fs::read_dir(package.join("planted")).unwrap().map(|entry| entry.unwrap().path());
    let faults: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "fault")).collect();
    assert!(!faults.is_empty());
    for path in faults {
        let fault = fs::read_to_string(&path).unwrap();
        let file = marked_lines(&fault, "file: ");
        let source = fs::read_to_string(package.join("../..").join(&file)).unwrap_or_default();
        let places = source.matches(&marked_lines(&fault, "-")).count();
        assert_eq!(places, 1, "{} has to follow a change of {file}", path.display());
    }
}
