//! The page's files, which are compiled into the program.

use hyper::StatusCode;

use crate::response::{HttpResponse, error_response, http_response};

macro_rules! page_files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("page/", $name)))),*] };
}

/// The name and content of each file.
const FILES: [(&str, &str); 14] = page_files![
    "index.html",
    "icon.svg",
    "style.css",
    "app.js",
    "api.js",
    "dom.js",
    "words.js",
    "plots.js",
    "holds.js",
    "overview.js",
    "pending.js",
    "why.js",
    "topics.js",
    "groups.js"
];

/// The file at a URL's `path`.
pub fn serve_file(path: &str) -> HttpResponse {
    let name = if path == "/" { "index.html" } else { path.trim_start_matches('/') };
    match FILES.iter().find(|(known, _)| *known == name) {
        Some((_, content)) => http_response(StatusCode::OK, content_type(name), *content),
        None => error_response(StatusCode::NOT_FOUND, "there is nothing at this address"),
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
