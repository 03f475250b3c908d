//! The few calls that duemq makes to etcd, through its JSON gateway.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use ureq::Agent;

use crate::config;

/// Short enough to try another server before a lease runs out.
const PATIENCE: Duration = Duration::from_millis(800);
/// etcd is slow to check a password, on purpose.
const PATIENCE_FOR_A_PASSWORD: Duration = Duration::from_secs(5);

pub struct Etcd {
    settings: config::EtcdSettings,
    agent: Agent,
    token: Option<String>,
}

/// The gateway writes a number as text, and leaves out a zero.
fn number(value: &Value) -> i64 {
    value.as_str().and_then(|text| text.parse().ok()).unwrap_or(0)
}

fn bytes(value: &Value) -> Result<Vec<u8>> {
    Ok(STANDARD.decode(value.as_str().unwrap_or_default())?)
}

impl Etcd {
    pub fn new(settings: &config::EtcdSettings) -> Result<Etcd> {
        let config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        Ok(Etcd {
            settings: settings.clone(),
            agent: config.tls_config(crate::tls::for_etcd(&settings.tls)?).build().into(),
            token: None,
        })
    }

    /// After a failure, which may have taken effect, the next call goes to the next server.
    fn call(&mut self, path: &str, body: &Value) -> Result<Value> {
        let answer = self.log_in().and_then(|()| self.post(path, body, PATIENCE));
        let answer = answer.with_context(|| format!("etcd at {}", self.settings.endpoints[0]));
        if answer.is_err() {
            self.token = None;
            self.settings.endpoints.rotate_left(1);
        }
        answer
    }

    fn log_in(&mut self) -> Result<()> {
        if let (Some((name, password)), None) = (&self.settings.account, &self.token) {
            let answer = self.post(
                "auth/authenticate",
                &json!({ "name": name, "password": password.reveal() }),
                PATIENCE_FOR_A_PASSWORD,
            )?;
            self.token = answer["token"].as_str().map(String::from);
        }
        Ok(())
    }

    fn post(&self, path: &str, body: &Value, patience: Duration) -> Result<Value> {
        let mut request = self.agent.post(format!("{}/v3/{path}", self.settings.endpoints[0]));
        if let Some(token) = &self.token {
            request = request.header("Authorization", token);
        }
        let mut response = request.config().timeout_global(Some(patience)).build().send_json(body)?;
        let status = response.status();
        let answer: Value = serde_json::from_slice(&response.body_mut().read_to_vec()?)
            .with_context(|| format!("it answers {status}, and not as etcd does"))?;
        let cause = answer["message"].as_str().or(answer["error"]["message"].as_str()).map(String::from);
        match cause {
            Some(cause) => bail!("{cause}"),
            None if !status.is_success() => bail!("it answers {status}"),
            None => Ok(answer),
        }
    }

    /// The keys under `prefix`, which ends in a slash, each with its revision.
    pub fn list(&mut self, prefix: &str) -> Result<BTreeMap<String, i64>> {
        let end = format!("{}0", prefix.trim_end_matches('/'));
        let answer = self.call(
            "kv/range",
            &json!({ "key": STANDARD.encode(prefix), "range_end": STANDARD.encode(end), "keys_only": true }),
        )?;
        let pair = |found: &Value| {
            Ok((String::from_utf8_lossy(&bytes(&found["key"])?).into(), number(&found["mod_revision"])))
        };
        answer["kvs"].as_array().into_iter().flatten().map(pair).collect()
    }

    pub fn get(&mut self, key: &str) -> Result<Option<(Vec<u8>, i64)>> {
        let answer = self.call("kv/range", &json!({ "key": STANDARD.encode(key) }))?;
        answer["kvs"]
            .get(0)
            .map(|found| Ok((bytes(&found["value"])?, number(&found["mod_revision"]))))
            .transpose()
    }

    /// Only if the `guard` has that revision, or with 0, is absent. It gives the new revision if so.
    pub fn put(
        &mut self,
        key: &str,
        value: &[u8],
        lease: i64,
        guard: Option<(&str, i64)>,
    ) -> Result<Option<i64>> {
        let compare = guard.map(|(key, revision)| json!({ "key": STANDARD.encode(key), "target": "MOD", "result": "EQUAL", "mod_revision": revision.to_string() }));
        let put = json!({ "request_put": { "key": STANDARD.encode(key), "value": STANDARD.encode(value), "lease": lease.to_string() } });
        let answer = self.call("kv/txn", &json!({ "compare": compare.as_slice(), "success": [put] }))?;
        Ok((answer["succeeded"] == true).then(|| number(&answer["header"]["revision"])))
    }

    pub fn grant(&mut self, life: Duration) -> Result<i64> {
        Ok(number(&self.call("lease/grant", &json!({ "TTL": life.as_secs().to_string() }))?["ID"]))
    }

    /// Says whether the lease still exists.
    pub fn keep_alive(&mut self, lease: i64) -> Result<bool> {
        Ok(number(&self.call("lease/keepalive", &json!({ "ID": lease.to_string() }))?["result"]["TTL"]) > 0)
    }

    pub fn revoke(&mut self, lease: i64) -> Result<()> {
        self.call("lease/revoke", &json!({ "ID": lease.to_string() })).map(drop)
    }
}
