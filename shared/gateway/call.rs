//! Who makes a call, as its connection and its headers tell.

use std::sync::Arc;
use std::time::Duration;

use duemq_model::access::Secret;
use duemq_model::limits;
use duemq_remoting::gateway::OnBehalfOf;
use duemq_remoting::signature::sign_date;
use hyper::HeaderMap;

use crate::proto::code;
use crate::refusal::Refusal;
use crate::server::Connection;
use crate::service::HandOver;

/// The SDKs whose differences matter here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sdk {
    Java,
    Go,
    /// With its version, if that could be read.
    NodeJs(Option<[u32; 3]>),
    Other,
}

/// What the gateway knows of one call besides its request. It has verified none of it.
#[derive(Clone)]
pub struct Call {
    pub connection: Arc<Connection>,
    pub client_id: String,
    pub sdk: Sdk,
    /// How long the client waits for the reply.
    pub timeout: Option<Duration>,
    /// Set if the call is a request of remoting, which this broker's ingest has handed over.
    pub hand_over: Option<Arc<HandOver>>,
    access_key: String,
    date: String,
    signature: String,
}

/// Tells clients apart. The address is in it because a client can claim any id.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ClientKey(String, std::net::IpAddr);

impl Call {
    pub fn read(connection: Arc<Connection>, headers: &HeaderMap) -> Result<Call, Refusal> {
        let text = |name| headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok());
        let client_id = text("x-mq-client-id").filter(|id| (1..=limits::CLIENT_ID).contains(&id.len()));
        let Some(client_id) = client_id else {
            let cause = format!("a call needs an x-mq-client-id of up to {} bytes", limits::CLIENT_ID);
            return Err(Refusal::new(code::NO_CLIENT_ID, cause));
        };
        let sdk = match text("x-mq-language") {
            Some("JAVA") => Sdk::Java,
            Some("GO") => Sdk::Go,
            // That is what the SDK for Node.js calls itself.
            Some("HTTP") => Sdk::NodeJs(text("x-mq-client-version").and_then(parse_version)),
            _ => Sdk::Other,
        };
        let (access_key, signature) = text("authorization").and_then(parse_authorization).unwrap_or_default();
        let date = text("x-mq-date-time").filter(|_| !access_key.is_empty());
        Ok(Call {
            connection,
            client_id: client_id.into(),
            sdk,
            timeout: text("grpc-timeout").and_then(parse_timeout),
            hand_over: None,
            access_key: access_key.into(),
            date: date.unwrap_or_default().into(),
            signature: signature.into(),
        })
    }

    /// A request over HTTP. Its secret key stays here: the broker gets the signature that an SDK would make.
    pub fn over_http(connection: Arc<Connection>, access_key: &str, secret: &Secret) -> Call {
        let mut call = Call {
            client_id: format!("http@{}", connection.peer.ip()),
            connection,
            sdk: Sdk::Other,
            timeout: None,
            hand_over: None,
            access_key: access_key.into(),
            date: String::new(),
            signature: String::new(),
        };
        if !access_key.is_empty() {
            call.date = jiff::Timestamp::now().to_string();
            call.signature = sign_date(&call.date, secret);
        }
        call
    }

    /// `connection` stands for the one that the client has to ingest.
    pub fn handed_over(connection: Arc<Connection>, client: OnBehalfOf, hand_over: Arc<HandOver>) -> Call {
        Call {
            client_id: format!("remoting@{}", connection.peer.ip()),
            connection,
            sdk: Sdk::Other,
            timeout: None,
            hand_over: Some(hand_over),
            access_key: client.access_key.into(),
            date: client.date.into(),
            signature: client.signature.into(),
        }
    }

    /// What a broker needs to judge a request that is made for this call.
    pub fn on_behalf(&self) -> OnBehalfOf<'_> {
        OnBehalfOf {
            address: &self.connection.peer_text,
            access_key: &self.access_key,
            date: &self.date,
            signature: &self.signature,
        }
    }

    pub fn client_key(&self) -> ClientKey {
        ClientKey(self.client_id.clone(), self.connection.peer.ip())
    }

    /// Whether each call of this SDK has new message ids, which its retries keep.
    ///
    /// Python's SDK keeps the id in the application's message object, where a second call overwrites it
    /// before the first is retried. Rust's and C++'s make it with that object.
    pub fn has_own_message_ids(&self) -> bool {
        matches!(self.sdk, Sdk::Java | Sdk::Go | Sdk::NodeJs(_))
    }
}

/// The access key and the signature in `MQv2-HMAC-SHA1 Credential=KEY, SignedHeaders=NAME, Signature=HEX`.
fn parse_authorization(header: &str) -> Option<(&str, &str)> {
    let (_algorithm, parameters) = header.split_once(' ')?;
    let parameter = |name| parameters.split(',').find_map(|pair| pair.trim().strip_prefix(name));
    // Go's SDK puts a region and a service after the key.
    let access_key = parameter("Credential=")?.split('/').next()?;
    Some((access_key, parameter("Signature=")?))
}

fn parse_version(text: &str) -> Option<[u32; 3]> {
    let mut numbers = text.split('.').map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

/// gRPC's form: up to eight digits, and a letter for the unit.
fn parse_timeout(text: &str) -> Option<Duration> {
    let (digits, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(digits.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_read_as_each_sdk_writes_them() {
        for (credential, key) in [("shop", "shop"), ("shop//Rocketmq", "shop"), ("", "")] {
            let header = format!(
                "MQv2-HMAC-SHA1 Credential={credential}, SignedHeaders=x-mq-date-time, Signature=0aB"
            );
            assert_eq!(parse_authorization(&header), Some((key, "0aB")));
        }
        assert_eq!(parse_authorization("Bearer token"), None);
    }

    #[test]
    fn a_timeout_has_a_unit() {
        let parsed = ["2999850u", "8760H", "3S", "3", "", "-1S", "3é"].map(parse_timeout);
        let expected =
            [Duration::from_micros(2_999_850), Duration::from_secs(8760 * 3600), Duration::from_secs(3)];
        assert_eq!(parsed[..3], expected.map(Some));
        assert_eq!(parsed[3..], [None; 4]);
    }
}
