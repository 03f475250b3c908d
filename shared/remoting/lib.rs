//! RocketMQ's remoting protocol, and duemq's additions to it.
//!
//! [`adapter`] is the broker's end, and the rest serves both ends. Nothing here has a socket.

pub mod adapter;
pub mod batch;
pub mod bodies;
pub mod codes;
pub mod fastjson;
pub mod frame;
pub mod gateway;
pub mod hand_over;
pub mod message;
mod refusal;
pub mod registration;
pub mod retry_policy;
pub mod signature;

pub use frame::{FieldError, Frame, Malformed};
pub use refusal::Refusal;
