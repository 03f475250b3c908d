//! `duemq up`: runs the broker's processes as its children, where systemd does not.

mod child;
mod launcher;
mod supervisor;

use std::env;
use std::fs::{self, File};
use std::net::TcpListener;

use anyhow::{Result, anyhow};
use duemq_admin::text::shell_quote;
use duemq_host::config::{Config, ConfigSource};
use duemq_host::process::{Runtime, start_logging};
use duemq_host::storage::{FileSystem, StoreLock};
use duemq_model::link::Role;
use serde_json::json;

use crate::options::GlobalOptions;
use crate::output::printable_lines;
use launcher::Launcher;
use supervisor::Supervisor;

/// Runs the broker until a signal asks it to stop.
pub fn run(options: &GlobalOptions) -> Result<()> {
    let source = ConfigSource::read(options.location.config.as_deref())?;
    let config = source.parse()?;
    config.check()?;
    // Ingest takes the store's lock for itself. Trying it here reports another broker before its port does.
    drop(StoreLock::take(&config.store)?);
    let listeners = config.network.listen(Vec::new())?;
    config.store.create_directories(&FileSystem)?;
    let runtime = Runtime::from_env().unwrap_or_else(|| Runtime::private(&config.store));
    let _runtime_lock = take_runtime(&runtime, &config)?;

    start_logging("up".into());
    let console_listener = listen_for_console(&config);
    let gateway_listener = listen_for_gateway(&config)?;
    let launcher =
        Launcher::new(&runtime, source.path.as_deref(), listeners, console_listener, gateway_listener)?;
    let mut supervisor = Supervisor::new(&launcher, &config);
    let outcome = supervisor.run(|| announce(options, &config, &launcher));
    supervisor.stop_all();
    if Runtime::from_env().is_none() {
        fs::remove_dir_all(runtime.path())?;
    }
    outcome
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
            log::warn!("there is no console: cannot listen on {address} (consoleAddress): {error}");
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
fn announce(options: &GlobalOptions, config: &Config, launcher: &Launcher) -> Result<()> {
    let advertised = config.network.advertised()?;
    let name_server = config.network.name_service(advertised.ip());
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
        "listening": config.network.listen_addresses(),
        "store": store,
    });
    let duemq = command_as_typed(options);
    let reach = if config.network.bind.is_loopback() { "this host only" } else { "open to the network" };
    let lines = [
        "duemq is ready. Ctrl-C stops it.".into(),
        format!("  name service  {name_server}  (give this address to RocketMQ clients)"),
        match gateway {
            Some(address) => format!("  gRPC          {address}  (give this address to RocketMQ 5's SDKs)"),
            None => "  gRPC          none".into(),
        },
        format!("  broker        {advertised}  ({reach})"),
        format!("  console       {}", console.as_deref().unwrap_or("none")),
        format!("  store         {store}"),
        "Try this in another terminal:".into(),
        format!("  {duemq} send -t orders --level 1 'close order 42'"),
        format!("  {duemq} consume -t orders --count 1"),
        format!("  {duemq} levels"),
    ];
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
