//! Drives the real processes over their real sockets and files. It needs only Rust.

#[path = "../support/mod.rs"]
mod support;

#[path = "../fuzz/targets.rs"]
mod targets;

mod acl;
mod addresses;
mod admin;
mod batches;
mod bench;
mod brakes;
mod cancels;
mod chains;
mod check_config;
mod commands;
mod console;
mod consumers;
mod crashes;
mod damage;
mod delays;
mod doctor;
mod dump;
mod export;
mod grpc;
mod hold_commands;
mod holds;
mod http;
mod import;
mod io_threads;
mod isolation;
mod keyed;
mod leases;
mod limits;
mod lookups;
mod manual;
mod mending;
mod nonsense;
mod pending;
mod pop;
mod recalls;
mod reference;
mod refusals;
mod resends;
mod retention;
mod retries;
mod rocketmq_tools;
mod schema;
mod send_backs;
mod settings;
mod sharing;
mod standby;
mod standby_mending;
mod starting;
mod stock_clients;
mod stopping;
mod timers;
mod tls;
mod transactions;
mod tutorial;
mod twins;
mod upgrades;
mod why;
mod why_groups;
mod why_unknown;
