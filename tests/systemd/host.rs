//! Real systemd as process 1 of its own namespaces, with duemq installed and enabled.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::unistd::geteuid;
use tempfile::TempDir;

pub const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
const DEADLINE: Duration = Duration::from_secs(60);

pub struct Host {
    unshare: Child,
    /// systemd's process id outside the namespaces.
    init: Option<u32>,
    cgroup: PathBuf,
    scratch: TempDir,
}

pub fn binaries() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_duemq")).parent().unwrap()
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + DEADLINE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn stdout(output: Output) -> String {
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{}\n{out}{err}", output.status);
    out.trim().into()
}

impl Host {
    pub fn boot(config: &str) -> Host {
        Host::boot_with(Some(config))
    }

    /// Boots a host. Without a configuration, duemq is not installed.
    pub fn boot_with(config: Option<&str>) -> Host {
        assert!(geteuid().is_root(), "these tests need root, to boot systemd in namespaces of its own");
        let scratch = TempDir::with_prefix("duemq-systemd-").unwrap();
        if let Some(config) = config {
            fs::write(scratch.path().join("broker.conf"), config).unwrap();
        }
        let log = File::create(scratch.path().join("boot.log")).unwrap();
        // Without a cgroup of its own, systemd would take over the one that the tests run in.
        let cgroup = own_cgroup().join(scratch.path().file_name().unwrap());
        fs::create_dir(&cgroup).expect("these tests need a writable cgroup2 tree");
        let unshare = Command::new("sh")
            .args(["-c", r#"echo $$ >"$0/cgroup.procs" && exec "$@""#])
            .arg(&cgroup)
            .args("setpriv --pdeathsig KILL".split(' '))
            .args("unshare -pmnuiCf --kill-child --mount-proc --propagation private".split(' '))
            .args([
                &Path::new(SOURCE).join("tests/systemd/boot.sh"),
                scratch.path(),
                SOURCE.as_ref(),
                binaries(),
            ])
            .env_clear()
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let mut host = Host { unshare, init: None, cgroup, scratch };
        eventually("systemd runs", || {
            assert!(host.unshare.try_wait().unwrap().is_none(), "the boot failed");
            host.init = systemd_under(host.unshare.id());
            host.init.is_some()
        });
        eventually("the boot is over", || host.succeeds("systemctl is-active multi-user.target"));
        host
    }

    /// A shell command that root runs inside.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("nsenter");
        command
            .args(["-a", "-t", &self.init.unwrap().to_string(), "timeout", "100", "sh", "-ec", line])
            .env_clear()
            .env("PATH", "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
            .stdin(Stdio::null());
        command
    }

    pub fn output(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        stdout(self.output(line))
    }

    pub fn succeeds(&self, line: &str) -> bool {
        self.output(line).status.success()
    }

    /// A program of the real host, on this one's network.
    pub fn visitor(&self, program: &str) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["-n", "-t", &self.init.unwrap().to_string(), program]);
        command
    }

    /// The head and body of the console's response.
    pub fn http(&self, path: &str) -> String {
        let request = format!(r"GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n");
        self.run(&format!(r#"bash -c 'exec 3<>/dev/tcp/127.0.0.1/5557; printf "{request}" >&3; cat <&3'"#))
    }

    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        let path = PathBuf::from(format!("/proc/{}/root{path}", self.init.unwrap()));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.scratch.path().join("boot.log")).unwrap_or_default());
            if let Some(Ok(journal)) = self.init.map(|_| self.command("journalctl -n 60").output()) {
                eprintln!("{}", String::from_utf8_lossy(&journal.stdout));
            }
        }
        // That kills systemd, and the kernel then kills the rest of its namespace.
        let _ = self.unshare.kill();
        let _ = self.unshare.wait();
        let deadline = Instant::now() + DEADLINE;
        while remove_cgroup(&self.cgroup).is_err() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(20));
        }
    }
}

fn own_cgroup() -> PathBuf {
    let mount = stdout(Command::new("findmnt").args(["-fnt", "cgroup2", "-o", "TARGET"]).output().unwrap());
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap();
    let own = memberships.lines().find_map(|line| line.strip_prefix("0::")).unwrap();
    format!("{mount}{own}").into()
}

fn systemd_under(parent: u32) -> Option<u32> {
    let found = Command::new("pgrep").args(["-xP", &parent.to_string(), "systemd"]).output().unwrap();
    String::from_utf8_lossy(&found.stdout).trim().parse().ok()
}

fn remove_cgroup(cgroup: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(cgroup)?.flatten().filter(|entry| entry.path().is_dir()) {
        remove_cgroup(&entry.path())?;
    }
    fs::remove_dir(cgroup)
}
