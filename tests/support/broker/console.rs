//! Asking a broker's console over HTTP.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::Broker;
use crate::support::DEADLINE;

const CONSOLE_PORT: u16 = 5557;

impl Broker {
    /// Makes an HTTP request, and returns the response's status and body.
    ///
    /// The first line of `request` is the method and the path.
    /// Any further lines are headers, each with its newline.
    pub fn http(&self, request: &str, body: &str) -> (u16, String) {
        let (method_and_path, headers) = request.split_once('\n').unwrap_or((request, ""));
        let mut head = format!("{method_and_path} HTTP/1.1\n");
        if !headers.contains("Host:") {
            head += &format!("Host: {}:{CONSOLE_PORT}\n", self.ip);
        }
        head += &format!("{headers}Content-Length: {}\n\n", body.len());

        let mut socket = TcpStream::connect((self.ip, CONSOLE_PORT)).unwrap();
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        socket.write_all((head.replace('\n', "\r\n") + body).as_bytes()).unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();

        let status = response.split(' ').nth(1).unwrap().parse().unwrap();
        let (_, body) = response.split_once("\r\n\r\n").unwrap();
        (status, body.into())
    }

    /// The value of one series in `/metrics`. `series` is its name with its labels.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let (_, page) = self.http("GET /metrics", "");
        page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }
}
