//! Certificates and keys in PEM, as settings for rustls.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme};

use crate::config::{ClientAuth, Tls, TlsFiles, read_small_file};

#[allow(deprecated, reason = "the provider with post-quantum key exchange takes minutes more to build")]
fn provider() -> Arc<CryptoProvider> {
    crypto::ring::default_provider().into()
}

/// Reads the server's files, and makes its settings. `None` if TLS is off.
pub fn server_from_files(tls: &Tls) -> Result<Option<Arc<ServerConfig>>> {
    let files = tls.server_files().iter().map(|path| read_small_file(path)).collect::<Result<Vec<_>>>()?;
    if files.is_empty() {
        return Ok(None);
    }
    server(tls, &files).map(Some)
}

/// The settings for serving TLS. `files` has the contents of `Tls::server_files`, in that order.
pub fn server(tls: &Tls, files: &[Vec<u8>]) -> Result<Arc<ServerConfig>> {
    let verifier = match files.get(2) {
        Some(trusted) => client_verifier(trusted, tls.client_auth)?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let chain = parse_certificates(&files[0]).context("tls.server.certPath")?;
    let key = parse_key(&files[1]).context("tls.server.keyPath")?;
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_single_cert(chain, key)
        .context("tls.server.keyPath is not the key of the first certificate in tls.server.certPath")?;
    Ok(config.into())
}

fn client_verifier(trusted: &[u8], client_auth: ClientAuth) -> Result<Arc<dyn ClientCertVerifier>> {
    let roots = parse_roots(trusted).context("tls.server.trustCertPath")?;
    let mut builder = WebPkiClientVerifier::builder_with_provider(roots.into(), provider());
    if client_auth == ClientAuth::Optional {
        builder = builder.allow_unauthenticated();
    }
    Ok(builder.build()?)
}

/// The settings for connecting to a broker. Without `tls.client.trustCertPath`, only a server that has
/// this broker's own certificate is accepted.
pub fn client(tls: &Tls) -> Result<Arc<ClientConfig>> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let builder = match &tls.client.trusted {
        Some(trusted) => {
            let roots = parse_roots(&read_small_file(trusted)?).context("tls.client.trustCertPath")?;
            builder.with_root_certificates(roots)
        }
        None => builder.dangerous().with_custom_certificate_verifier(Arc::new(PinnedCertificate::own(tls)?)),
    };
    let (Some(chain), Some(key)) = (&tls.client.certificate, &tls.client.key) else {
        return Ok(builder.with_no_client_auth().into());
    };
    let chain = parse_certificates(&read_small_file(chain)?).context("tls.client.certPath")?;
    let key = parse_key(&read_small_file(key)?).context("tls.client.keyPath")?;
    let config = builder
        .with_client_auth_cert(chain, key)
        .context("tls.client.keyPath is not the key of the first certificate in tls.client.certPath")?;
    Ok(config.into())
}

/// The settings for connecting to etcd.
pub fn for_etcd(files: &TlsFiles) -> Result<ureq::tls::TlsConfig> {
    use ureq::tls::{Certificate, ClientCert, PrivateKey, TlsConfig};
    let read_certificates = |path, setting| -> Result<Vec<_>> {
        let found = parse_certificates(&read_small_file(path)?).context(setting)?;
        Ok(found.iter().map(|der| Certificate::from_der(der).to_owned()).collect())
    };
    let trusted = match &files.trusted {
        Some(path) => read_certificates(path, "etcdTrustCertPath")?,
        None => Vec::new(),
    };
    let mut config =
        TlsConfig::builder().unversioned_rustls_crypto_provider(provider()).root_certs(trusted.into());
    if let (Some(chain), Some(key)) = (&files.certificate, &files.key) {
        let pem = read_small_file(key)?;
        // This only checks the key, because ureq's own error would not say what is wrong.
        parse_key(&pem).context("etcdKeyPath")?;
        let key = PrivateKey::from_pem(text(&pem).as_bytes())?;
        let chain = read_certificates(chain, "etcdCertPath")?;
        config = config.client_cert(Some(ClientCert::new_with_certs(&chain, key)));
    }
    Ok(config.build())
}

/// Drops a byte order mark, and reads UTF-16 where one says so.
fn text(pem: &[u8]) -> String {
    encoding_rs::UTF_8.decode(pem).0.into()
}

fn parse_certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text(pem).as_bytes()).collect();
    found.ok().filter(|found| !found.is_empty()).context("it does not hold whole certificates in PEM")
}

/// The parser's own error is dropped, as it could quote the key.
fn parse_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>> {
    let text = text(pem);
    ensure!(!text.contains("ENCRYPTED"), "the key has a password: remove it with `openssl pkey`");
    PrivateKeyDer::from_pem_slice(text.as_bytes()).ok().context("it does not hold a whole private key in PEM")
}

fn parse_roots(pem: &[u8]) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in parse_certificates(pem)? {
        roots.add(certificate)?;
    }
    Ok(roots)
}

/// Accepts exactly one certificate, whatever its names and its issuer.
#[derive(Debug)]
struct PinnedCertificate {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl PinnedCertificate {
    fn own(tls: &Tls) -> Result<PinnedCertificate> {
        let path = tls.server.certificate.as_ref();
        let path =
            path.context("set tls.client.trustCertPath to the certificate that signed the broker's")?;
        let certificate =
            parse_certificates(&read_small_file(path)?).context("tls.server.certPath")?.remove(0);
        Ok(PinnedCertificate { certificate, algorithms: provider().signature_verification_algorithms })
    }
}

impl ServerCertVerifier for PinnedCertificate {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if *shown != self.certificate {
            let cause = "the server's certificate is not the one in tls.server.certPath; \
                         set tls.client.trustCertPath";
            return Err(rustls::Error::General(cause.into()));
        }
        Ok(ServerCertVerified::assertion())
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
