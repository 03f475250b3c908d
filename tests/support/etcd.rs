//! A real etcd cluster. The `etcd` program has to be on the path.

use std::fs::{self, File};
use std::net::{IpAddr, Ipv4Addr, TcpStream};
use std::process::{Child, Command};

use nix::sys::signal::{Signal, kill};
use tempfile::TempDir;

use super::{copy_directory, free_address, pid_of, scratch_directory, wait_until};

/// An etcd cluster whose servers are killed when it is dropped. Methods name a server by its index.
pub struct Etcd {
    /// The URL of each server, for clients.
    pub endpoints: Vec<String>,
    servers: Vec<EtcdServer>,
    /// Holds the servers' data and logs.
    home: TempDir,
}

struct EtcdServer {
    /// Kept so that the server can be started again.
    command: Command,
    process: Child,
}

impl Etcd {
    /// Starts `count` servers that clients reach at `ip`. With any `tls_arguments`, those clients need TLS.
    pub fn start(ip: IpAddr, count: usize, tls_arguments: &[String]) -> Etcd {
        Etcd::start_with(ip, count, if tls_arguments.is_empty() { "http" } else { "https" }, tls_arguments)
    }

    /// Starts one server as etcd 3.4 starts from a `--config-file` that does not mention the JSON gateway.
    pub fn start_without_gateway() -> Etcd {
        Etcd::start_with(Ipv4Addr::LOCALHOST.into(), 1, "http", &["--enable-grpc-gateway=false".into()])
    }

    fn start_with(ip: IpAddr, count: usize, scheme: &str, arguments: &[String]) -> Etcd {
        let home = scratch_directory();
        let ports: Vec<_> = (0..count).map(|_| free_address().port()).collect();
        let endpoints: Vec<_> = ports.iter().map(|port| format!("{scheme}://{ip}:{port}")).collect();
        // Each server is named after its client port.
        let members: Vec<_> = ports.iter().map(|&port| format!("{port}={}", peer_url(port))).collect();

        let mut servers = Vec::new();
        for (&port, endpoint) in ports.iter().zip(&endpoints) {
            let peer_url = peer_url(port);
            let mut command = Command::new("etcd");
            command
                .current_dir(home.path())
                .args(["--name", &port.to_string(), "--initial-cluster", &members.join(",")])
                .args(["--data-dir", &format!("data/{port}")])
                .args(arguments)
                .args(["--listen-client-urls", endpoint, "--advertise-client-urls", endpoint])
                .args(["--listen-peer-urls", &peer_url, "--initial-advertise-peer-urls", &peer_url])
                .stderr(File::create(home.path().join(format!("{port}.log"))).unwrap());
            let process = command.spawn().expect("etcd is on the path");
            servers.push(EtcdServer { command, process });
        }
        wait_until("etcd", || TcpStream::connect((ip, ports[0])).is_ok());
        Etcd { endpoints, servers, home }
    }

    /// The line of `broker.conf` that puts a broker on this cluster.
    pub fn setting(&self) -> String {
        format!("etcdEndpoints={}", self.endpoints.join(";"))
    }

    /// Signals one server.
    pub fn signal(&self, server: usize, signal: Signal) {
        kill(pid_of(&self.servers[server].process), signal).unwrap();
    }

    /// Kills one server, and returns when it has gone.
    pub fn kill(&mut self, server: usize) {
        let process = &mut self.servers[server].process;
        process.kill().unwrap();
        process.wait().unwrap();
    }

    /// Starts a server that was killed, with the data that it had.
    pub fn start_again(&mut self, server: usize) {
        let server = &mut self.servers[server];
        server.process = server.command.spawn().unwrap();
    }

    /// Copies the data of a cluster of one server, which stands still meanwhile.
    pub fn take_snapshot(&self) {
        self.signal(0, Signal::SIGSTOP);
        copy_directory(&self.home.path().join("data"), &self.home.path().join("snapshot"));
        self.signal(0, Signal::SIGCONT);
    }

    /// Starts that server again with the keys, the leases and the revision that it had then.
    pub fn restore_snapshot(&mut self) {
        self.kill(0);
        let data = self.home.path().join("data");
        fs::remove_dir_all(&data).unwrap();
        fs::rename(self.home.path().join("snapshot"), data).unwrap();
        self.start_again(0);
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        for server in 0..self.servers.len() {
            self.kill(server);
        }
    }
}

/// Where the server with this client port listens for the other servers.
fn peer_url(client_port: u16) -> String {
    format!("http://127.0.0.1:{}", client_port + 1)
}
