//! Finding the account that has made a request, by its signature or its address.

use std::net::IpAddr;
use std::sync::Arc;

use duemq_core::Principal;
use duemq_core::error::Denial;
use duemq_model::access::{Account, LOCAL_KEY, Rules, Secret};

use crate::frame::Frame;
use crate::signature::{ACCESS_KEY, is_signed_by};

/// An access key is cut to this many bytes before it is shown.
const SHOWN_KEY_LEN_MAX: usize = 64;

/// The access rules in force. A broker without access control has none.
pub struct Authenticator {
    rules: Rules,
    /// Signs the requests of commands on the broker's own host.
    local_secret: Secret,
    /// The account of every request from a trusted address.
    trusted: Arc<Account>,
}

impl Authenticator {
    pub fn new(rules: Rules, local_secret: Secret) -> Authenticator {
        Authenticator { rules, local_secret, trusted: Account::unrestricted("a trusted address").into() }
    }

    /// Says who has made this request, which came from the address `from`.
    pub fn identify(&self, from: IpAddr, frame: &Frame) -> Result<Principal, Denial> {
        let key = frame.get(ACCESS_KEY).unwrap_or_default();
        let shown_key = &key[..key.floor_char_boundary(SHOWN_KEY_LEN_MAX)];
        let account = self.rules.accounts.get(key);
        if account.is_none() && key.starts_with(LOCAL_KEY) && is_signed_by(frame, &self.local_secret) {
            return Ok(Principal::of(Account::unrestricted(shown_key).into()));
        }
        if self.rules.trusted.contains(from) {
            return Ok(Principal::of(self.trusted.clone()));
        }
        let cause = match account {
            Some(account) if account.addresses.contains(from) || is_signed_by(frame, &account.secret) => {
                return Ok(Principal::of(account.clone()));
            }
            Some(_) => format!("the signature does not fit the secret key of {shown_key:?}"),
            None if key.is_empty() => {
                "the request is not signed; give the client an access key and a secret key, \
                                       or duemq DUEMQ_ACCESS_KEY and DUEMQ_SECRET_KEY"
                    .into()
            }
            // The key is not shown, because it may be a secret in the wrong place.
            None => "no account has that access key".into(),
        };
        Err(Denial::Unidentified(cause))
    }

    /// Puts new rules in force. Gives a test of whether they have changed what a principal may do.
    pub fn replace_rules(&mut self, rules: Rules) -> impl Fn(&Principal) -> bool {
        let has_same_trusted_addresses = rules.trusted == self.rules.trusted;
        self.rules = rules;
        let Authenticator { rules, trusted, .. } = &*self;
        move |principal| match principal.account() {
            None => false,
            Some(account) if account.key.starts_with(LOCAL_KEY) => false,
            Some(account) if Arc::ptr_eq(account, trusted) => !has_same_trusted_addresses,
            Some(account) => rules.accounts.get(&account.key) != Some(account),
        }
    }
}
