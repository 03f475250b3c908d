//! The HTTP API, which `docs/http.md` describes. Its handlers turn JSON into the calls of `service`.
//!
//! The comments on handlers and on the types of their requests and responses go into the OpenAPI document.

mod admission;
mod document;
mod extract;
mod leases;
mod listing;
mod pending;
mod problem;
mod sending;
mod timers;
mod values;
mod why;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use duemq_host::config::Config;
use hyper::StatusCode;
use hyper::header::{AUTHORIZATION, CACHE_CONTROL, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use tower_service::Service;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use admission::Admission;
use extract::{Json, NoParameters, Query, json_response};
pub use problem::{Problem, ProblemCode};

use crate::server::Connection;
use crate::service::Gateway;

/// Where the OpenAPI document is served.
const DOCUMENT_PATH: &str = "/v1/openapi.json";

type Shared = axum::extract::State<Arc<Gateway>>;
type Outcome<T> = Result<Json<T>, Problem>;

pub struct Api {
    pub gateway: Arc<Gateway>,
    admission: Admission,
    router: Router,
}

impl Api {
    pub fn new(gateway: Arc<Gateway>, config: &Config) -> Api {
        let (router, document) = OpenApiRouter::with_openapi(document::outline())
            .routes(routes!(sending::send))
            .routes(routes!(timers::arm, timers::read, timers::reschedule, timers::cancel))
            .routes(routes!(pending::list))
            .routes(routes!(leases::receive))
            .routes(routes!(leases::acknowledge))
            .routes(routes!(leases::extend))
            .routes(routes!(leases::give_back))
            .routes(routes!(leases::give_up))
            .routes(routes!(why::explain_message))
            .routes(routes!(why::explain_timer))
            .split_for_parts();
        let document = document::finish(&document);
        let router = router
            .route(DOCUMENT_PATH, get(async move |_: Query<NoParameters>| json_response(document)))
            .fallback(async || {
                Problem::new(ProblemCode::NoSuchPath, format!("there is no such path; see {DOCUMENT_PATH}"))
            })
            .method_not_allowed_fallback(async || {
                Problem::new(ProblemCode::WrongMethod, "this path takes only the methods in the header Allow")
            })
            .with_state(gateway.clone());
        Api { gateway, admission: Admission::new(config), router }
    }

    /// The response to a request that has been read whole. A refusal has its `Problem` as an extension.
    pub async fn answer(
        &self,
        connection: &Arc<Connection>,
        has_tls: bool,
        mut request: hyper::Request<Bytes>,
    ) -> Response {
        let has_credentials = request.headers().contains_key(AUTHORIZATION);
        let mut response = match self.admission.admit(connection, has_tls, &request) {
            Ok(call) => {
                request.extensions_mut().insert(call);
                let Ok(response) = self.router.clone().call(request.map(Body::from)).await;
                response
            }
            Err(problem) => problem.into_response(),
        };
        // The broker's own advice is for clients that sign their requests.
        if response.status() == StatusCode::UNAUTHORIZED && !has_credentials {
            let detail = "give the access key and the secret key as Basic credentials";
            response = Problem::new(ProblemCode::Unauthorized, detail).into_response();
        }
        let headers = response.headers_mut();
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        response
    }
}
