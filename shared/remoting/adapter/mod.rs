//! The translation between the remoting protocol and the core, which knows no request
//! code and no field's name.
//!
//! A [`Request`] turns a frame into the core's input.
//! An [`Encoder`] turns the core's replies and pushes into bytes.
//! Each of the two has one match over all requests, which hands on to the file of the request's family.
//! Nothing here touches a socket or decides what a request does.

mod attributes;
mod audit;
mod authentication;
mod deferred;
mod encoder;
mod errors;
mod permission;
mod push;
mod quirks;
mod receipts;
mod report;
mod request;
mod response;
#[cfg(test)]
mod tests;

// The families of requests. Each file reads its requests and writes their responses.
mod assignment;
mod broker;
mod consume;
mod gateway;
mod groups;
mod hand_overs;
mod leases;
mod offsets;
mod pop;
mod produce;
mod routes;
mod runtime;
mod topics;

pub use authentication::Authenticator;
pub use broker::{SettingsError, SettingsFile};
pub use encoder::{ConnectionState, Encoder};
pub use errors::{rejection, result_code};
pub use gateway::is_gateways_own;
pub use hand_overs::read_gateway_news;
pub use permission::{RequiredPermission, required_permission};
pub use quirks::must_not_be_refused;
pub use receipts::NOT_CANCELLED;
pub use request::{ForwardedClient, Request, RequestBuffers, RequestContext};
pub use routes::route_body;
