//! The image and the Compose file under `conf/container`. These tests are a part of `tests/package/run`.

mod description;
mod engine;

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};

use crate::host::stdout;
use crate::support::{output_of, pid_of, tutorial, wait_until};
use crate::with_stock_client;
use engine::{Engine, child_of, children};

#[test]
fn the_files_describe_the_container_that_these_tests_run() {
    let stage = description::last_stage();
    assert_eq!(stage[..2], [("FROM", "scratch"), ("COPY", "--from=build /image /")]);
    let rest: Vec<_> = stage[2..].iter().map(|(name, _)| *name).collect();
    assert_eq!(rest, ["ENV", "USER", "VOLUME", "EXPOSE", "HEALTHCHECK", "ENTRYPOINT", "CMD"]);

    let service = description::service();
    assert_eq!(service["read_only"], true);
    assert_eq!(service["cap_drop"][0], "ALL");
    assert_eq!(service["volumes"][0], format!("store:{}", description::words("VOLUME")[0]));
    for port in description::published_ports() {
        assert!(port.starts_with("127.0.0.1:"), "{port} is open to the network");
    }
}

#[test]
fn clients_on_the_host_and_in_a_neighbour_work_at_once() {
    let engine = Engine::new();
    let container = engine.start();
    container.wait_until_healthy();

    let round_trip = |java, name_server, topic| {
        let mut command = with_stock_client(java, "RoundTrip.java");
        command.args([name_server, topic]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let on_host = round_trip(engine.on_host("java"), "127.0.0.1:9876", "host");
    let in_neighbour = round_trip(engine.in_neighbour("java"), "duemq:9876", "neighbour");
    assert_eq!(stdout(on_host.wait_with_output().unwrap()), "127.0.0.1:10911 hello");
    assert_eq!(stdout(in_neighbour.wait_with_output().unwrap()), "duemq:10911 hello");

    let http = |mut curl: Command, arguments: &[&str]| {
        output_of(curl.args(["--silent", "--fail-with-body", "--noproxy", "*"]).args(arguments))
    };
    let timer = |host| format!("http://{host}:8081/v1/topics/orders/timers/42");
    let json = r#"{"delay": "1h", "body": "close order 42"}"#;
    http(engine.on_host("curl"), &["-X", "PUT", "--json", json, &timer("127.0.0.1")]);
    assert_eq!(
        http(engine.in_neighbour("curl"), &["-X", "DELETE", &timer("duemq")]).trim(),
        r#"{"cancelled":1}"#
    );
    assert_eq!(http(engine.on_host("curl"), &["http://127.0.0.1:5557/healthz"]).trim(), "ok");
    assert!(container.stop(Signal::SIGTERM).success());
}

#[test]
fn the_broker_is_not_root_and_its_volume_outlasts_a_stop_and_a_kill() {
    let engine = Engine::new();
    let container = engine.start();
    container.wait_until_healthy();
    let status = fs::read_to_string(format!("/proc/{}/status", container.init)).unwrap();
    for line in ["Uid:\t10001\t", "CapPrm:\t0000000000000000", "NoNewPrivs:\t1"] {
        assert!(status.contains(line), "{status}");
    }
    let written = fs::write(format!("/proc/{}/root/file", container.init), "");
    assert_eq!(written.unwrap_err().kind(), ErrorKind::ReadOnlyFilesystem);

    container.duemq("send -t t --delay 1h --key stopped hello");
    assert!(container.stop(Signal::SIGTERM).success());
    let container = engine.start();
    container.wait_until_healthy();
    container.duemq("send -t t --delay 1h --key killed hello");
    container.stop(Signal::SIGKILL);

    let container = engine.start();
    container.wait_until_healthy();
    assert_eq!(container.duemq("pending --count"), "2");
    // A hold would keep this one back.
    container.duemq("reschedule -t t --key killed --now");
    wait_until("its release", || container.duemq("pending --count") == "1");
    let consumed = output_of(
        container.exec(&["duemq", "consume", "-t", "t", "--count", "1"]).env("TZ", "Asia/Shanghai"),
    );
    assert!(consumed.contains("+08:00") && consumed.ends_with("hello\n"), "{consumed}");
}

#[test]
fn process_1_reaps_orphans_and_the_health_check_sees_a_frozen_process() {
    let engine = Engine::new();
    let container = engine.start();
    container.wait_until_healthy();

    // A second `duemq up` that is killed leaves children, which die with it.
    let mut second = container.exec(&["duemq", "--config", "/dev/shm/second.conf", "up"]);
    let settings = "messageDelayLevel=1s\nstorePathRootDir=/var/lib/duemq/second\nlistenPort=20911\nnamesrvListenPort=29876";
    fs::write(format!("/proc/{}/root/dev/shm/second.conf", container.init), settings).unwrap();
    let mut second = second
        .env_remove("DUEMQ_EXTERNAL_ADDRESS")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let parent = child_of(pid_of(&second));
    let orphan = child_of(parent);
    kill(parent, Signal::SIGKILL).unwrap();
    second.wait().unwrap();
    wait_until("the orphan to be reaped", || !Path::new(&format!("/proc/{orphan}")).exists());

    let delivery = children(container.init, &["--exact", "duemq-delivery", "--oldest"])[0];
    kill(delivery, Signal::SIGSTOP).unwrap();
    wait_until("the health check to fail", || !container.is_healthy());
    kill(delivery, Signal::SIGKILL).unwrap();
    container.wait_until_healthy();
}

#[test]
fn the_tutorial_runs_in_the_container() {
    let engine = Engine::new();
    let container = engine.start();
    container.wait_until_healthy();
    // The image has no shell, so the host's runs each line, and `duemq` is an alias.
    let duemq = container.exec(&["duemq"]);
    let arguments: Vec<_> = duemq.get_args().map(|argument| argument.to_str().unwrap()).collect();
    let alias = format!(
        "duemq() {{ env -i {} nsenter {} \"$@\"; }}",
        description::environment().join(" "),
        arguments.join(" ")
    );
    tutorial::follow(tutorial::ENGLISH, |line| {
        let mut shell = Command::new("sh");
        shell.arg("-ec").arg(format!("{alias}\n{line}"));
        shell
    });
}
