//! A small client of the gateway's HTTP API. Each request has a connection of its own.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::broker::{Broker, secret_of};
use super::{DEADLINE, wait_until};

/// Its paths start after `/v1/topics/`.
#[derive(Clone)]
pub struct HttpClient {
    address: SocketAddr,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct HttpResponse {
    pub status: u16,
    /// The status line and the headers, in lower case.
    pub head: String,
    /// It is null if the response has no body.
    pub body: Value,
}

impl Broker {
    /// A client of this broker's gateway.
    pub fn api(&self) -> HttpClient {
        let client = HttpClient { address: self.gateway(), headers: Vec::new() };
        client.with("Host", &self.gateway().to_string()).with("Content-Type", "application/json")
    }

    /// The same, with the keys that `write_acl` gives this account.
    pub fn api_of(&self, account: &str) -> HttpClient {
        self.api().signed(account, &secret_of(account))
    }
}

impl HttpClient {
    /// A client that gives this header, in place of any other of its name.
    pub fn with(&self, name: &'static str, value: &str) -> HttpClient {
        let mut client = self.clone();
        client.headers.retain(|(other, _)| *other != name);
        client.headers.push((name, value.into()));
        client
    }

    pub fn signed(&self, access_key: &str, secret: &str) -> HttpClient {
        self.with("Authorization", &format!("Basic {}", STANDARD.encode(format!("{access_key}:{secret}"))))
    }

    pub fn get(&self, path: &str) -> HttpResponse {
        self.call("GET", path, "")
    }

    pub fn delete(&self, path: &str) -> HttpResponse {
        self.call("DELETE", path, "")
    }

    pub fn post(&self, path: &str, body: Value) -> HttpResponse {
        self.call("POST", path, &body.to_string())
    }

    pub fn put(&self, path: &str, body: Value) -> HttpResponse {
        self.call("PUT", path, &body.to_string())
    }

    pub fn patch(&self, path: &str, body: Value) -> HttpResponse {
        self.call("PATCH", path, &body.to_string())
    }

    pub fn call(&self, method: &str, path: &str, body: &str) -> HttpResponse {
        HttpResponse::read(self.begin(method, path, body.len(), body))
    }

    /// Sends a request's head and the start of its body.
    pub fn begin(&self, method: &str, path: &str, body_len: usize, start: &str) -> TcpStream {
        let mut socket = self.connect();
        socket.write_all((self.head(method, path, body_len) + start).as_bytes()).unwrap();
        socket
    }

    pub fn connect(&self) -> TcpStream {
        let socket = TcpStream::connect(self.address).unwrap();
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        socket
    }

    pub fn head(&self, method: &str, path: &str, body_len: usize) -> String {
        let mut head = format!("{method} /v1/topics/{path} HTTP/1.1\r\nConnection: close\r\n");
        for (name, value) in &self.headers {
            head += &format!("{name}: {value}\r\n");
        }
        head + &format!("Content-Length: {body_len}\r\n\r\n")
    }

    /// Sends one message, and gives its receipt.
    #[track_caller]
    pub fn send(&self, topic: &str, message: Value) -> Value {
        self.post(&format!("{topic}/messages"), message).ok()["messages"][0].take()
    }

    /// Receives for the group `g` until `count` messages have come. Their leases last an hour.
    #[track_caller]
    pub fn gather(&self, topic: &str, count: usize) -> Vec<Value> {
        let mut messages = Vec::new();
        wait_until("the messages", || {
            let wanted =
                json!({ "max_messages": (count - messages.len()).min(128), "wait": "1s", "lease": "1h" });
            let received = self.post(&format!("{topic}/groups/g/receive"), wanted).ok();
            messages.extend_from_slice(received["messages"].as_array().unwrap());
            messages.len() == count
        });
        messages
    }

    /// How many pending messages pass the filters of this query.
    #[track_caller]
    pub fn count(&self, topic: &str, filters: &str) -> u64 {
        self.get(&format!("{topic}/timers?count=true&limit=0&{filters}")).ok()["count"].as_u64().unwrap()
    }

    /// The pending messages that pass this query, from all its pages.
    #[track_caller]
    pub fn list(&self, topic: &str, query: &str) -> Vec<Value> {
        let mut timers = Vec::new();
        let mut cursor = String::new();
        loop {
            let page = self.get(&format!("{topic}/timers?{query}{cursor}")).ok();
            timers.extend_from_slice(page["timers"].as_array().unwrap());
            let Some(next) = page["next_cursor"].as_str() else { return timers };
            cursor = format!("&cursor={next}");
        }
    }
}

impl HttpResponse {
    /// Reads until the gateway closes the connection, with a reset or without.
    pub fn read(mut stream: impl Read) -> HttpResponse {
        let mut bytes = Vec::new();
        let _ = stream.read_to_end(&mut bytes);
        let text = String::from_utf8(bytes).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").expect("there is a response");
        HttpResponse {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            head: head.to_lowercase(),
            body: if body.is_empty() { Value::Null } else { serde_json::from_str(body).unwrap() },
        }
    }

    /// The body of a success.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(matches!(self.status, 200 | 204), "{self:?}");
        self.body
    }

    /// Fails unless this is a problem with this status and code, and with `cause` in its detail.
    #[track_caller]
    pub fn assert_problem(&self, status: u16, code: &str, cause: &str) {
        assert!(self.head.contains("content-type: application/problem+json"), "{self:?}");
        assert_eq!((self.status, self.body["code"].as_str()), (status, Some(code)), "{self:?}");
        assert!(self.body["detail"].as_str().unwrap().contains(cause), "{self:?}");
    }

    #[track_caller]
    pub fn assert_invalid(&self, cause: &str) {
        self.assert_problem(400, "invalid_request", cause);
    }
}

/// One text field of each of some objects.
pub fn texts<'a>(objects: &'a [Value], field: &str) -> Vec<&'a str> {
    objects.iter().map(|object| object[field].as_str().unwrap()).collect()
}
