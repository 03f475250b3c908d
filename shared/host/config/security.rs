//! Access control, TLS, and what clients may take of the broker.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duemq_model::access::Rules;
use duemq_model::units::{GIB, MIB};

use super::file::{Settings, boolean, choice, number, path, size};
use super::read_small_file;
use crate::acl::parse_acl;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TlsMode {
    Disabled,
    Permissive,
    Enforcing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientAuth {
    None,
    Optional,
    Require,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsFiles {
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub trusted: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tls {
    pub mode: TlsMode,
    pub client_auth: ClientAuth,
    pub server: TlsFiles,
    /// Whether the connections that duemq opens use TLS.
    pub dials: bool,
    pub client: TlsFiles,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Security {
    /// `None` without access control.
    pub acl_file: Option<PathBuf>,
    pub tls: Tls,
    pub max_connections: usize,
    pub max_buffered: usize,
    pub frame_time: Duration,
}

impl Security {
    pub(super) fn take(settings: &mut Settings, file: Option<&Path>) -> Result<Security> {
        let acl_file = settings.take("aclFile", path(file))?;
        let has_acl = settings.take("aclEnable", boolean)?;
        ensure!(
            has_acl.is_some() || acl_file.is_none(),
            "aclFile has no effect without aclEnable: write aclEnable=true, or false"
        );
        Ok(Security {
            acl_file: has_acl
                .filter(|&on| on)
                .map(|_| acl_file.map_or_else(|| path(file)("plain_acl.yml"), Ok))
                .transpose()?,
            tls: Tls::take(settings, file)?,
            max_connections: settings.take("maxConnections", number(8..=1_000_000))?.unwrap_or(20_000),
            max_buffered: settings.take("maxBufferedBytes", size(32 * MIB..=64 * GIB))?.unwrap_or(256 * MIB)
                as usize,
            frame_time: Duration::from_secs(settings.take("maxFrameSeconds", number(1..=120))?.unwrap_or(30)),
        })
    }

    /// `None` without access control.
    pub fn read_rules(&self) -> Result<Option<Rules>> {
        let read =
            |path: &PathBuf| parse_acl(&read_small_file(path)?).with_context(|| path.display().to_string());
        self.acl_file.as_ref().map(read).transpose()
    }

    pub fn check_files(&self) -> Result<()> {
        self.read_rules()?;
        crate::tls::server_from_files(&self.tls).map(drop)
    }

    pub(super) fn in_effect(&self) -> Vec<(&'static str, String)> {
        let (tls, show) = (&self.tls, |path: &Option<PathBuf>| {
            path.as_ref().map_or("(none)".into(), |path| path.display().to_string())
        });
        vec![
            ("aclEnable", self.acl_file.is_some().to_string()),
            ("aclFile", show(&self.acl_file)),
            ("maxBufferedBytes", self.max_buffered.to_string()),
            ("maxConnections", self.max_connections.to_string()),
            ("maxFrameSeconds", self.frame_time.as_secs().to_string()),
            ("tls.client.certPath", show(&tls.client.certificate)),
            ("tls.client.keyPath", show(&tls.client.key)),
            ("tls.client.trustCertPath", show(&tls.client.trusted)),
            ("tls.server.certPath", show(&tls.server.certificate)),
            ("tls.server.keyPath", show(&tls.server.key)),
            ("tls.server.mode", format!("{:?}", tls.mode).to_lowercase()),
            ("tls.server.need.client.auth", format!("{:?}", tls.client_auth).to_lowercase()),
            ("tls.server.trustCertPath", show(&tls.server.trusted)),
            ("useTLS", tls.dials.to_string()),
        ]
    }
}

impl TlsFiles {
    pub(super) fn take(
        settings: &mut Settings,
        file: Option<&Path>,
        [certificate, key, trusted]: [&'static str; 3],
    ) -> Result<TlsFiles> {
        let files = TlsFiles {
            certificate: settings.take(certificate, path(file))?,
            key: settings.take(key, path(file))?,
            trusted: settings.take(trusted, path(file))?,
        };
        ensure!(files.certificate.is_some() == files.key.is_some(), "set both {certificate} and {key}");
        Ok(files)
    }
}

impl Tls {
    fn take(settings: &mut Settings, file: Option<&Path>) -> Result<Tls> {
        let server = TlsFiles::take(
            settings,
            file,
            ["tls.server.certPath", "tls.server.keyPath", "tls.server.trustCertPath"],
        )?;
        let client = TlsFiles::take(
            settings,
            file,
            ["tls.client.certPath", "tls.client.keyPath", "tls.client.trustCertPath"],
        )?;
        let modes = choice(&[
            ("disabled", TlsMode::Disabled),
            ("permissive", TlsMode::Permissive),
            ("enforcing", TlsMode::Enforcing),
        ]);
        let usual = if server.certificate.is_some() { TlsMode::Permissive } else { TlsMode::Disabled };
        let mode = settings.take("tls.server.mode", modes)?.unwrap_or(usual);
        ensure!(
            mode == TlsMode::Disabled || server.certificate.is_some(),
            "tls.server.mode needs tls.server.certPath and tls.server.keyPath"
        );
        let needs = choice(&[
            ("none", ClientAuth::None),
            ("optional", ClientAuth::Optional),
            ("require", ClientAuth::Require),
        ]);
        let client_auth = settings.take("tls.server.need.client.auth", needs)?.unwrap_or(ClientAuth::None);
        ensure!(
            client_auth == ClientAuth::None || server.trusted.is_some(),
            "tls.server.need.client.auth needs tls.server.trustCertPath"
        );
        if client_auth == ClientAuth::Require && mode != TlsMode::Enforcing {
            settings
                .warnings
                .push("clients without TLS need no certificate, unless tls.server.mode is enforcing".into());
        }
        let dials = settings.take("useTLS", boolean)?.unwrap_or(mode == TlsMode::Enforcing);
        ensure!(
            !dials || server.certificate.is_some() || client.trusted.is_some(),
            "useTLS needs tls.server.certPath to serve TLS, or tls.client.trustCertPath to reach another broker"
        );
        Ok(Tls { mode, client_auth, server, dials, client })
    }

    /// The certificate, its key, and what signs clients' certificates if those count. None if TLS is off.
    pub fn server_files(&self) -> Vec<PathBuf> {
        let trusted = self.server.trusted.iter().filter(|_| self.client_auth != ClientAuth::None);
        let files = self.server.certificate.iter().chain(&self.server.key).chain(trusted);
        files.filter(|_| self.mode != TlsMode::Disabled).cloned().collect()
    }
}
