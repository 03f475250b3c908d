//! Opening a connection, with TLS and credentials where the settings call for them.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use duemq_host::config::Config;
use duemq_host::process::Runtime;
use duemq_host::stream::{Stream, resolve};
use duemq_model::access::{LOCAL_KEY, Secret};
use duemq_remoting::signature::Credentials;
use rustls::ClientConfig;

use crate::Client;

/// Opens connections that all have the same TLS settings and credentials. The default has neither.
#[derive(Clone, Debug, Default)]
pub struct Dialer {
    pub tls: Option<Arc<ClientConfig>>,
    pub credentials: Option<Credentials>,
}

impl Dialer {
    /// A dialer for any broker, with the TLS settings of `config` and the credentials in the environment.
    pub fn of(config: &Config) -> Result<Dialer> {
        let credentials = credentials_from_environment()?;
        let settings = &config.security.tls;
        let tls = if settings.dials { Some(duemq_host::tls::client(settings)?) } else { None };
        Ok(Dialer { tls, credentials })
    }

    /// A dialer for the broker on this host. Whoever can read that broker's runtime directory needs no
    /// account: requests are then signed with the secret that is kept there, in the name of `user`.
    pub fn local(config: &Config, user: &str) -> Result<Dialer> {
        let mut dialer = Dialer::of(config)?;
        let needs_credentials = dialer.credentials.is_none() && config.security.acl_file.is_some();
        if needs_credentials && let Some(secret) = Runtime::of_store(&config.store).local_secret() {
            dialer.credentials = Some(Credentials { key: format!("{LOCAL_KEY}{user}"), secret });
        }
        Ok(dialer)
    }

    /// Connects to a server that is given as `HOST:PORT`.
    pub fn dial(&self, server: &str) -> Result<Client> {
        let (host, address) = resolve(server)?;
        self.dial_at(host, address).with_context(|| format!("nothing answers at {server}"))
    }

    /// Connects to an address. `host` is the name that the server's certificate must have.
    pub fn dial_at(&self, host: &str, address: SocketAddr) -> io::Result<Client> {
        Ok(Client::over(self.open(host, address)?, self.credentials.clone()))
    }

    /// Like `dial_at`, for a caller that speaks another protocol on the stream.
    pub fn open(&self, host: &str, address: SocketAddr) -> io::Result<Stream> {
        Stream::connect(self.tls.as_ref(), host, address)
    }
}

/// Credentials come from the environment because other users can read a command line.
fn credentials_from_environment() -> Result<Option<Credentials>> {
    let variable = |name| std::env::var(name).ok().filter(|text| !text.is_empty());
    match (variable("DUEMQ_ACCESS_KEY"), variable("DUEMQ_SECRET_KEY")) {
        (Some(key), Some(secret)) => Ok(Some(Credentials { key, secret: Secret::new(secret) })),
        (None, None) => Ok(None),
        _ => bail!("set both DUEMQ_ACCESS_KEY and DUEMQ_SECRET_KEY"),
    }
}
