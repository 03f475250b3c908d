//! `duemq up`: runs the broker's processes as its children, where systemd does not.

mod child;
mod launcher;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::net::TcpListener;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use duemq_host::config::{Config, ConfigSource};
use duemq_host::process::{self, Runtime, printable};
use duemq_host::storage::{FileSystem, StoreLock};
use duemq_model::link::Role;
use serde_json::json;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use crate::context::{Options, quoted};
use child::Child;
use launcher::Launcher;

const LOOK_WHILE_STARTING: Duration = Duration::from_millis(5);
const LOOK: Duration = Duration::from_millis(250);

pub fn run(options: &Options) -> Result<()> {
    let source = ConfigSource::read(options.location.config.as_deref())?;
    let config = source.parse()?;
    config.check()?;
    drop(StoreLock::take(&config.store)?);
    let listeners = config.network.listen(Vec::new())?;
    config.store.create_directories(&FileSystem)?;
    let runtime = Runtime::from_env().unwrap_or_else(|| Runtime::private(&config.store));
    let _lock = take_runtime(&runtime, &config)?;

    process::start_logging("up".into());
    let launcher = Launcher::new(&runtime, source.path.as_deref(), listeners, listen_for_console(&config))?;
    let mut children = BTreeMap::new();

    let outcome = supervise(&mut children, &launcher, &config, || {
        announce(options, &config, launcher.console.is_some())
    });
    // Ingest first, so that it answers its last requests while the others still run.
    children.remove(&Role::Ingest).iter_mut().for_each(Child::stop);
    children.values().for_each(Child::ask_to_stop);
    children.values_mut().for_each(Child::stop);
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

fn supervise(
    children: &mut BTreeMap<Role, Child>,
    launcher: &Launcher,
    config: &Config,
    announce: impl Fn() -> Result<()>,
) -> Result<()> {
    let (mut signals, on_signal) = UnixStream::pair()?;
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGCHLD] {
        signal_hook::low_level::pipe::register(signal, on_signal.try_clone()?)?;
    }
    let (mut ready, mut looked) = (false, Instant::now());
    while !stop.load(Ordering::Relaxed) {
        // Time in which this process was frozen too says nothing about its children.
        let elapsed = std::mem::replace(&mut looked, Instant::now()).elapsed().min(2 * LOOK);
        let lanes = launcher.runtime.lanes();
        let wanted: Vec<_> = Role::all(lanes.iter().copied())
            .chain(launcher.console.as_ref().map(|_| Role::Console))
            .chain(config.replication.ships.then_some(Role::Shipper))
            .collect();
        if !lanes.is_empty() {
            children.extract_if(.., |role, _| !wanted.contains(role)).for_each(|(_, mut child)| child.stop());
        }
        for role in wanted {
            let child = children.entry(role).or_insert_with(|| Child::new(role));
            match child.tend(launcher, elapsed, config.watchdog) {
                Err(error) if ready => log::error!("{error:#}; trying again"),
                tended => tended.context("the broker did not start")?,
            }
        }
        if !ready && !lanes.is_empty() && children.values().all(Child::is_ready) {
            ready = true;
            announce()?;
        }
        signals.set_read_timeout(Some(if ready { LOOK } else { LOOK_WHILE_STARTING }))?;
        // A signal or the timeout: either way, look again.
        let _ = signals.read(&mut [0; 64]);
    }
    Ok(())
}

fn announce(options: &Options, config: &Config, has_console: bool) -> Result<()> {
    let advertised = config.network.advertised()?;
    let name_service = config.network.name_service(advertised.ip());
    let listening = config.network.listen_addresses();
    let store = config.store.root().display().to_string();
    let console = config.console.address.filter(|_| has_console).map(|address| format!("http://{address}"));
    let ready = json!({ "ready": true, "console": console, "name_service": name_service, "broker": advertised, "listening": listening, "store": store });
    options.print(&ready, |_| {
        let mut duemq = quoted(&std::env::args_os().next().unwrap_or_default().to_string_lossy());
        if let Some(path) = &options.location.config {
            duemq += &format!(" -c {}", quoted(&path.to_string_lossy()));
        }
        let reach = if config.network.bind.is_loopback() { "this host only" } else { "open to the network" };
        let lines = [
            "duemq is ready. Ctrl-C stops it.".into(),
            format!("  name service  {name_service}  (give this address to RocketMQ clients)"),
            format!("  broker        {advertised}  ({reach})"),
            format!("  console       {}", console.as_deref().unwrap_or("none")),
            format!("  store         {store}"),
            "Try this in another terminal:".into(),
            format!("  {duemq} send -t orders --level 1 'close order 42'"),
            format!("  {duemq} consume -t orders --count 1"),
            format!("  {duemq} levels"),
        ];
        lines.map(|line: String| printable(&line)).join("\n")
    })
}

/// The broker matters more than its console, so it starts without one whose port is taken.
fn listen_for_console(config: &Config) -> Option<TcpListener> {
    let address = config.console.address?;
    let complain =
        |error| log::warn!("there is no console: cannot listen on {address} (consoleAddress): {error}");
    TcpListener::bind(address).map_err(complain).ok()
}
