//! Hosts on a bridge, each in a network namespace of its own.

use std::fs::File;
use std::net::Ipv4Addr;
use std::process::Command;

use nix::sched::{CloneFlags, setns, unshare};

use crate::support::output_of;

/// Where the test and etcd are.
pub const OUTSIDE: Ipv4Addr = Ipv4Addr::new(10, 77, 0, 254);

fn ip(words: &str) {
    output_of(Command::new("ip").args(words.split(' ')));
}

fn own_namespace() -> File {
    File::open("/proc/thread-self/ns/net").unwrap()
}

/// A network namespace with one address.
pub struct Host {
    pub ip: Ipv4Addr,
    namespace: File,
    /// The name of the interface that joins the host to the bridge.
    cable: String,
}

/// Moves the calling thread to a new network, and joins new hosts to that.
pub fn hosts<const COUNT: usize>() -> [Host; COUNT] {
    unshare(CloneFlags::CLONE_NEWNET).unwrap();
    ip("link set lo up");
    ip("link add name switch type bridge");
    ip(&format!("address add {OUTSIDE}/24 dev switch"));
    ip("link set switch up");
    let outside = nix::unistd::gettid();
    std::array::from_fn(|slot| {
        let address = Ipv4Addr::new(10, 77, 0, slot as u8 + 1);
        let cable = format!("cable{slot}");
        let plug = || {
            unshare(CloneFlags::CLONE_NEWNET).unwrap();
            ip(&format!("link add name eth0 type veth peer name {cable} netns {outside}"));
            ip("link set lo up");
            ip(&format!("address add {address}/24 dev eth0"));
            ip("link set eth0 up");
            own_namespace()
        };
        let namespace = std::thread::scope(|scope| scope.spawn(plug).join().unwrap());
        ip(&format!("link set {cable} master switch up"));
        Host { ip: address, namespace, cable }
    })
}

impl Host {
    /// Runs `work` on this host's network. The processes that it starts stay there.
    pub fn inside<T>(&self, work: impl FnOnce() -> T) -> T {
        let outside = own_namespace();
        setns(&self.namespace, CloneFlags::CLONE_NEWNET).unwrap();
        let result = work();
        setns(outside, CloneFlags::CLONE_NEWNET).unwrap();
        result
    }

    /// Pulls the cable or plugs it in. An unplugged host's packets vanish, and no error tells it so.
    pub fn set_plugged(&self, is_plugged: bool) {
        ip(&format!("link set {} {}", self.cable, if is_plugged { "master switch" } else { "nomaster" }));
    }

    /// Drops what this host sends to one other address, or lets it through again.
    pub fn set_reaches(&self, other: Ipv4Addr, reaches: bool) {
        self.inside(|| ip(&format!("route {} blackhole {other}", if reaches { "del" } else { "add" })));
    }
}
