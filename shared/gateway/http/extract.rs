//! Reading the parts of a request into types, and writing JSON. Whatever is not understood is a `Problem`.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;
use hyper::header::CONTENT_TYPE;
use hyper::http::request::Parts;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::values::IdempotencyKey;
use super::{Problem, ProblemCode};
use crate::call::Call;
use crate::limits;
use crate::memory::Reservation;
use crate::service::aside;

const JSON: &str = "application/json";

/// The parameters in a request's path.
pub struct Path<T>(pub T);

/// The parameters in a request's query.
pub struct Query<T>(pub T);

/// The query of a request that takes none. It is read all the same, so that a parameter is never ignored.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoParameters {}

/// The header `Idempotency-Key`.
pub struct Idempotency(pub Option<IdempotencyKey>);

/// A request's body, which is labelled as JSON and has yet to be parsed.
pub struct JsonBody {
    text: Bytes,
    /// For what is parsed from it.
    _memory: Reservation,
}

/// The body of a request that takes none.
pub struct NoBody;

/// A response's body.
pub struct Json<T>(pub T);

/// A struct that is read only from a JSON object. Serde would also take an array of its fields.
pub struct Object<T>(pub T);

impl<S: Sync> FromRequestParts<S> for Call {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Call, Problem> {
        Ok(head.extensions.get().cloned().expect("the request has been admitted"))
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Result<Self, Problem> {
        match axum::extract::Path::from_request_parts(head, state).await {
            Ok(axum::extract::Path(parameters)) => Ok(Path(parameters)),
            Err(rejection) => Err(Problem::invalid(rejection.body_text())),
        }
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let parsed = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs));
        parsed.map(Query).map_err(|error| Problem::invalid(format!("in the query, {error}")))
    }
}

impl<S: Sync> FromRequestParts<S> for Idempotency {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, Problem> {
        let mut values = head.headers.get_all("idempotency-key").iter();
        let key = match (values.next().map(|value| str::from_utf8(value.as_bytes())), values.next()) {
            (None, _) => return Ok(Idempotency(None)),
            (Some(Ok(text)), None) => IdempotencyKey::try_from(text.to_owned()),
            _ => Err("give it once, in UTF-8".into()),
        };
        let key = key.map_err(|cause| Problem::invalid(format!("Idempotency-Key: {cause}")))?;
        Ok(Idempotency(Some(key)))
    }
}

impl<S: Sync> FromRequest<S> for JsonBody {
    type Rejection = Problem;

    /// No web page can give a request this type without the server's leave.
    async fn from_request(request: Request, _: &S) -> Result<JsonBody, Problem> {
        let label = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let media_type = label.and_then(|label| label.split(';').next()).unwrap_or_default();
        if !media_type.trim().eq_ignore_ascii_case(JSON) {
            let detail = format!("the request needs a body with the Content-Type {JSON}");
            return Err(Problem::new(ProblemCode::WrongMediaType, detail));
        }
        let (head, body) = request.into_parts();
        let text = body.collect().await.expect("the body has been read").to_bytes();
        let call: &Call = head.extensions.get().expect("the request has been admitted");
        Ok(JsonBody { _memory: call.connection.memory.count(text.len()), text })
    }
}

impl<S: Sync> FromRequest<S> for NoBody {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<NoBody, Problem> {
        if request.body().is_end_stream() {
            return Ok(NoBody);
        }
        Err(Problem::invalid(format!("a {} has no body; use the query", request.method())))
    }
}

impl JsonBody {
    pub async fn parse<T: DeserializeOwned + Send + 'static>(&self) -> Result<T, Problem> {
        let text = self.text.clone();
        let parse = move || {
            let mut reader = serde_json::Deserializer::from_slice(&text);
            let parsed = serde_path_to_error::deserialize(&mut reader);
            let Object(value) = parsed.map_err(|error| Problem::invalid(error.to_string()))?;
            reader.end().map_err(|error| Problem::invalid(error.to_string()))?;
            Ok(value)
        };
        if self.text.len() > limits::OTHER_REQUEST { aside(parse).await? } else { parse() }
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        json_response((serde_json::to_string(&self.0).expect("a response is JSON") + "\n").into())
    }
}

pub fn json_response(text: Bytes) -> Response {
    ([(CONTENT_TYPE, JSON)], text).into_response()
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Fields<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(fields))
            }
        }

        input.deserialize_map(Fields(PhantomData)).map(Object)
    }
}

/// Reads an array, and stops at its limit: three bytes of JSON can stand for a structure of hundreds.
pub fn list_of_up_to<'de, const MAX: usize, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    struct Items<T>(usize, PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
            let mut list = Vec::new();
            while let Some(item) = items.next_element()? {
                if list.len() == self.0 {
                    return Err(de::Error::custom(format!("give up to {} of them", self.0)));
                }
                list.push(item);
            }
            Ok(list)
        }
    }

    input.deserialize_seq(Items(MAX, PhantomData))
}

/// Reads a message's properties, and stops at their limit.
pub fn properties<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, String>, D::Error> {
    struct Pairs;

    impl<'de> Visitor<'de> for Pairs {
        type Value = BTreeMap<String, String>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object of strings")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut pairs: A) -> Result<Self::Value, A::Error> {
            let mut map = BTreeMap::new();
            while let Some((name, value)) = pairs.next_entry()? {
                if map.insert(name, value).is_some() || map.len() > limits::USER_PROPERTIES {
                    let rule = format!("give up to {} of them, each once", limits::USER_PROPERTIES);
                    return Err(de::Error::custom(rule));
                }
            }
            Ok(map)
        }
    }

    input.deserialize_map(Pairs)
}
