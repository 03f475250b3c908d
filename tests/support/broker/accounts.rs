//! Accounts, for a broker with access control.

use duemq_client::Client;
use duemq_model::access::Secret;
use duemq_remoting::signature::Credentials;

use super::Broker;

/// The secret that `write_acl` gives an account.
pub fn secret_of(account: &str) -> String {
    format!("hush-{account}")
}

impl Broker {
    /// Writes `plain_acl.yml`. Each account is its access key, and the rest of its YAML flow mapping.
    pub fn write_acl(&self, accounts: &[(&str, &str)]) {
        let mut yaml = String::from("accounts:\n");
        for (key, rest) in accounts {
            yaml += &format!("- {{accessKey: {key}, secretKey: {}, {rest}}}\n", secret_of(key));
        }
        self.write("plain_acl.yml", &yaml);
    }

    /// A new connection whose requests this account signs.
    pub fn client_of(&self, account: &str) -> Client {
        let secret = Secret::new(secret_of(account));
        let mut client = self.client();
        client.credentials = Some(Credentials { key: account.into(), secret });
        client
    }
}
