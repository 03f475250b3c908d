//! Settings from the environment and from `--set`, and how commands find a broker that has them.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use duemq_client::Client;
use duemq_host::process::Runtime;
use duemq_model::link::Role;
use duemq_remoting::codes::request;
use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use crate::support::broker::{Broker, DUEMQ};
use crate::support::{pid_of, wait_until};

const TOKEN: &str = "0123456789abcdef-token";

/// A `duemq up` that a test has started in its own way. It is stopped when it is dropped.
struct Up(Child);

impl Up {
    fn start(command: &mut Command) -> Up {
        let mut up = Up(command.arg("--json").stdout(Stdio::piped()).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(up.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.contains(r#""ready":true"#), "the broker did not start");
        up
    }
}

impl Drop for Up {
    fn drop(&mut self) {
        let _ = kill(pid_of(&self.0), Signal::SIGTERM);
        let _ = kill(pid_of(&self.0), Signal::SIGCONT);
        let _ = self.0.wait();
    }
}

/// `duemq` with these arguments, as in a new terminal: it has the broker's file and no variables.
fn in_terminal(broker: &Broker, arguments: &[&str]) -> Command {
    let mut command = Command::new(DUEMQ);
    command.env_clear().current_dir("/").arg("-c").arg(broker.conf()).args(arguments);
    command
}

/// The first object that a command prints. The command has to succeed.
#[track_caller]
fn json_of(command: &mut Command) -> Value {
    let output = command.arg("--json").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_str(&output.stdout.lines().next().unwrap().unwrap()).unwrap()
}

#[track_caller]
fn error_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn check_config_says_where_each_setting_was_given() {
    let broker = Broker::prepare("");
    let file = "storePathRootDir=store\nlistenPort=1001\nbrokerName=file\nmaxMessageSize=1K\n";
    fs::write(broker.conf(), file).unwrap();
    let check = || {
        let mut command = in_terminal(&broker, &["check-config", "--set", "listenPort=1003"]);
        command.envs([("DUEMQ_LISTEN_PORT", "1002"), ("DUEMQ_BROKER_NAME", "variable")]);
        command
    };
    let settings = &json_of(&mut check())["settings"];
    assert_eq!(
        settings["listenPort"],
        json!({ "value": "1003", "from": "command_line", "overrules": ["DUEMQ_LISTEN_PORT", "line 2"] })
    );
    assert_eq!(
        settings["brokerName"],
        json!({ "value": "variable", "from": "environment", "variable": "DUEMQ_BROKER_NAME", "overrules": ["line 3"] })
    );
    assert_eq!(settings["maxMessageSize"], json!({ "value": "1024", "from": "file", "line": 4 }));
    assert_eq!(settings["advertisedPort"], json!({ "value": "1003", "from": "default" }));
    let text = String::from_utf8(check().output().unwrap().stdout).unwrap();
    let line = text.lines().find(|line| line.starts_with("brokerName=variable")).unwrap();
    assert!(line.ends_with("# DUEMQ_BROKER_NAME, in place of line 3"), "{text}");
}

#[test]
fn restarted_processes_and_other_terminals_go_by_what_the_broker_was_given() {
    let broker = Broker::prepare("listenPort=20911");
    let mut command = broker.command(DUEMQ);
    command.args(["up", "--set", "listenPort=10911", "--set", "storePathRootDir=elsewhere"]);
    command.current_dir(broker.directory.path());
    let variables = [("DUEMQ_LISTEN_PORT", "30911"), ("DUEMQ_MESSAGE_DELAY_LEVEL", "7h")];
    let up = Up::start(command.envs(variables).stderr(Stdio::null()));
    for role in [Role::Ingest, Role::Gateway, Role::Console] {
        broker.restart_role(role, Signal::SIGKILL);
    }
    assert!(broker.path("elsewhere/identity").exists() && !broker.path("store").exists());

    broker.json(&["send", "-t", "t", "--level", "1", "--key", "k", "x"]);
    broker.await_verdicts(&["-t", "t", "--key", "k"], &["waiting"]);
    assert_eq!(broker.api().count("t", ""), 1);
    assert!(broker.doctor().1.iter().all(|finding| finding["check"] != "config_file"));
    let settings = &broker.json(&["check-config"])[0]["settings"];
    assert_eq!(settings["messageDelayLevel"]["variable"], "DUEMQ_MESSAGE_DELAY_LEVEL");
    assert_eq!(settings["listenPort"]["from"], "command_line");
    // A command in the broker's container has its variables, and not its arguments.
    json_of(broker.command(DUEMQ).arg("pending").envs(variables));

    // The frozen supervisor cannot replace ingest, and commands still find the broker's store.
    kill(pid_of(&up.0), Signal::SIGSTOP).unwrap();
    broker.signal(Role::Ingest, Signal::SIGKILL);
    wait_until("ingest to end", || broker.pid(Role::Ingest).is_none());
    let dumped = broker.run(&["dump", "-t", "t", "--key", "k"], b"");
    assert!(dumped.status.success() && !dumped.stdout.is_empty(), "{dumped:?}");
}

#[test]
fn among_brokers_that_share_a_file_a_command_needs_the_store() {
    let broker = Broker::prepare("consoleAddress=off\ngatewayAddress=off");
    let start = |name: &str, port: u16| {
        let mut command = in_terminal(&broker, &["up", "--set", &format!("listenPort={port}")]);
        command.env("DUEMQ_NAMESRV_LISTEN_PORT", (port + 5).to_string());
        Up::start(command.env("DUEMQ_STORE_PATH_ROOT_DIR", broker.path(name)).stderr(Stdio::null()))
    };
    let _first = start("first", 20911);
    json_of(&mut in_terminal(&broker, &["send", "-t", "t", "--level", "3", "x"]));

    let _second = start("second", 30911);
    let error = error_of(&mut in_terminal(&broker, &["pending"]));
    assert!(error.contains("DUEMQ_STORE_PATH_ROOT_DIR") && error.contains("/second"), "{error}");
    for (store, count) in [("first", 1), ("first/../second", 0)] {
        let mut command = in_terminal(&broker, &["pending", "--count"]);
        assert_eq!(json_of(command.env("DUEMQ_STORE_PATH_ROOT_DIR", broker.path(store)))["count"], count);
    }
    let mut for_neither = in_terminal(&broker, &["pending"]);
    assert!(
        error_of(for_neither.env("DUEMQ_STORE_PATH_ROOT_DIR", broker.path("third"))).contains("no broker")
    );
}

#[test]
fn a_secret_stays_out_of_command_lines_logs_and_reports() {
    let broker = Broker::prepare("");
    let mut command = broker.command(DUEMQ);
    command.args(["up", "--set", &format!("consoleToken={TOKEN}")]).env("DUEMQ_REPLICATION_SECRET", TOKEN);
    let up = Up::start(command.stderr(fs::File::create(broker.path("log")).unwrap()));
    let children = broker.roles().into_iter().chain([Role::Console]).filter_map(|role| broker.pid(role));
    for pid in children.chain([pid_of(&up.0)]) {
        let arguments = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap();
        assert!(arguments.contains("duemq") && !arguments.contains(TOKEN), "{arguments}");
    }
    let report = broker.json(&["check-config"]).remove(0);
    assert_eq!(report["settings"]["consoleToken"], json!({ "value": "(set)", "from": "command_line" }));
    let mistyped = broker.failure(&["check-config", "--set", &format!("consoleToken:{TOKEN}")]);
    for text in [report.to_string(), broker.log(), mistyped] {
        assert!(!text.contains(TOKEN), "{text}");
    }
}

#[test]
fn a_change_to_a_running_broker_holds_until_the_variable_changes() {
    let mut broker = Broker::prepare("");
    broker.env = vec![("DUEMQ_MAX_MESSAGE_SIZE", "100".into())];
    broker.up();
    broker.client().call(request::UPDATE_CONFIG, &[], b"maxMessageSize=200").unwrap();
    for (given, in_force) in [("100", "200"), ("300", "300")] {
        broker.stop();
        broker.env = vec![("DUEMQ_MAX_MESSAGE_SIZE", given.into())];
        broker.up();
        assert_eq!(broker.client().settings().unwrap()["maxMessageSize"], in_force);
    }
}

#[test]
fn namesrv_addr_is_the_default_of_the_setting_unless_it_names_this_broker() {
    let broker = Broker::prepare("");
    let own = broker.name_server().to_string();
    let other = format!("{}:19876", broker.ip);
    for (variable, arguments, value, from, note) in [
        (&other, &[][..], other.as_str(), "environment", "has the broker register with"),
        (&other, &["--set", "namesrvAddr="], "(none)", "default", ""),
        (&other, &["--set", "namesrvAddr=127.0.0.1:1"], "127.0.0.1:1", "command_line", ""),
        (&own, &[], "(none)", "default", "names this very broker"),
        (&format!("{other};{own}"), &[], "(none)", "default", "names this very broker"),
    ] {
        let report =
            json_of(in_terminal(&broker, &["check-config"]).args(arguments).env("NAMESRV_ADDR", variable));
        let setting = &report["settings"]["namesrvAddr"];
        assert_eq!([&setting["value"], &setting["from"]], [value, from], "{variable} {arguments:?}");
        let found = report["notes"][0].as_str().unwrap_or_default();
        assert!(found.contains(note) && found.is_empty() == note.is_empty(), "{found}");
    }
}

#[test]
fn namesrv_addr_leads_commands_to_brokers_only_where_there_is_none() {
    let mut broker = Broker::prepare("");
    let name_server = broker.name_server().to_string();
    broker.env = vec![("NAMESRV_ADDR", name_server.clone().into())];
    broker.up();
    assert!(Client::connect(broker.name_server()).unwrap().brokers().unwrap().contains_key("duemq"));
    broker.json(&["send", "-t", "t", "--level", "3", "x"]);

    let here = json_of(broker.command(DUEMQ).arg("pending").env("NAMESRV_ADDR", &name_server));
    assert_eq!((&here["topic"], &here["broker"]), (&json!("t"), &Value::Null));
    // An installed broker's file would make this host one that has a broker.
    if !fs::exists(duemq_host::config::SYSTEM_FILE).unwrap() {
        let mut elsewhere = Command::new(DUEMQ);
        elsewhere.env_clear().arg("pending").env("NAMESRV_ADDR", &name_server);
        elsewhere.env("XDG_DATA_HOME", broker.path("empty")).env(Runtime::ENV, broker.path("empty"));
        assert_eq!(json_of(&mut elsewhere)["broker"], "duemq");
    }
}

#[test]
fn a_command_for_a_stopped_brokers_store_does_not_act_on_the_broker_at_its_address() {
    let broker = Broker::start("");
    broker.json(&["send", "-t", "t", "--level", "3", "x"]);
    let mut cancel = broker.command(DUEMQ);
    cancel.args(["cancel", "-t", "t", "--yes"]).env("DUEMQ_STORE_PATH_ROOT_DIR", broker.path("second"));
    let error = error_of(&mut cancel);
    assert!(error.contains("no broker is running with the store"), "{error}");
    assert_eq!(broker.pending(), 1);
}

#[test]
fn doctor_and_levels_do_not_blame_the_file_for_a_variables_levels() {
    let mut broker = Broker::start("");
    broker.stop();
    broker.env = vec![("DUEMQ_MESSAGE_DELAY_LEVEL", "7h".into())];
    broker.up();
    broker.await_finding("config_file", "DUEMQ_MESSAGE_DELAY_LEVEL has the levels \"7h\"");
    let levels = String::from_utf8(broker.command(DUEMQ).arg("levels").output().unwrap().stdout).unwrap();
    assert!(levels.contains("is not applied") && !levels.contains("broker.conf is"), "{levels}");
}

#[test]
fn a_setting_without_its_equals_sign_is_not_taken_for_a_file() {
    let error = Broker::prepare("").failure(&["check-config", "--set", "listenPort", "20911"]);
    assert!(error.contains("write key=value"), "{error}");
}
