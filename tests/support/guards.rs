//! Accounts and certificates for brokers that ask for them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use duemq_client::Client;
use duemq_model::access::Secret;
use duemq_remoting::signature::Credentials;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::broker::Broker;

pub fn secret_of(account: &str) -> String {
    format!("hush-{account}")
}

impl Broker {
    /// As an operator should: whole, and closed to other users.
    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path("unfinished"), text).unwrap();
        fs::set_permissions(self.path("unfinished"), fs::Permissions::from_mode(0o600)).unwrap();
        fs::rename(self.path("unfinished"), self.path(name)).unwrap();
    }

    /// Each account is its key, and the rest of a YAML flow mapping.
    pub fn write_acl(&self, accounts: &[(&str, &str)]) {
        let line = |(key, rest): &(&str, &str)| {
            format!("- {{accessKey: {key}, secretKey: {}, {rest}}}\n", secret_of(key))
        };
        self.write("plain_acl.yml", &format!("accounts:\n{}", accounts.iter().map(line).collect::<String>()));
    }

    pub fn client_of(&self, account: &str) -> Client {
        let mut client = self.client();
        client.credentials =
            Some(Credentials { key: account.into(), secret: Secret::new(secret_of(account)) });
        client
    }
}

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Authority {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, format!("authority {}", fastrand::u64(..)));
        Authority(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// Writes `NAME.pem` and `NAME.key` beside the broker's settings, for its address.
    pub fn issue(&self, broker: &Broker, name: &str) {
        let key = KeyPair::generate().unwrap();
        let certificate =
            CertificateParams::new([broker.ip.to_string()]).unwrap().signed_by(&key, &self.0).unwrap();
        broker.write(&format!("{name}.key"), &key.serialize_pem());
        broker.write(&format!("{name}.pem"), &certificate.pem());
    }
}
