//! Clients that take what they can of a broker under a cap on its memory.

use std::io::Write;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use duemq_client::Client;
use duemq_remoting::codes::request;
use duemq_remoting::frame::{Encoding, Kind, Outgoing};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::broker::{Broker, DUEMQ};
use super::messages::{flood, pull};

/// Any process that allocates more dies.
pub const CAP_MIB: u64 = 128;
pub const SETTINGS: &str = "maxBufferedBytes=32M\nmaxConnections=6000";

impl Broker {
    /// `limits` are arguments of `ulimit`, for every process from the next start on.
    pub fn limit(&mut self, limits: &[&str]) {
        let lines: String = limits.iter().map(|limit| format!("ulimit {limit}\n")).collect();
        // A child that another test starts meanwhile would inherit a file that this process writes, and so keep it from running.
        std::fs::write(self.path("limited.text"), format!("#!/bin/sh -e\n{lines}exec '{DUEMQ}' \"$@\"\n"))
            .unwrap();
        self.supervisor = self.path("limited");
        assert!(
            std::process::Command::new("cp")
                .args([&self.path("limited.text"), &self.supervisor])
                .status()
                .unwrap()
                .success()
        );
        std::fs::set_permissions(&self.supervisor, std::fs::Permissions::from_mode(0o700)).unwrap();
    }

    pub fn cap_memory(&mut self) {
        self.limit(&[&format!("-d {}", CAP_MIB << 10)]);
    }
}

/// A send of `len` bytes to the topic `half`.
pub fn send_frame(len: usize) -> Vec<u8> {
    let (fields, mut bytes) = (&[("b", "half".into()), ("e", 0.into())], Vec::new());
    Outgoing {
        encoding: Encoding::Binary,
        kind: Kind::Request,
        code: request::SEND_SHORT,
        opaque: 1,
        remark: "",
        fields,
    }
    .write(&mut bytes, |out| out.resize(out.len() + len, 0));
    bytes
}

/// Connections that each send `bytes` and no more. The broker may close them.
pub fn gather(broker: &Broker, count: usize, bytes: &[u8]) -> Vec<TcpStream> {
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files).unwrap();
    let open = |_| {
        let mut socket = TcpStream::connect(broker.address()).ok()?;
        let _ = socket.write_all(bytes);
        Some(socket)
    };
    (0..count).filter_map(open).collect()
}

/// 5,000 connections with 300 MB of unfinished frames.
pub fn half_senders(broker: &Broker) -> Vec<TcpStream> {
    gather(broker, 5000, &send_frame(62_000)[..60_000])
}

/// Each asks for 100 MB, and reads nothing.
pub fn deaf_readers(broker: &Broker, count: usize) -> Vec<Client> {
    flood(&mut broker.client(), "large", 0, 4, 1_000_000);
    let ask = |_| {
        let mut client = broker.client();
        (0..100).for_each(|_| _ = client.post_pull(&pull("large", 0)));
        let _ = client.flush();
        client
    };
    (0..count).map(ask).collect()
}
