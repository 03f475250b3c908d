//! Access control, TLS, and what clients may take of the broker.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duemq_model::access::Rules;
use duemq_model::units::{GIB, MIB};

use super::effective::show_path;
use super::file::Settings;
use super::read_small_file;
use super::values::{boolean, choice, number, path, seconds, size};
use crate::acl::parse_acl;

/// Which connections the broker serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TlsMode {
    /// Only those without TLS.
    Disabled,
    /// Both kinds, on the same ports.
    Permissive,
    /// Only those with TLS.
    Enforcing,
}

/// Whether a TLS client must show a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientAuth {
    None,
    Optional,
    Require,
}

/// The PEM files of one end of a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsFiles {
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// The certificates that may sign the other end's.
    pub trusted: Option<PathBuf>,
}

/// The settings for TLS, as a server and as a client.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tls {
    pub mode: TlsMode,
    pub client_auth: ClientAuth,
    pub server: TlsFiles,
    /// Whether the connections that duemq opens use TLS.
    pub dials: bool,
    pub client: TlsFiles,
}

/// Access control, TLS, and the limits on clients.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Security {
    /// `None` without access control.
    pub acl_file: Option<PathBuf>,
    pub tls: Tls,
    pub max_connections: usize,
    /// Bytes in the buffers of all connections together.
    pub max_buffered: usize,
    /// How long a client may take to send one frame.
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
        let acl_file = match acl_file {
            _ if has_acl != Some(true) => None,
            Some(named) => Some(named),
            None => Some(path(file)("plain_acl.yml")?),
        };
        let tls = Tls::take(settings, file)?;
        let max_connections = settings.take("maxConnections", number(8..=1_000_000))?.unwrap_or(20_000);
        let max_buffered = settings.take("maxBufferedBytes", size(32 * MIB..=64 * GIB))?.unwrap_or(256 * MIB);
        let frame_time =
            settings.take("maxFrameSeconds", seconds(1..=120))?.unwrap_or(Duration::from_secs(30));
        Ok(Security { acl_file, tls, max_connections, max_buffered: max_buffered as usize, frame_time })
    }

    /// Reads the ACL file. `None` without access control.
    pub fn read_rules(&self) -> Result<Option<Rules>> {
        let Some(path) = &self.acl_file else { return Ok(None) };
        parse_acl(&read_small_file(path)?).map(Some).with_context(|| path.display().to_string())
    }

    /// Checks that the ACL file and the server's TLS files can be used.
    pub fn check_files(&self) -> Result<()> {
        self.read_rules()?;
        crate::tls::server_from_files(&self.tls)?;
        Ok(())
    }

    pub(super) fn in_effect(&self) -> Vec<(&'static str, String)> {
        let tls = &self.tls;
        vec![
            ("aclEnable", self.acl_file.is_some().to_string()),
            ("aclFile", show_path(self.acl_file.as_deref())),
            ("maxBufferedBytes", self.max_buffered.to_string()),
            ("maxConnections", self.max_connections.to_string()),
            ("maxFrameSeconds", self.frame_time.as_secs().to_string()),
            ("tls.client.certPath", show_path(tls.client.certificate.as_deref())),
            ("tls.client.keyPath", show_path(tls.client.key.as_deref())),
            ("tls.client.trustCertPath", show_path(tls.client.trusted.as_deref())),
            ("tls.server.certPath", show_path(tls.server.certificate.as_deref())),
            ("tls.server.keyPath", show_path(tls.server.key.as_deref())),
            ("tls.server.mode", format!("{:?}", tls.mode).to_lowercase()),
            ("tls.server.need.client.auth", format!("{:?}", tls.client_auth).to_lowercase()),
            ("tls.server.trustCertPath", show_path(tls.server.trusted.as_deref())),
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
        let default_mode = if server.certificate.is_some() { TlsMode::Permissive } else { TlsMode::Disabled };
        let mode = settings.take("tls.server.mode", modes)?.unwrap_or(default_mode);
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
            "useTLS needs tls.server.certPath to serve TLS, \
             or tls.client.trustCertPath to reach another broker"
        );
        Ok(Tls { mode, client_auth, server, dials, client })
    }

    /// The certificate, its key, and what signs clients' certificates if those count. Empty if TLS is off.
    pub fn server_files(&self) -> Vec<PathBuf> {
        if self.mode == TlsMode::Disabled {
            return Vec::new();
        }
        let TlsFiles { certificate, key, trusted } = self.server.clone();
        let trusted = trusted.filter(|_| self.client_auth != ClientAuth::None);
        [certificate, key, trusted].into_iter().flatten().collect()
    }
}
