//! A blocking client of the remoting protocol, and the load generator that is built on it.
//!
//! The command line, the tests and the benchmarks use the client, and so does ingest when it talks to a name
//! server or passes a request on to its leader. A [`Dialer`] opens a [`Client`]; each family of requests has
//! its own file.

pub mod bench;
mod broker_info;
mod connection;
mod consume;
mod dialer;
mod error;
mod name_server;
mod produce;
mod topics;

pub use connection::{Client, REPLY_TIMEOUT};
pub use consume::{PullRequest, PullResult};
pub use dialer::Dialer;
pub use error::{ClientError, none_if_refused, succeeded};
pub use name_server::{BROKERS_NAMESPACE, ListedBroker, read_registered_brokers};
pub use produce::OutgoingMessage;
