//! One address that leads to whichever broker is the leader.
//! It stands in for a client's refresh of its routes.

use std::collections::BTreeMap;
use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use nix::sys::socket::{setsockopt, sockopt};

use crate::network::OUTSIDE;

const CONNECT_TIMEOUT: Duration = Duration::from_millis(500);

/// A TCP proxy whose target can be changed.
pub struct Relay {
    pub address: SocketAddr,
    state: Arc<Mutex<RelayState>>,
}

struct RelayState {
    target: SocketAddr,
    /// Both sockets of each open connection, by the connection's number, so that a redirect can end them.
    connections: BTreeMap<usize, [TcpStream; 2]>,
}

impl Relay {
    /// Listens on a free port, and passes connections on to `target`.
    pub fn to(target: SocketAddr) -> Relay {
        let listener = TcpListener::bind((OUTSIDE, 0)).unwrap();
        let state = Arc::new(Mutex::new(RelayState { target, connections: BTreeMap::new() }));
        let relay = Relay { address: listener.local_addr().unwrap(), state: state.clone() };
        thread::spawn(move || {
            for (number, client) in listener.incoming().flatten().enumerate() {
                let state = state.clone();
                thread::spawn(move || pass_on(&state, number, client));
            }
        });
        relay
    }

    /// Sends new connections to `target`, and ends those that go to another.
    pub fn redirect(&self, target: SocketAddr) {
        let mut state = self.state.lock().unwrap();
        if state.target == target {
            return;
        }
        state.target = target;
        for socket in std::mem::take(&mut state.connections).into_values().flatten() {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

/// Serves one client until either side closes.
fn pass_on(state: &Mutex<RelayState>, number: usize, client: TcpStream) -> io::Result<()> {
    let target = state.lock().unwrap().target;
    let broker = TcpStream::connect_timeout(&target, CONNECT_TIMEOUT)?;
    // What a client has given up on is not sent again when a cable is back.
    setsockopt(&broker, sockopt::Linger, &nix::libc::linger { l_onoff: 1, l_linger: 0 })?;
    {
        let mut state = state.lock().unwrap();
        if state.target != target {
            return Ok(());
        }
        state.connections.insert(number, [client.try_clone()?, broker.try_clone()?]);
    }
    thread::scope(|scope| {
        scope.spawn(|| copy_until_closed(&client, &broker));
        copy_until_closed(&broker, &client);
    });
    state.lock().unwrap().connections.remove(&number);
    Ok(())
}

/// An error only means that the connection has ended, which its client then sees.
fn copy_until_closed(mut from: &TcpStream, mut to: &TcpStream) {
    let _ = to.set_nodelay(true);
    let _ = io::copy(&mut from, &mut to);
    let _ = to.shutdown(Shutdown::Both);
    let _ = from.shutdown(Shutdown::Both);
}
