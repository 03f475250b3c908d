//! The gateway, through a small client of gRPC. `tests/grpc` has the released SDKs.

mod access;
mod keys;
mod limits;
mod receiving;
mod role;
mod sending;
mod transactions;
