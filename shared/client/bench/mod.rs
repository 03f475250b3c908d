//! Measures any broker that speaks the remoting protocol, for `duemq bench` and for `benches/`.
//!
//! Each body starts with its message's number and due time. So a consumer can tell, with no help from
//! the broker, what is early, missing or repeated.

mod arrivals;
mod course;
mod flood;
mod timetable;

pub use arrivals::{Arrivals, Faults};
pub use course::{Course, Delay, SHORTEST_BODY, Target};
pub use flood::{Flood, Rate};
pub use timetable::Timetable;
