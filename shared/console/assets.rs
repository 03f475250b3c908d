//! The page's files, which are compiled into the program.

use duemq_diagnosis::localized::localized;
use hyper::StatusCode;

use crate::response::{HttpResponse, error_response, http_response};

macro_rules! page_files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("page/", $name)))),*] };
}

/// The name and content of each file.
const FILES: &[(&str, &str)] = &page_files![
    "index.html",
    "icon.svg",
    "style.css",
    "actions.js",
    "api.js",
    "app.js",
    "changes.js",
    "dom.js",
    "format.js",
    "lists.js",
    "plots.js",
    "poll.js",
    "status.js",
    "token.js",
    "widgets.js",
    "words.js",
    "words/chinese.js",
    "words/english.js",
    "views/dead-letters.js",
    "views/groups.js",
    "views/holds.js",
    "views/lanes.js",
    "views/leases.js",
    "views/overview.js",
    "views/pending.js",
    "views/search.js",
    "views/topics.js"
];

/// The file at a URL's `path`.
pub fn serve_file(path: &str) -> HttpResponse {
    let name = if path == "/" { "index.html" } else { path.trim_start_matches('/') };
    match FILES.iter().find(|(known, _)| *known == name) {
        Some((_, content)) => http_response(StatusCode::OK, content_type(name), *content),
        None => error_response(
            StatusCode::NOT_FOUND,
            &localized!("there is nothing at this address", "这个地址没有内容。"),
        ),
    }
}

fn content_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    }
}
