//! A client for etcd's JSON gateway.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use duemq_model::replication::{Etcd, EtcdError, EtcdValue, Guard, LeaseId, Registry};
use serde_json::{Value, json};
use ureq::Agent;

use crate::config::EtcdSettings;

/// Short enough to try another server before a lease runs out.
const CALL_TIMEOUT: Duration = Duration::from_millis(800);
/// etcd is slow to check a password, on purpose.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_QUOTED_CHARS: usize = 200;
/// Words in etcd's refusals, each with what to do about it.
const REMEDIES: [(&str, &str); 3] = [
    (
        "CommonName",
        "give etcdCertPath a certificate that has no common name (CN), and the account in etcdUser and etcdPassword",
    ),
    (
        "user name is empty",
        "set etcdUser and etcdPassword, as etcd's gateway takes no certificate for an account",
    ),
    (
        "404 page not found",
        "duemq needs the JSON gateway of etcd 3.4 or later: add `enable-grpc-gateway: true` to etcd's --config-file",
    ),
];

/// The keys of `cluster`, on the servers of `settings`. Nothing is read until the registry's first `refresh`.
pub fn open_registry(settings: &EtcdSettings, cluster: &str) -> Result<Registry> {
    let config = Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .tls_config(crate::tls::for_etcd(&settings.tls)?);
    let client = EtcdClient { settings: settings.clone(), agent: config.build().into(), token: None };
    Ok(Registry::new(Box::new(client), cluster))
}

struct EtcdClient {
    /// The first of the endpoints is the one in use.
    settings: EtcdSettings,
    agent: Agent,
    /// What that server has given for the account's password.
    token: Option<String>,
}

impl EtcdClient {
    /// Makes one call, and has `parse` read the response. After a failure, which may have taken effect, the
    /// next call goes to the next server.
    fn call<T>(
        &mut self,
        path: &str,
        request: &Value,
        parse: impl FnOnce(&Value) -> Result<T>,
    ) -> Result<T, EtcdError> {
        let response = self.log_in().and_then(|()| self.post(path, request, CALL_TIMEOUT));
        response.and_then(|response| parse(&response)).map_err(|error| {
            let endpoint = self.settings.endpoints[0].clone();
            self.token = None;
            self.settings.endpoints.rotate_left(1);
            EtcdError { endpoint, cause: format!("{error:#}") }
        })
    }

    fn log_in(&mut self) -> Result<()> {
        if self.token.is_none()
            && let Some((name, password)) = &self.settings.account
        {
            let request = json!({ "name": name, "password": password.reveal() });
            let response = self.post("auth/authenticate", &request, LOGIN_TIMEOUT)?;
            self.token = response["token"].as_str().map(String::from);
        }
        Ok(())
    }

    fn post(&self, path: &str, body: &Value, timeout: Duration) -> Result<Value> {
        let mut request = self.agent.post(format!("{}/v3/{path}", self.settings.endpoints[0]));
        if let Some(token) = &self.token {
            request = request.header("Authorization", token);
        }
        let mut response = request.config().timeout_global(Some(timeout)).build().send_json(body)?;
        let status = response.status();
        let body = response.body_mut().read_to_vec()?;
        // The gateway answers in JSON, and the HTTP server in front of it in plain text.
        let Ok(json) = serde_json::from_slice::<Value>(&body) else {
            let text: String = String::from_utf8_lossy(&body).trim().chars().take(MAX_QUOTED_CHARS).collect();
            bail!("it answers {status}, {text:?}{}", remedy(&text));
        };
        match json["message"].as_str().or(json["error"]["message"].as_str()) {
            Some(cause) => bail!("{cause}{}", remedy(cause)),
            None if !status.is_success() => bail!("it answers {status}"),
            None => Ok(json),
        }
    }
}

/// What to add to etcd's own words, if they show one of the usual mistakes in setting it up.
fn remedy(etcds_words: &str) -> String {
    let known = REMEDIES.iter().find(|(sign, _)| etcds_words.contains(sign));
    known.map_or_else(String::new, |(_, remedy)| format!("; {remedy}"))
}

impl Etcd for EtcdClient {
    fn list(&mut self, prefix: &str) -> Result<BTreeMap<String, i64>, EtcdError> {
        // The character after the slash ends the range.
        let end = format!("{}0", prefix.trim_end_matches('/'));
        let request =
            json!({ "key": STANDARD.encode(prefix), "range_end": STANDARD.encode(end), "keys_only": true });
        self.call("kv/range", &request, |response| {
            let mut revisions = BTreeMap::new();
            for found in response["kvs"].as_array().into_iter().flatten() {
                let key = String::from_utf8_lossy(&bytes(&found["key"])?).into();
                revisions.insert(key, number(&found["mod_revision"]));
            }
            Ok(revisions)
        })
    }

    fn get(&mut self, key: &str) -> Result<Option<EtcdValue>, EtcdError> {
        self.call("kv/range", &json!({ "key": STANDARD.encode(key) }), |response| {
            let Some(found) = response["kvs"].get(0) else { return Ok(None) };
            Ok(Some(EtcdValue { bytes: bytes(&found["value"])?, revision: number(&found["mod_revision"]) }))
        })
    }

    fn put(
        &mut self,
        key: &str,
        value: &[u8],
        lease: Option<LeaseId>,
        guard: Option<Guard>,
    ) -> Result<Option<i64>, EtcdError> {
        let compare = guard.map(|guard| {
            json!({
                "key": STANDARD.encode(guard.key),
                "target": "MOD",
                "result": "EQUAL",
                "mod_revision": guard.revision.to_string(),
            })
        });
        let put = json!({
            "key": STANDARD.encode(key),
            "value": STANDARD.encode(value),
            "lease": lease.map_or(0, |lease| lease.0).to_string(),
        });
        let request = json!({ "compare": compare.as_slice(), "success": [{ "request_put": put }] });
        self.call("kv/txn", &request, |response| {
            Ok((response["succeeded"] == true).then(|| number(&response["header"]["revision"])))
        })
    }

    fn grant(&mut self, life: Duration) -> Result<LeaseId, EtcdError> {
        let request = json!({ "TTL": life.as_secs().to_string() });
        self.call("lease/grant", &request, |response| Ok(LeaseId(number(&response["ID"]))))
    }

    fn keep_alive(&mut self, lease: LeaseId) -> Result<bool, EtcdError> {
        let request = json!({ "ID": lease.0.to_string() });
        self.call("lease/keepalive", &request, |response| Ok(number(&response["result"]["TTL"]) > 0))
    }

    fn revoke(&mut self, lease: LeaseId) -> Result<(), EtcdError> {
        self.call("lease/revoke", &json!({ "ID": lease.0.to_string() }), |_| Ok(()))
    }
}

/// The gateway writes a number as text, and leaves out a zero.
fn number(value: &Value) -> i64 {
    value.as_str().and_then(|text| text.parse().ok()).unwrap_or(0)
}

/// The gateway writes bytes in Base64, and leaves out an empty string.
fn bytes(value: &Value) -> Result<Vec<u8>> {
    Ok(STANDARD.decode(value.as_str().unwrap_or_default())?)
}
