//! Runs the image's file system as a container engine would, in namespaces of the test's own.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::description::{self, instruction, words};
use crate::built;
use crate::host::SOURCE;
use crate::support::{output_of, pid_of, wait_for, wait_until};

/// A host with the image, a volume and the Compose file's network. Dropping it ends all that runs there.
pub struct Engine {
    /// The parent of `network.sh`, which is the host's process 1.
    unshare: Child,
    host_init: Pid,
    directory: TempDir,
}

/// The broker's container.
pub struct Container {
    /// It ends as the container does.
    nsenter: Child,
    /// The container's process 1, as this test numbers it.
    pub init: Pid,
}

impl Engine {
    pub fn new() -> Engine {
        let directory = TempDir::with_prefix("duemq-container-").unwrap();
        let root = directory.path().join("root");
        let assemble = Path::new(SOURCE).join(description::assembling_script());
        output_of(Command::new(assemble).arg(built("from-path/bin")).arg(&root));
        for mount_point in ["dev", "proc"] {
            fs::create_dir(root.join(mount_point)).unwrap();
        }
        // A new volume is a copy of the image's directory, with its owner.
        let in_image = format!("{}{}", root.display(), words("VOLUME")[0]);
        output_of(Command::new("cp").arg("-a").arg(in_image).arg(directory.path().join("volume")));

        let mut unshare = Command::new("unshare")
            .args("--pid --mount --net --fork --kill-child --mount-proc --propagation private".split(' '))
            .arg(script("network.sh"))
            .args(description::published_ports())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let ready = BufReader::new(unshare.stdout.take().unwrap()).lines().next();
        assert!(ready.is_some(), "these tests need root, to make namespaces of their own");
        let host_init = child_of(pid_of(&unshare));
        Engine { unshare, host_init, directory }
    }

    /// A program on the host. Further arguments are the program's.
    pub fn on_host(&self, program: &str) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--pid", "--mount", "--net", "--target", &self.host_init.to_string(), program]);
        command.stdin(Stdio::null());
        command
    }

    /// A program in the neighbouring container, for which `duemq` is the broker's name.
    pub fn in_neighbour(&self, program: &str) -> Command {
        let mut command = self.on_host("ip");
        let with_names = r#"mount --bind /run/neighbour.hosts /etc/hosts && exec "$0" "$@""#;
        command.args(["netns", "exec", "neighbour", "sh", "-c", with_names, program]);
        command
    }

    /// Starts a new container on the one volume, and does not wait for the broker.
    pub fn start(&self) -> Container {
        let nsenter = self
            .on_host("nsenter")
            .args("--net=/run/netns/duemq unshare --pid --mount --ipc --uts --fork".split(' '))
            .args(["env", "--ignore-environment"])
            .args(description::environment())
            .arg(script("start.sh"))
            .args([self.directory.path().join("root"), self.directory.path().join("volume")])
            .args(words("VOLUME"))
            .args(instruction("USER").split(':'))
            .args(words("ENTRYPOINT"))
            .args(words("CMD"))
            .stdout(Stdio::null())
            .stderr(File::options().create(true).append(true).open(self.log()).unwrap())
            .spawn()
            .unwrap();
        let init = child_of(child_of(pid_of(&nsenter)));
        let name = || fs::read_to_string(format!("/proc/{init}/comm")).expect("the container has ended");
        wait_until("the entry point to run", || name() == "duemq\n");
        Container { nsenter, init }
    }

    /// The file that has the log of every container so far.
    fn log(&self) -> PathBuf {
        self.directory.path().join("log")
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.log()).unwrap_or_default());
        }
        // That ends the host's process 1, and the kernel then kills the rest.
        drop(self.unshare.stdin.take());
        let _ = self.unshare.wait();
    }
}

impl Container {
    /// A command as `docker exec` runs it.
    pub fn exec(&self, words: &[impl AsRef<str>]) -> Command {
        let (user, group) = instruction("USER").split_once(':').unwrap();
        let mut command = Command::new("nsenter");
        command.args(["--pid", "--mount", "--net", "--root", "--wd", "--target", &self.init.to_string()]);
        command.args(["--setuid", user, "--setgid", group]).args(words.iter().map(AsRef::as_ref));
        let environment = description::environment();
        command.env_clear().envs(environment.iter().filter_map(|variable| variable.split_once('=')));
        command.stdin(Stdio::null());
        command
    }

    /// Runs `duemq` in the container, and returns what it prints.
    #[track_caller]
    pub fn duemq(&self, arguments: &str) -> String {
        output_of(self.exec(&["duemq"]).args(arguments.split(' '))).trim().into()
    }

    pub fn is_healthy(&self) -> bool {
        self.exec(&words("HEALTHCHECK")).output().unwrap().status.success()
    }

    #[track_caller]
    pub fn wait_until_healthy(&self) {
        wait_until("the health check to pass", || self.is_healthy());
    }

    /// Sends process 1 a signal, and waits for the container to end.
    pub fn stop(mut self, signal: Signal) -> ExitStatus {
        kill(self.init, signal).unwrap();
        wait_for("the container to end", || self.nsenter.try_wait().unwrap())
    }
}

fn script(name: &str) -> PathBuf {
    Path::new(SOURCE).join("tests/container").join(name)
}

/// The children of a process that `pgrep` finds with `options`.
pub fn children(parent: Pid, options: &[&str]) -> Vec<Pid> {
    let found = Command::new("pgrep").args(["--parent", &parent.to_string()]).args(options).output().unwrap();
    String::from_utf8_lossy(&found.stdout).lines().map(|pid| Pid::from_raw(pid.parse().unwrap())).collect()
}

/// The only child of a process that starts just one.
pub fn child_of(parent: Pid) -> Pid {
    wait_for("a process to start its child", || children(parent, &[]).pop())
}
