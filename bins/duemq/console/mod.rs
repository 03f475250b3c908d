//! `duemq console`: the web page, `/metrics` and `/healthz`. The broker works without it.

mod actions;
mod history;
mod metrics;
mod routes;
mod server;
mod views;

use std::net::TcpListener;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use duemq_host::process::{self, Runtime, Watchdog};
use duemq_host::sys::inherit;
use duemq_model::link::Role;
use sd_notify::NotifyState;

use crate::context::Options;
use history::History;

struct Console {
    options: Options,
    runtime: Runtime,
    token: Option<String>,
    history: Mutex<History>,
    forecast: Mutex<Option<views::Forecast>>,
}

pub fn run(options: Options) -> ExitCode {
    process::run(Role::Console, || serve(options))
}

fn serve(options: Options) -> Result<()> {
    // The file as it is now, so that a restart of the console alone takes a new address or token.
    let config = options.config_file().or_else(|_| options.config())?;
    let inherited = inherit::listeners()?.pop();
    // `duemq up` keeps the address that it started with.
    let Some(address) =
        inherited.as_ref().map(TcpListener::local_addr).transpose()?.or(config.console.address)
    else {
        log::info!("consoleAddress is off");
        return Ok(sd_notify::notify(&[NotifyState::Ready])?);
    };

    let listener = inherited
        .map_or_else(|| TcpListener::bind(address), Ok)
        .with_context(|| format!("cannot listen on {address} (consoleAddress)"))?;
    let runtime = Runtime::of_store(&config.store);
    runtime.create()?;
    let pulse = Watchdog::start(&runtime, Role::Console)?;
    pulse.report(true, &format!("on http://{address}"));
    log::info!("on http://{address}");
    let (history, forecast) = Default::default();
    server::serve(
        listener,
        Arc::new(Console { options, runtime, token: config.console.token, history, forecast }),
        &pulse,
    )
}
