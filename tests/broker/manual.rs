//! The manual hangs together: its links lead somewhere, and its contents list every page.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

const SOURCE: &str = env!("CARGO_MANIFEST_DIR");

/// What links need to know of a Markdown file.
#[derive(Default)]
struct Page {
    /// The targets of its links and images, but for those on other hosts.
    links: Vec<String>,
    /// The name by which a link reaches each of its headings.
    anchors: BTreeSet<String>,
}

impl Page {
    fn parse(markdown: &str) -> Page {
        let mut page = Page::default();
        let mut heading = None;
        for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. })
                    if !dest_url.contains(':') =>
                {
                    page.links.push(dest_url.to_string());
                }
                Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
                Event::Text(text) | Event::Code(text) => {
                    if let Some(heading) = &mut heading {
                        heading.push_str(&text);
                    }
                }
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&heading.take().unwrap()),
                _ => {}
            }
        }
        page
    }

    /// Names a heading as GitHub does: in lower case, without punctuation, and with a number if it is a repeat.
    fn add_anchor(&mut self, heading: &str) {
        let mut name = heading.to_lowercase().replace(' ', "-");
        name.retain(|letter| letter.is_alphanumeric() || matches!(letter, '-' | '_'));
        let mut anchor = name.clone();
        let mut repeats = 0;
        while !self.anchors.insert(anchor) {
            repeats += 1;
            anchor = format!("{name}-{repeats}");
        }
    }
}

/// Every Markdown file under `directory`, by its canonical path. What builds have fetched or made is left out.
fn pages_under(directory: &Path) -> BTreeMap<PathBuf, Page> {
    let mut pages = BTreeMap::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || name == "target" || name == "node_modules" {
            continue;
        }
        let path = entry.path();
        if entry.file_type().unwrap().is_dir() {
            pages.extend(pages_under(&path));
        } else if name.ends_with(".md") {
            pages.insert(path.canonicalize().unwrap(), Page::parse(&fs::read_to_string(&path).unwrap()));
        }
    }
    pages
}

/// The file to which a link of the page at `from` leads, if it exists.
fn target_of(from: &Path, link: &str) -> Option<PathBuf> {
    match link.split('#').next().unwrap() {
        "" => Some(from.into()),
        file => from.with_file_name(file).canonicalize().ok(),
    }
}

/// Each link that leads to no file, or to no heading, after the name of its page.
fn broken_links(directory: &Path) -> Vec<String> {
    let pages = pages_under(directory);
    let resolves = |from: &Path, link: &str| {
        let Some(target) = target_of(from, link) else { return false };
        let Some((_, anchor)) = link.split_once('#') else { return true };
        pages.get(&target).is_some_and(|page| page.anchors.contains(anchor))
    };
    let mut broken = Vec::new();
    for (path, page) in &pages {
        for link in page.links.iter().filter(|link| !resolves(path, link)) {
            broken.push(format!("{}: {link}", path.file_name().unwrap().display()));
        }
    }
    broken
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let broken = broken_links(Path::new(SOURCE));
    assert!(broken.is_empty(), "these links are broken:\n{}", broken.join("\n"));
}

#[test]
fn the_contents_list_every_page() {
    let pages = pages_under(&Path::new(SOURCE).join("docs"));
    let contents = Path::new(SOURCE).join("docs/README.md").canonicalize().unwrap();
    let listed: BTreeSet<_> =
        pages[&contents].links.iter().filter_map(|link| target_of(&contents, link)).collect();
    let unlisted: Vec<_> = pages.keys().filter(|&page| *page != contents && !listed.contains(page)).collect();
    assert!(unlisted.is_empty(), "docs/README.md does not list {unlisted:?}");
}

#[test]
fn a_missing_file_or_heading_is_found() {
    let directory = tempfile::tempdir().unwrap();
    let headings = "# A `why`, isn't it?\n## Twice\n## Twice\n## 取消\n```sh\n# comment\n```\n";
    let good = "[a](b.md#a-why-isnt-it) [b](b.md#twice-1) [c](b.md#取消) [d](http://example.com/x.md)";
    let bad = "[e](c.md) [f](b.md#comment) [g](#twice) ![h](d.png)";
    fs::write(directory.path().join("b.md"), headings).unwrap();
    fs::write(directory.path().join("a.md"), format!("{good} {bad}")).unwrap();
    assert_eq!(
        broken_links(directory.path()),
        ["a.md: c.md", "a.md: b.md#comment", "a.md: #twice", "a.md: d.png"]
    );
}
