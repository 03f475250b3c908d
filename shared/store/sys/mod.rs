//! System calls that need `unsafe`, each behind a safe function.
#![allow(unsafe_code)]

pub mod map;
pub mod page_cache;
