//! Hosts on a bridge, each in a network namespace, and the way to whichever leads.

use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::socket::{setsockopt, sockopt};

/// Where the test and etcd are.
pub const OUTSIDE: Ipv4Addr = Ipv4Addr::new(10, 77, 0, 254);

fn ip(words: &str) {
    assert!(Command::new("ip").args(words.split(' ')).status().unwrap().success(), "ip {words}");
}

fn own_namespace() -> File {
    File::open("/proc/thread-self/ns/net").unwrap()
}

pub struct Host {
    pub ip: Ipv4Addr,
    namespace: File,
    cable: String,
}

/// The calling thread moves to a new network, which the hosts are then joined to.
pub fn hosts<const COUNT: usize>() -> [Host; COUNT] {
    unshare(CloneFlags::CLONE_NEWNET).unwrap();
    [
        "link set lo up",
        "link add name switch type bridge",
        &format!("address add {OUTSIDE}/24 dev switch"),
        "link set switch up",
    ]
    .into_iter()
    .for_each(ip);
    let outside = nix::unistd::gettid();
    std::array::from_fn(|slot| {
        let (address, cable) = (Ipv4Addr::new(10, 77, 0, slot as u8 + 1), format!("cable{slot}"));
        let plug = || {
            unshare(CloneFlags::CLONE_NEWNET).unwrap();
            ip(&format!("link add name eth0 type veth peer name {cable} netns {outside}"));
            ["link set lo up", &format!("address add {address}/24 dev eth0"), "link set eth0 up"]
                .into_iter()
                .for_each(ip);
            own_namespace()
        };
        let namespace = std::thread::scope(|scope| scope.spawn(plug).join().unwrap());
        ip(&format!("link set {cable} master switch up"));
        Host { ip: address, namespace, cable }
    })
}

impl Host {
    /// The processes that `work` starts stay there.
    pub fn inside<T>(&self, work: impl FnOnce() -> T) -> T {
        let outside = own_namespace();
        setns(&self.namespace, CloneFlags::CLONE_NEWNET).unwrap();
        let result = work();
        setns(outside, CloneFlags::CLONE_NEWNET).unwrap();
        result
    }

    /// Its packets vanish, and no error tells it so.
    pub fn set_plugged(&self, is_plugged: bool) {
        ip(&format!("link set {} {}", self.cable, if is_plugged { "master switch" } else { "nomaster" }));
    }

    pub fn set_reaches(&self, other: Ipv4Addr, reaches: bool) {
        self.inside(|| ip(&format!("route {} blackhole {other}", if reaches { "del" } else { "add" })));
    }
}

/// It stands in for a client's refresh of its routes: connections to it go to the current target.
#[derive(Clone)]
pub struct Relay {
    pub address: SocketAddr,
    state: Arc<Mutex<(SocketAddr, Vec<TcpStream>)>>,
}

impl Relay {
    pub fn to(target: SocketAddr) -> Relay {
        let listener = TcpListener::bind((OUTSIDE, 0)).unwrap();
        let relay = Relay {
            address: listener.local_addr().unwrap(),
            state: Arc::new(Mutex::new((target, Vec::new()))),
        };
        let state = relay.state.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || connect(&state, client));
            }
        });
        relay
    }

    pub fn redirect(&self, target: SocketAddr) {
        let (current, sockets) = &mut *self.state.lock().unwrap();
        if std::mem::replace(current, target) != target {
            sockets.drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        }
    }
}

fn connect(state: &Mutex<(SocketAddr, Vec<TcpStream>)>, client: TcpStream) -> io::Result<()> {
    let target = state.lock().unwrap().0;
    let broker = TcpStream::connect_timeout(&target, Duration::from_millis(500))?;
    // What a client has given up on is not sent again when a cable is back.
    setsockopt(&broker, sockopt::Linger, &nix::libc::linger { l_onoff: 1, l_linger: 0 })?;
    match &mut *state.lock().unwrap() {
        (current, sockets) if *current == target => {
            sockets.extend([client.try_clone()?, broker.try_clone()?])
        }
        _ => return Ok(()),
    }
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = (
            to.set_nodelay(true),
            io::copy(&mut from, &mut to),
            to.shutdown(Shutdown::Both),
            from.shutdown(Shutdown::Both),
        );
    };
    std::thread::scope(|scope| {
        scope.spawn(|| pump(&client, &broker));
        pump(&broker, &client);
    });
    let mut state = state.lock().unwrap();
    state.1.retain(|socket| {
        [&client, &broker].iter().all(|own| {
            (own.local_addr().ok(), own.peer_addr().ok())
                != (socket.local_addr().ok(), socket.peer_addr().ok())
        })
    });
    Ok(())
}
