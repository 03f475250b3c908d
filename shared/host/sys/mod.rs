//! The only `unsafe` code in duemq, each piece behind a safe function.
#![allow(unsafe_code)]

pub mod allocator;
pub mod clock;
pub mod inherit;
pub mod map;
pub mod page_cache;
pub mod priority;
