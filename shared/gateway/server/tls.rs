//! The certificate that the gateway shows.
//!
//! The SDKs for Java and Go use TLS by default and verify nothing. So a broker without a certificate gets
//! a made-up one, which encrypts and proves nothing.

use std::sync::Arc;

use anyhow::{Context, Result};
use duemq_host::config::{Tls, TlsMode};
use duemq_host::process::Runtime;
use duemq_host::storage::FileSystem;
use duemq_store::side_file;
use rustls::ServerConfig;
use tokio_rustls::TlsAcceptor;

/// The contents of `Tls::server_files`.
type Files = Vec<Vec<u8>>;

pub struct Certificate {
    settings: Tls,
    /// `None` unless the certificate is the operator's.
    files: Option<Files>,
    /// `None` if the operator has a certificate and has turned TLS off.
    acceptor: Option<TlsAcceptor>,
}

impl Certificate {
    pub fn load(settings: &Tls, runtime: &Runtime) -> Result<Certificate> {
        let mut certificate = Certificate { settings: settings.clone(), files: None, acceptor: None };
        if settings.server.certificate.is_none() {
            let made_up = rcgen::generate_simple_self_signed(["duemq".into()])?;
            let files = [made_up.cert.pem().into_bytes(), made_up.signing_key.serialize_pem().into_bytes()];
            certificate.acceptor = Some(acceptor_of(settings, &files)?);
        } else if settings.mode != TlsMode::Disabled {
            let files = files_in_force(runtime).context("ingest has not left its certificate")?;
            certificate.acceptor = Some(acceptor_of(settings, &files)?);
            certificate.files = Some(files);
        }
        Ok(certificate)
    }

    /// Follows ingest, which watches the operator's files and reports what is wrong with them.
    pub fn refresh(&mut self, runtime: &Runtime) {
        let Some(current) = &mut self.files else { return };
        if let Some(files) = files_in_force(runtime).filter(|files| files != current)
            && let Ok(acceptor) = acceptor_of(&self.settings, &files)
        {
            *current = files;
            self.acceptor = Some(acceptor);
        }
    }

    pub fn acceptor(&self) -> Option<TlsAcceptor> {
        self.acceptor.clone()
    }
}

fn files_in_force(runtime: &Runtime) -> Option<Files> {
    side_file::read(&FileSystem, &runtime.last_good(Runtime::CERTIFICATE))
}

fn acceptor_of(settings: &Tls, files: &[Vec<u8>]) -> Result<TlsAcceptor> {
    let mut config: ServerConfig = Arc::unwrap_or_clone(duemq_host::tls::server(settings, files)?);
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}
