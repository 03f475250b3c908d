//! The gateway's HTTP API. `tests/http` has the tools that work from its OpenAPI document.

mod access;
mod leases;
mod limits;
mod listing;
mod sending;
mod timers;
