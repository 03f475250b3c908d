//! Certificates, for brokers and servers that speak TLS.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::broker::Broker;

/// A certificate authority that signs its own certificate. Each has a new key and a random name.
pub struct CertificateAuthority(CertifiedIssuer<'static, KeyPair>);

impl CertificateAuthority {
    pub fn new() -> CertificateAuthority {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, format!("authority {}", fastrand::u64(..)));
        CertificateAuthority(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// The authority's own certificate, for those who are to trust it.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// Issues a certificate for the broker's address, and writes `NAME.pem` and `NAME.key` beside its
    /// settings.
    pub fn issue(&self, broker: &Broker, name: &str) {
        self.sign(CertificateParams::new([broker.ip.to_string()]).unwrap(), broker, name);
    }

    /// Like `issue`, for a certificate whose subject has only an organisation.
    pub fn issue_without_common_name(&self, broker: &Broker, name: &str) {
        let mut params = CertificateParams::new([broker.ip.to_string()]).unwrap();
        params.distinguished_name.remove(DnType::CommonName);
        params.distinguished_name.push(DnType::OrganizationName, "duemq");
        self.sign(params, broker, name);
    }

    fn sign(&self, params: CertificateParams, broker: &Broker, name: &str) {
        let key = KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, &self.0).unwrap();
        broker.write(&format!("{name}.key"), &key.serialize_pem());
        broker.write(&format!("{name}.pem"), &certificate.pem());
    }
}
