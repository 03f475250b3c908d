//! RocketMQ's remoting protocol, and duemq's additions to it.

pub mod batch;
pub mod bodies;
pub mod codes;
pub mod fastjson;
pub mod frame;
pub mod message;
pub mod needs;
mod request;
pub mod signature;

pub use request::{Field, Frame, Malformed, Refusal};
