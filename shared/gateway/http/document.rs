//! The OpenAPI document. The handlers describe themselves, and this adds what they all share.

use bytes::Bytes;
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::problem::{MEDIA_TYPE, Problem};
use super::values::{GroupName, IdempotencyKey, Key, Moment, Span, TopicName};

#[derive(OpenApi)]
#[openapi(
    info(title = "duemq", description = "Delayed messages, and timers that are controlled by key."),
    components(schemas(Problem, GroupName, IdempotencyKey, Key, Moment, Span, TopicName))
)]
struct Outline;

/// The document without its paths.
pub fn outline() -> utoipa::openapi::OpenApi {
    let mut outline = Outline::openapi();
    outline.info.license = None;
    outline.info.contact = None;
    outline
}

/// The document as it is served: each operation may have credentials, and may end in a problem.
pub fn finish(document: &utoipa::openapi::OpenApi) -> Bytes {
    let mut document = json!(document);
    document["components"]["securitySchemes"]["account"] = json!({
        "type": "http",
        "scheme": "basic",
        "description": "With aclEnable, an account's access key and secret key.",
    });
    document["security"] = json!([{}, { "account": [] }]);

    let problem = json!({
        "description": "Why the request was not carried out.",
        "content": { MEDIA_TYPE: { "schema": { "$ref": "#/components/schemas/Problem" } } },
    });
    for operation in members(&mut document["paths"]).flat_map(members) {
        operation["responses"]["default"] = problem.clone();
    }
    format!("{document:#}\n").into()
}

fn members(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    object.as_object_mut().into_iter().flat_map(|members| members.values_mut())
}
