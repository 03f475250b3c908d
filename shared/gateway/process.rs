//! The gateway as a supervised process. It goes by the settings that ingest has published, and begins
//! anew when those change, so that the two never differ on who may connect.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use duemq_host::config::Config;
use duemq_host::process::{Location, Runtime, SUPERVISOR, Watchdog};
use duemq_host::sys::inherit;
use duemq_model::link::Role;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::reporter::Reporter;
use crate::server::Server;
use crate::service::Gateway;

const SETTINGS_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long a starting gateway waits for ingest's socket. An ingest with little to recover needs less.
const USUAL_START_TIME: Duration = Duration::from_millis(30);
/// Threads that unpack and hash large bodies.
const HELPER_THREADS: usize = 2;

/// Serves until the process is killed. It returns only if the broker is to have no gateway.
pub fn run(location: &Location) -> Result<()> {
    let runtime = location.runtime()?;
    let inherited = inherit::listeners()?.pop();
    let watchdog = Watchdog::start(&runtime, Role::Gateway)?;
    // Each connection takes a file, and the usual soft limit is only 1,024.
    let (_, max_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, max_files, max_files)?;

    // `duemq up` would start it again at once.
    let may_end = std::env::var_os(SUPERVISOR).is_none();
    let mut outdated = None;
    await_quick_start(&runtime);
    loop {
        watchdog.report(false, "waiting for ingest's settings");
        let config = await_settings(&runtime, &watchdog, outdated.as_ref());
        let listener = match &inherited {
            Some(socket) => Some(socket.try_clone()?),
            None => config.gateway.listen(&config.network)?,
        };
        if listener.is_some() || config.may_have_neighbours() {
            serve(listener, &config, &runtime, max_files as usize, &watchdog)?;
            log::info!("ingest has new settings, so the clients have to connect again");
        } else if may_end && !is_about_to_move(location, &config) {
            return runtime.forget_role(Role::Gateway);
        }
        outdated = Some(config);
    }
}

/// Spares the first calls the pause that follows a failed attempt to reach ingest.
fn await_quick_start(runtime: &Runtime) {
    let began = Instant::now();
    while !runtime.path().join(Runtime::GATEWAY_SOCKET).exists() && began.elapsed() < USUAL_START_TIME {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn published_config(runtime: &Runtime) -> Option<Config> {
    runtime.settings()?.parse().ok()
}

fn await_settings(runtime: &Runtime, watchdog: &Watchdog, outdated: Option<&Config>) -> Config {
    loop {
        watchdog.beat();
        match published_config(runtime) {
            Some(config) if outdated != Some(&config) => return config,
            _ => std::thread::sleep(SETTINGS_POLL_INTERVAL),
        }
    }
}

/// Whether the file has an address for the gateway that ingest has yet to publish.
fn is_about_to_move(location: &Location, published: &Config) -> bool {
    Config::load(location.config.as_deref())
        .is_ok_and(|edited| edited.gateway.address.is_some() && edited.gateway != published.gateway)
}

/// Whether `new` differs from `old` in anything that the gateway uses.
fn concerns_gateway(old: &Config, new: &Config) -> bool {
    old.gateway != new.gateway
        || old.broker_name != new.broker_name
        || old.network != new.network
        || old.security != new.security
        || old.replication != new.replication
}

/// Returns when ingest has published other settings. All connections end then.
///
/// Without a `listener`, the gateway only takes what ingest hands over.
fn serve(
    listener: Option<TcpListener>,
    config: &Config,
    runtime: &Runtime,
    max_files: usize,
    watchdog: &Watchdog,
) -> Result<()> {
    let executor = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(HELPER_THREADS)
        .enable_all()
        .build()?;
    executor.block_on(async {
        let reporter = Arc::new(Reporter::new(watchdog.metrics.clone()));
        let gateway = Gateway::start(config, runtime, reporter.clone());
        let status = match &listener {
            Some(listener) => format!("gRPC and HTTP on {}", listener.local_addr()?),
            None => "no port; it only takes requests about a key to other brokers".into(),
        };
        let start_server = |listener| Server::start(listener, gateway, config, runtime, max_files);
        let server = listener.map(start_server).transpose()?;
        log::info!("{status}");
        watchdog.report(true, &status);
        while !published_config(runtime).is_some_and(|new| concerns_gateway(config, &new)) {
            watchdog.beat();
            if let Some(server) = &server {
                server.keep_up(runtime);
            }
            reporter.sum_up_warnings();
            tokio::time::sleep(Watchdog::INTERVAL).await;
        }
        Ok(())
    })
}
