//! `duemq console`: the web page, `/metrics` and `/healthz`. The broker works without it.
//!
//! `server` holds the connections, and `routes` gives each request to `views`, `actions` or `metrics`. The
//! page is typed JavaScript under `page/`, with no build step, and is compiled into the program.

mod actions;
mod assets;
mod auth;
mod failure;
mod forecast;
mod history;
mod metrics;
mod paging;
mod response;
mod routes;
mod server;
mod state;
mod views;

use std::net::TcpListener;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use duemq_admin::local::LocalBroker;
use duemq_host::config::Config;
use duemq_host::process::{Runtime, Watchdog};
use duemq_host::sys::inherit;
use duemq_model::link::Role;
use sd_notify::NotifyState;

use state::ConsoleState;

/// Runs the console of `broker` as a supervised process, until it is stopped.
pub fn run(broker: LocalBroker) -> ExitCode {
    duemq_host::process::run(Role::Console, || serve(broker))
}

fn serve(broker: LocalBroker) -> Result<()> {
    // The file as it is now, so that a restart of the console alone takes a new address or token.
    let config = broker.config_on_disk().or_else(|_| broker.config())?;
    let Some(listener) = listen(&config)? else {
        log::info!("consoleAddress is off");
        return Ok(sd_notify::notify(&[NotifyState::Ready])?);
    };
    let runtime = Runtime::of_store(&config.store);
    runtime.create()?;
    let watchdog = Watchdog::start(&runtime, Role::Console)?;
    let status = format!("on http://{}", listener.local_addr()?);
    watchdog.report(true, &status);
    log::info!("{status}");
    let console = ConsoleState::new(broker, runtime, config.console.token);
    server::serve(listener, Arc::new(console), &watchdog)
}

/// The socket that `duemq up` hands down, or else a new one. `None` if the console is switched off.
fn listen(config: &Config) -> Result<Option<TcpListener>> {
    if let Some(inherited) = inherit::listeners()?.pop() {
        return Ok(Some(inherited));
    }
    let Some(address) = config.console.address else { return Ok(None) };
    let listener =
        TcpListener::bind(address).with_context(|| format!("cannot listen on {address} (consoleAddress)"))?;
    Ok(Some(listener))
}
