//! `duemq up`: runs the broker's processes as its children, where systemd does not.

mod child;
mod launcher;
mod supervisor;

use std::env;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use duemq_admin::running::{self, STORE_KEY};
use duemq_admin::text::shell_quote;
use duemq_host::config::keys::variable_of;
use duemq_host::config::{
    Config, ConfigSource, Override, SET_ARGUMENTS_VARIABLE, inherited_arguments, name_servers_in_env,
};
use duemq_host::process::{Runtime, start_logging};
use duemq_host::storage::{FileSystem, StoreLock};
use duemq_model::link::Role;
use serde_json::json;

use crate::options::{GlobalOptions, SetArgs};
use crate::output::printable_lines;
use launcher::Launcher;
use supervisor::{Supervisor, SupervisorSignals};

/// Runs the broker until a signal asks it to stop.
pub fn run(options: &GlobalOptions, args: &SetArgs) -> Result<()> {
    let set_arguments = [inherited_arguments()?, args.set.clone()].concat();
    let mut source = ConfigSource::read_given(options.location.config.as_deref())?;
    let inherited = source.overrides.values.len();
    source.overrides.add_arguments(&args.set)?;
    if source.overrides.values[inherited..].iter().any(Override::is_secret) {
        return restart_without_arguments(options, &set_arguments);
    }
    let signals = SupervisorSignals::register()?;
    let source = source.with_name_servers_variable()?;
    let config = source.parse()?;
    config.check()?;
    // Ingest takes the store's lock for itself. Trying it here reports another broker before its port does.
    drop(StoreLock::take(&config.store)?);
    let listeners = config.network.listen(Vec::new()).map_err(|error| explain_taken_port(error, &source))?;
    config.store.create_directories(&FileSystem)?;
    let runtime = Runtime::from_env().unwrap_or_else(|| Runtime::private(&config.store));
    let _runtime_lock = take_runtime(&runtime, &config)?;

    start_logging("up".into());
    let console_listener = listen_for_console(&config);
    let gateway_listener = listen_for_gateway(&config)?;
    let launcher = Launcher::new(
        &runtime,
        source.path.as_deref(),
        &set_arguments,
        listeners,
        console_listener,
        gateway_listener,
    )?;
    let mut supervisor = Supervisor::new(&launcher, &config);
    let outcome = supervisor.run(signals, || announce(options, &source, &launcher));
    supervisor.stop_all();
    if Runtime::from_env().is_none() {
        fs::remove_dir_all(runtime.path())?;
    }
    outcome
}

/// Replaces this process with one that has the `--set` arguments in its environment, where `ps` does not show
/// them to other users. It returns only with an error.
fn restart_without_arguments(options: &GlobalOptions, set_arguments: &[String]) -> Result<()> {
    let mut command = Command::new(env::current_exe()?);
    command.arg0(env::args_os().next().unwrap_or_default()).arg("up");
    command.env(SET_ARGUMENTS_VARIABLE, serde_json::to_string(set_arguments)?);
    if let Some(path) = &options.location.config {
        command.arg("-c").arg(path);
    }
    if options.json {
        command.arg("--json");
    }
    Err(command.exec()).context("cannot take a secret off the command line")
}

/// `NAMESRV_ADDR` may mean a name server of RocketMQ that is on this host, at the port of the built-in one.
fn explain_taken_port(error: anyhow::Error, source: &ConfigSource) -> anyhow::Error {
    let is_name_servers_port = error.to_string().contains("namesrvListenPort");
    match name_servers_in_env() {
        Some(list) if is_name_servers_port && source.origins("namesrvAddr").is_empty() => anyhow!(
            "{error:#}; if the name server in NAMESRV_ADDR is RocketMQ's, add --set namesrvAddr={}",
            shell_quote(&list)
        ),
        _ => error,
    }
}

/// Locks the runtime directory, and forgets what a broker that was killed has left there.
fn take_runtime(runtime: &Runtime, config: &Config) -> Result<File> {
    runtime.create()?;
    let lock = File::open(runtime.path())?;
    lock.try_lock()
        .map_err(|_| anyhow!("another broker has the store {} open", config.store.root().display()))?;
    runtime.forget_last_run()?;
    Ok(lock)
}

/// The broker matters more than its console, so it starts without one whose port is taken.
fn listen_for_console(config: &Config) -> Option<TcpListener> {
    let address = config.console.address?;
    match TcpListener::bind(address) {
        Ok(listener) => Some(listener),
        Err(error) => {
            log::warn!(
                "there is no console: cannot listen on {address} (consoleAddress): {error}; \
                 set consoleAddress to another port, or to off"
            );
            None
        }
    }
}

/// The broker starts without a gateway that nobody has asked for, if its program or its port is missing.
fn listen_for_gateway(config: &Config) -> Result<Option<TcpListener>> {
    let binary = launcher::binary_directory()?.join(Role::Gateway.binary());
    if config.gateway.is_default(&config.network) && !binary.exists() {
        log::warn!("there is no gateway, and so no gRPC: {} is not installed", binary.display());
        return Ok(None);
    }
    config.gateway.listen(&config.network)
}

/// Says that the broker is ready, where it is, and what to try first.
fn announce(options: &GlobalOptions, source: &ConfigSource, launcher: &Launcher) -> Result<()> {
    let config = launcher.runtime.settings().as_ref().unwrap_or(source).parse()?;
    let advertised = config.network.route_address();
    let name_server = config.network.name_service();
    let external = config.network.external.as_ref();
    let store = config.store.root().display().to_string();
    let console =
        config.console.address.filter(|_| launcher.has_console()).map(|address| format!("http://{address}"));
    let gateway = config.gateway.address.filter(|_| launcher.has_gateway());
    let ready = json!({
        "ready": true,
        "console": console,
        "gateway": gateway,
        "name_service": name_server,
        "broker": advertised,
        "external": external.map(|external| &external.address),
        "listening": config.network.listen_addresses(),
        "store": store,
    });
    let mut duemq = command_as_typed(options);
    if running::with_file(source.path.as_deref()).len() > 1 {
        duemq = format!("{}={} {duemq}", variable_of(STORE_KEY), shell_quote(&store));
    }
    let reach = if config.network.bind.is_loopback() { "this host only" } else { "open to the network" };
    let mut lines = vec![
        "duemq is ready. Ctrl-C stops it.".into(),
        format!("  name service  {name_server}  (give this address to RocketMQ clients)"),
        match gateway {
            Some(address) => format!("  gRPC          {address}  (give this address to RocketMQ 5's SDKs)"),
            None => "  gRPC          none".into(),
        },
        format!("  broker        {advertised}  ({reach})"),
    ];
    lines.extend(external.map(|external| {
        format!(
            "  external      {}  (for clients that come through port {})",
            external.address, external.port
        )
    }));
    lines.extend([
        format!("  console       {}", console.as_deref().unwrap_or("none")),
        format!("  store         {store}"),
        "Try this in another terminal:".into(),
        format!("  {duemq} send -t orders --level 1 'close order 42'"),
        format!("  {duemq} consume -t orders --count 1"),
        format!("  {duemq} levels"),
    ]);
    options.print(&ready, |_| printable_lines(lines))
}

/// The program and its `-c` as the user typed them, since a fresh build need not be on the `PATH`.
fn command_as_typed(options: &GlobalOptions) -> String {
    let program = shell_quote(&env::args_os().next().unwrap_or_default().to_string_lossy());
    match &options.location.config {
        Some(path) => format!("{program} -c {}", shell_quote(&path.to_string_lossy())),
        None => program,
    }
}
