//! Certificates and keys in PEM, as settings for rustls.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme};

use crate::config::{ClientAuth, Tls, TlsFiles, read_small_file};

#[allow(deprecated, reason = "the provider with post-quantum key exchange takes minutes more to build")]
fn provider() -> Arc<CryptoProvider> {
    crypto::ring::default_provider().into()
}

/// `None` if TLS is off.
pub fn server_from_files(tls: &Tls) -> Result<Option<Arc<ServerConfig>>> {
    let files = tls.server_files().iter().map(|path| read_small_file(path)).collect::<Result<Vec<_>>>()?;
    (!files.is_empty()).then(|| server(tls, &files)).transpose()
}

/// `files` holds what is in `Tls::server_files`.
pub fn server(tls: &Tls, files: &[Vec<u8>]) -> Result<Arc<ServerConfig>> {
    let verifier = match files.get(2) {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(trusted) => {
            let builder = WebPkiClientVerifier::builder_with_provider(
                roots(trusted).context("tls.server.trustCertPath")?.into(),
                provider(),
            );
            if tls.client_auth == ClientAuth::Optional { builder.allow_unauthenticated() } else { builder }
                .build()?
        }
    };
    let (chain, key) = (
        certificates(&files[0]).context("tls.server.certPath")?,
        key(&files[1]).context("tls.server.keyPath")?,
    );
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_single_cert(chain, key);
    Ok(config
        .context("tls.server.keyPath is not the key of the first certificate in tls.server.certPath")?
        .into())
}

/// Without `tls.client.trustCertPath`, it accepts only a server that has this broker's own certificate.
pub fn client(tls: &Tls) -> Result<Arc<ClientConfig>> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let builder = match (&tls.client.trusted, &tls.server.certificate) {
        (Some(trusted), _) => builder
            .with_root_certificates(roots(&read_small_file(trusted)?).context("tls.client.trustCertPath")?),
        (None, own) => {
            let own = own
                .as_ref()
                .context("set tls.client.trustCertPath to the certificate that signed the broker's")?;
            let certificate = certificates(&read_small_file(own)?).context("tls.server.certPath")?.remove(0);
            let algorithms = provider().signature_verification_algorithms;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(Pinned { certificate, algorithms }))
        }
    };
    let config = match (&tls.client.certificate, &tls.client.key) {
        (Some(chain), Some(own_key)) => builder
            .with_client_auth_cert(
                certificates(&read_small_file(chain)?).context("tls.client.certPath")?,
                key(&read_small_file(own_key)?).context("tls.client.keyPath")?,
            )
            .context("tls.client.keyPath is not the key of the first certificate in tls.client.certPath")?,
        _ => builder.with_no_client_auth(),
    };
    Ok(config.into())
}

pub fn for_etcd(files: &TlsFiles) -> Result<ureq::tls::TlsConfig> {
    use ureq::tls::{Certificate, ClientCert, PrivateKey, TlsConfig};
    let read = |path, name| -> Result<Vec<_>> {
        let found = certificates(&read_small_file(path)?).context(name)?;
        Ok(found.iter().map(|der| Certificate::from_der(der).to_owned()).collect())
    };
    let trusted =
        files.trusted.as_deref().map(|path| read(path, "etcdTrustCertPath")).transpose()?.unwrap_or_default();
    let mut config =
        TlsConfig::builder().unversioned_rustls_crypto_provider(provider()).root_certs(trusted.into());
    if let (Some(chain), Some(own_key)) = (&files.certificate, &files.key) {
        let pem = read_small_file(own_key)?;
        key(&pem).context("etcdKeyPath")?;
        let own_key = PrivateKey::from_pem(text(&pem).as_bytes())?;
        config = config.client_cert(Some(ClientCert::new_with_certs(&read(chain, "etcdCertPath")?, own_key)));
    }
    Ok(config.build())
}

fn text(pem: &[u8]) -> String {
    encoding_rs::UTF_8.decode(pem).0.into()
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text(pem).as_bytes()).collect();
    found.ok().filter(|found| !found.is_empty()).context("it does not hold whole certificates in PEM")
}

/// The error of the parser could quote the key.
fn key(pem: &[u8]) -> Result<PrivateKeyDer<'static>> {
    let text = text(pem);
    ensure!(!text.contains("ENCRYPTED"), "the key has a password: remove it with `openssl pkey`");
    PrivateKeyDer::from_pem_slice(text.as_bytes()).ok().context("it does not hold a whole private key in PEM")
}

fn roots(pem: &[u8]) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    certificates(pem)?.into_iter().try_for_each(|certificate| roots.add(certificate))?;
    Ok(roots)
}

#[derive(Debug)]
struct Pinned {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match *shown == self.certificate {
            true => Ok(ServerCertVerified::assertion()),
            false => Err(rustls::Error::General("the server's certificate is not the one in tls.server.certPath; set tls.client.trustCertPath".into())),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
