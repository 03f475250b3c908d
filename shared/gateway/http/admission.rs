//! Whether a request is served at all, and whose it is.
//!
//! A browser lets any web page send requests to a gateway on loopback, so those are told apart and refused.

use std::net::IpAddr;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use duemq_host::config::{Config, TlsMode};
use duemq_model::access::Secret;
use hyper::Request;
use hyper::header::{AUTHORIZATION, HOST, HeaderValue, ORIGIN};
use hyper::http::uri::Authority;

use super::{Problem, ProblemCode};
use crate::call::Call;
use crate::server::{Connection, TLS_ONLY};

pub struct Admission {
    requires_tls: bool,
    host_names: Vec<String>,
}

impl Admission {
    pub fn new(config: &Config) -> Admission {
        let given_to_clients = config.network.given_hosts().map(String::from);
        Admission {
            requires_tls: config.security.tls.mode == TlsMode::Enforcing,
            host_names: given_to_clients.chain(config.gateway.host_names.clone()).collect(),
        }
    }

    pub fn admit(
        &self,
        connection: &Arc<Connection>,
        has_tls: bool,
        request: &Request<Bytes>,
    ) -> Result<Call, Problem> {
        if self.requires_tls && !has_tls {
            return Err(Problem::new(ProblemCode::Forbidden, TLS_ONLY));
        }
        if is_from_a_page(request) {
            let detail = "the request is from a web page, as its Origin or Sec-Fetch-Site shows";
            return Err(Problem::new(ProblemCode::Forbidden, detail));
        }
        // With TLS, the browser itself refuses a name that the certificate lacks.
        if !has_tls {
            self.check_host(request)?;
        }
        let (access_key, secret) = match request.headers().get(AUTHORIZATION) {
            None => (String::new(), Secret::new("")),
            Some(header) => read_basic(header).ok_or_else(|| {
                let detail = "Authorization takes Basic, with the access key and the secret key";
                Problem::new(ProblemCode::Unauthorized, detail)
            })?,
        };
        Ok(Call::over_http(connection.clone(), &access_key, &secret))
    }

    /// Another site can point its own name at this address. Its pages' requests then look like any others,
    /// but for that name.
    fn check_host(&self, request: &Request<Bytes>) -> Result<(), Problem> {
        let in_header = request.headers().get(HOST).map(|value| Authority::try_from(value.as_bytes()));
        let in_header =
            in_header.transpose().map_err(|_| Problem::invalid("the header Host is malformed"))?;
        let mut hosts = request.uri().host().into_iter().chain(in_header.as_ref().map(Authority::host));
        let Some(host) = hosts.find(|host| !self.is_own(host)) else { return Ok(()) };
        let detail = format!("use an IP address, localhost or TLS, or add {host:?} to gatewayHostNames");
        Err(Problem::new(ProblemCode::Forbidden, detail))
    }

    fn is_own(&self, host: &str) -> bool {
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || host.eq_ignore_ascii_case("localhost")
            || self.host_names.iter().any(|name| name.eq_ignore_ascii_case(host))
    }
}

/// A browser says `none` of an address that its user has typed.
fn is_from_a_page(request: &Request<Bytes>) -> bool {
    let headers = request.headers();
    headers.contains_key(ORIGIN) || headers.get("sec-fetch-site").is_some_and(|site| site != "none")
}

/// The access key and the secret key in `Basic BASE64`.
fn read_basic(header: &HeaderValue) -> Option<(String, Secret)> {
    let (scheme, encoded) = header.to_str().ok()?.split_once(' ')?;
    let pair = String::from_utf8(STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (access_key, secret) = pair.split_once(':')?;
    scheme.eq_ignore_ascii_case("Basic").then(|| (access_key.into(), Secret::new(secret)))
}
