//! A server that does nothing but answer. No broker on this machine can be faster with this client.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use duemq_client::bench::ClosedLoopLoad;
use duemq_model::units::MIB;
use duemq_remoting::Frame;
use duemq_remoting::codes::request;
use duemq_remoting::frame::{Extent, Kind, Outgoing};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};

use super::heats::{SENDS, SINGLE};
use crate::load::course;

/// It is filled beforehand and written again and again, which no log can do.
const FILE: u64 = 64 * MIB;

/// Sends a second: with many in flight, and one at a time. With `syncs`, all that was read is on the disk before its answer.
pub fn rates(syncs: bool) -> [f64; 2] {
    let (listener, done) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| serve(&listener, syncs, &done));
        let course = course(listener.local_addr().unwrap());
        let rate = |flood| {
            ClosedLoopLoad { duration: Duration::from_millis(700), ..flood }
                .send(&course)
                .unwrap()
                .per_second()
        };
        let rates = [SENDS, SINGLE].map(rate);
        done.store(true, Ordering::Relaxed);
        rates
    })
}

fn serve(listener: &TcpListener, syncs: bool, done: &AtomicBool) {
    let (file, zeros) = (tempfile::tempfile_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), vec![0; 64 << 10]);
    if syncs {
        (0..FILE).step_by(zeros.len()).for_each(|at| file.write_all_at(&zeros, at).unwrap());
        file.sync_data().unwrap();
    }
    let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC).unwrap();
    epoll.add(listener, EpollEvent::new(EpollFlags::EPOLLIN, u64::MAX)).unwrap();
    let (mut connections, mut events, mut written) = (Vec::<Connection>::new(), [EpollEvent::empty(); 16], 0);
    let (mut scratch, mut batch) = (vec![0; 256 << 10], Vec::new());
    while !done.load(Ordering::Relaxed) {
        let ready = epoll.wait(&mut events, 50u8).unwrap_or(0);
        for event in &events[..ready] {
            let Some(connection) = connections.get_mut(event.data() as usize) else {
                let (socket, _) = listener.accept().unwrap();
                socket.set_nodelay(true).unwrap();
                epoll.add(&socket, EpollEvent::new(EpollFlags::EPOLLIN, connections.len() as u64)).unwrap();
                connections.push(Connection { socket, unread: Vec::new(), unsent: Vec::new() });
                continue;
            };
            match connection.socket.read(&mut scratch).unwrap_or(0) {
                0 => epoll.delete(&connection.socket).unwrap(),
                read if syncs => {
                    batch.extend_from_slice(&scratch[..read]);
                    connection.answer(&scratch[..read]);
                }
                read => {
                    connection.answer(&scratch[..read]);
                    connection.flush();
                }
            }
        }
        if !batch.is_empty() {
            file.write_all_at(&batch, written).and_then(|()| file.sync_data()).unwrap();
            written = (written + batch.len() as u64) % (FILE - MIB);
            batch.clear();
            connections.iter_mut().for_each(Connection::flush);
        }
    }
}

struct Connection {
    socket: TcpStream,
    unread: Vec<u8>,
    unsent: Vec<u8>,
}

impl Connection {
    fn answer(&mut self, fresh: &[u8]) {
        self.unread.extend_from_slice(fresh);
        let mut rest = self.unread.as_slice();
        while let Some(extent) = Extent::of(rest).unwrap().filter(|extent| extent.end <= rest.len()) {
            let Frame { encoding, opaque, code, .. } = Frame::decode(rest, extent).unwrap();
            let body: &[u8] = if code == request::READ_CONFIG { b"messageDelayLevel=1s 5s" } else { &[] };
            Outgoing { encoding, kind: Kind::Reply, code: 0, opaque, remark: "", fields: &[] }
                .write(&mut self.unsent, |out| out.extend_from_slice(body));
            rest = &rest[extent.end..];
        }
        self.unread.drain(..self.unread.len() - rest.len());
    }

    fn flush(&mut self) {
        self.socket.write_all(&self.unsent).unwrap();
        self.unsent.clear();
    }
}
