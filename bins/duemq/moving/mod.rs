//! Moving in from RocketMQ, and out again.

mod catalogue;
mod drain;
pub mod export;
pub mod import;
pub mod migrate;
mod old_store;
mod parked;
mod survey;
mod target;

use anyhow::{Context, Result, bail};
use duemq_client::{Client, REPLY_TIMEOUT};
use duemq_host::config::Config;
use indicatif::{ProgressBar, ProgressStyle};

use crate::fleet;

/// A broker other than the one in `broker.conf`.
struct Other {
    name: String,
    client: Client,
    name_server: Client,
}

impl Other {
    /// The one that is `named`, or else the only one that `fits`.
    fn find(
        config: &Config,
        name_servers: &str,
        named: Option<&str>,
        fits: impl Fn(&mut Client) -> Result<bool>,
    ) -> Result<Other> {
        let (mut name_server, own) =
            (fleet::name_server(config, name_servers)?, config.network.advertised()?.to_string());
        let mut found = Vec::new();
        for (name, listed) in name_server.brokers()? {
            if listed.address != own && named.is_none_or(|named| named == name) {
                let mut client = fleet::dial(config, &listed.address)
                    .with_context(|| format!("the broker {name}"))?
                    .client;
                client.reply_timeout = REPLY_TIMEOUT;
                found.extend(
                    fits(&mut client)
                        .with_context(|| format!("the broker {name}"))?
                        .then_some((name, client)),
                );
            }
        }
        let names: Vec<_> = found.iter().map(|(name, _)| name.clone()).collect();
        match (found.pop(), named) {
            (Some((name, client)), _) if found.is_empty() => Ok(Other { name, client, name_server }),
            (Some(_), _) => bail!("choose one of these with --broker: {}", names.join(", ")),
            (None, Some(name)) => bail!(
                "{name_servers} knows no such broker as {name:?}, or it is not one that this command is for"
            ),
            (None, None) => bail!("{name_servers} knows no other broker that this command is for"),
        }
    }
}

/// It shows only on a terminal.
fn progress_bar(what: &'static str, len: u64) -> Result<ProgressBar> {
    Ok(ProgressBar::new(len)
        .with_style(ProgressStyle::with_template("{prefix} {wide_bar} {percent}%, {eta} left")?)
        .with_prefix(what))
}
