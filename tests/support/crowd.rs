//! Crowds of clients that take what they can of a broker's memory and open files.

use std::io::Write;
use std::net::TcpStream;

use duemq_client::Client;
use duemq_client::bench::raise_open_file_limit;
use duemq_remoting::codes::request;
use duemq_remoting::frame::{Encoding, Kind, Outgoing};

use super::broker::Broker;
use super::messages::{flood, pull};

/// The settings with which a broker has to survive these crowds under `Broker::cap_memory`.
pub const SETTINGS: &str = "maxBufferedBytes=32M\nmaxConnections=6000";

/// The bytes of a send to the topic `half`, whose body has `body_len` bytes.
pub fn send_frame(body_len: usize) -> Vec<u8> {
    let header = Outgoing {
        encoding: Encoding::Binary,
        kind: Kind::Request,
        code: request::SEND_SHORT,
        opaque: 1,
        remark: "",
        fields: &[("b", "half".into()), ("e", 0.into())],
    };
    let mut bytes = Vec::new();
    header.write(&mut bytes, |out| out.resize(out.len() + body_len, 0));
    bytes
}

/// Opens connections that each send `bytes` and no more. The broker may refuse or close any of them.
pub fn connect(broker: &Broker, count: usize, bytes: &[u8]) -> Vec<TcpStream> {
    raise_open_file_limit().unwrap();
    let mut sockets = Vec::new();
    for _ in 0..count {
        if let Ok(mut socket) = TcpStream::connect(broker.address()) {
            let _ = socket.write_all(bytes);
            sockets.push(socket);
        }
    }
    sockets
}

/// Opens 5,000 connections that never finish their frames, of which they send 300 MB in all.
pub fn half_senders(broker: &Broker) -> Vec<TcpStream> {
    connect(broker, 5000, &send_frame(62_000)[..60_000])
}

/// Opens connections that each ask for 100 MB, and read nothing.
pub fn deaf_readers(broker: &Broker, count: usize) -> Vec<Client> {
    flood(&mut broker.client(), "large", 0, 4, 1_000_000);
    let deaf_reader = |_| {
        let mut client = broker.client();
        for _ in 0..100 {
            client.post_pull(&pull("large", 0));
        }
        let _ = client.flush();
        client
    };
    (0..count).map(deaf_reader).collect()
}
