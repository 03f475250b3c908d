//! Opening a connection, with TLS and credentials where they are called for.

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

#[derive(Clone, Debug, Default)]
pub struct Dialer {
    pub tls: Option<Arc<ClientConfig>>,
    pub credentials: Option<Credentials>,
}

impl Dialer {
    /// For any broker. It has the credentials in the environment, where no other user can see them.
    pub fn of(config: &Config) -> Result<Dialer> {
        let tls = &config.security.tls;
        let variable = |name| std::env::var(name).ok().filter(|text| !text.is_empty());
        let credentials = match (variable("DUEMQ_ACCESS_KEY"), variable("DUEMQ_SECRET_KEY")) {
            (Some(key), Some(secret)) => Some(Credentials { key, secret: Secret::new(secret) }),
            (None, None) => None,
            _ => bail!("set both DUEMQ_ACCESS_KEY and DUEMQ_SECRET_KEY"),
        };
        Ok(Dialer { tls: tls.dials.then(|| duemq_host::tls::client(tls)).transpose()?, credentials })
    }

    /// For the broker on this host. Whoever can read its runtime directory needs no account.
    pub fn local(config: &Config, user: &str) -> Result<Dialer> {
        let mut dialer = Dialer::of(config)?;
        if dialer.credentials.is_none() && config.security.acl_file.is_some() {
            let secret = Runtime::of_store(&config.store).local_secret();
            dialer.credentials =
                secret.map(|secret| Credentials { key: format!("{LOCAL_KEY}{user}"), secret });
        }
        Ok(dialer)
    }

    /// `server` is a host and a port.
    pub fn dial(&self, server: &str) -> Result<Client> {
        let (host, address) = resolve(server)?;
        self.dial_at(host, address).with_context(|| format!("nothing answers at {server}"))
    }

    /// `host` is the name that the certificate must have.
    pub fn dial_at(&self, host: &str, address: SocketAddr) -> io::Result<Client> {
        Ok(Client::over(self.open(host, address)?, self.credentials.clone()))
    }

    pub fn open(&self, host: &str, address: SocketAddr) -> io::Result<Stream> {
        Stream::connect(self.tls.as_ref(), host, address)
    }
}
