//! A real etcd, and groups of brokers on it.

use std::fs::File;
use std::net::{IpAddr, TcpStream};
use std::process::{Child, Command};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::broker::Broker;
use super::{free_address, wait_for, wait_until};

pub struct Etcd {
    pub endpoints: Vec<String>,
    servers: Vec<(Command, Child)>,
    _home: TempDir,
}

impl Etcd {
    /// `more` are arguments for each server. With any, it speaks TLS.
    pub fn start(ip: IpAddr, count: usize, more: &[String]) -> Etcd {
        let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let ports: Vec<_> = (0..count).map(|_| free_address().port()).collect();
        let (scheme, peer) =
            (if more.is_empty() { "http" } else { "https" }, |port| format!("http://127.0.0.1:{}", port + 1));
        let endpoints: Vec<_> = ports.iter().map(|port| format!("{scheme}://{ip}:{port}")).collect();
        let cluster =
            ports.iter().map(|&port| format!("{port}={}", peer(port))).collect::<Vec<_>>().join(",");
        let start = |(&port, endpoint): (&u16, &String)| {
            let mut command = Command::new("etcd");
            command
                .current_dir(home.path())
                .args(["--name", &port.to_string(), "--initial-cluster", &cluster])
                .args(more);
            command.args(["--listen-client-urls", endpoint, "--advertise-client-urls", endpoint]);
            command.args(["--listen-peer-urls", &peer(port), "--initial-advertise-peer-urls", &peer(port)]);
            let process = command
                .stderr(File::create(home.path().join(format!("{port}.log"))).unwrap())
                .spawn()
                .expect("etcd is on the path");
            (command, process)
        };
        let servers = ports.iter().zip(&endpoints).map(start).collect();
        wait_until("etcd", || TcpStream::connect((ip, ports[0])).is_ok());
        Etcd { endpoints, servers, _home: home }
    }

    pub fn setting(&self) -> String {
        format!("etcdEndpoints={}", self.endpoints.join(";"))
    }

    pub fn signal(&self, server: usize, signal: Signal) {
        kill(Pid::from_raw(self.servers[server].1.id() as i32), signal).unwrap();
    }

    pub fn kill(&mut self, server: usize) {
        let process = &mut self.servers[server].1;
        process.kill().and_then(|()| process.wait()).unwrap();
    }

    pub fn start_again(&mut self, server: usize) {
        let (command, process) = &mut self.servers[server];
        *process = command.spawn().unwrap();
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        (0..self.servers.len()).for_each(|server| self.kill(server));
    }
}

/// The one that leads in the latest epoch, once that is beyond `epoch`. With that epoch.
#[track_caller]
pub fn leader_after(brokers: &[Broker], epoch: u32) -> (usize, u32) {
    wait_for("a new leader", || {
        let leaders = brokers
            .iter()
            .map(Broker::standing)
            .enumerate()
            .filter(|(_, standing)| standing.is_leader && standing.epoch > epoch);
        leaders.map(|(slot, standing)| (slot, standing.epoch)).max_by_key(|&(_, epoch)| epoch)
    })
}
