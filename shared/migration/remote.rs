//! Finding the other broker of a migration, and reading its settings.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use duemq_admin::connection::{connect_to_name_server, dial};
use duemq_client::{Client, REPLY_TIMEOUT, none_if_refused};
use duemq_host::config::Config;
use duemq_model::levels::LevelTable;
use duemq_remoting::codes::{request, result};

/// A broker other than the one in `broker.conf`.
pub struct RemoteBroker {
    /// The broker's `brokerName`.
    pub name: String,
    pub(crate) client: Client,
    /// A connection to a name server that knows the broker.
    pub(crate) name_server: Client,
}

impl RemoteBroker {
    /// Finds the broker that is `named`, or else the only other one that `name_servers` know.
    pub fn find_any(config: &Config, name_servers: &str, named: Option<&str>) -> Result<RemoteBroker> {
        RemoteBroker::find(config, name_servers, named, |_| Ok(true))
    }

    /// Finds a broker as `find_any` does, among those that run RocketMQ.
    pub fn find_rocketmq(config: &Config, name_servers: &str, named: Option<&str>) -> Result<RemoteBroker> {
        RemoteBroker::find(config, name_servers, named, |client| Ok(!client.is_duemq()?))
    }

    fn find(
        config: &Config,
        name_servers: &str,
        named: Option<&str>,
        fits: impl Fn(&mut Client) -> Result<bool>,
    ) -> Result<RemoteBroker> {
        let mut name_server = connect_to_name_server(config, name_servers)?;
        let own_address = config.network.route_address();
        let connect_if_fits = |address: &str| {
            let (mut client, _) = dial(config, address)?;
            client.reply_timeout = REPLY_TIMEOUT;
            anyhow::Ok(fits(&mut client)?.then_some(client))
        };
        let mut found = Vec::new();
        for (name, listed) in name_server.brokers()? {
            if listed.address == own_address || named.is_some_and(|named| named != name) {
                continue;
            }
            if let Some(client) =
                connect_if_fits(&listed.address).with_context(|| format!("the broker {name}"))?
            {
                found.push((name, client));
            }
        }
        if found.len() > 1 {
            let names: Vec<_> = found.into_iter().map(|(name, _)| name).collect();
            bail!("choose one of these with --broker: {}", names.join(", "));
        }
        match (found.pop(), named) {
            (Some((name, client)), _) => Ok(RemoteBroker { name, client, name_server }),
            (None, Some(name)) => bail!(
                "{name_servers} knows no such broker as {name:?}, or it is not one that this command is for"
            ),
            (None, None) => bail!("{name_servers} knows no other broker that this command is for"),
        }
    }
}

/// A broker's settings, as it tells them over the wire.
pub(crate) struct RemoteSettings(BTreeMap<String, String>);

impl RemoteSettings {
    pub fn read(client: &mut Client) -> Result<RemoteSettings> {
        Ok(RemoteSettings(client.settings()?))
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.text(key)?.parse().ok()
    }

    /// `None` if the broker does not know the setting.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.text(key).map(|value| value == "true")
    }

    pub fn level_table(&self) -> Result<LevelTable> {
        let text = self.text("messageDelayLevel").context("the broker does not tell its levels")?;
        Ok(text.parse()?)
    }
}

/// The offset that a group has committed, with no default for a queue in which it has none.
pub(crate) fn stored_offset(
    client: &mut Client,
    group: &str,
    topic: &str,
    queue: u16,
) -> Result<Option<u64>> {
    let fields = [("consumerGroup", group.into()), ("setZeroIfNotFound", "false".into())];
    Ok(none_if_refused(result::NOT_FOUND, client.offset(request::READ_OFFSET, topic, queue, &fields))?)
}
