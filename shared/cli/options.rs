//! The options that every command takes: which broker, and in which form to print.

use anyhow::Result;
use duemq_admin::connection::connect;
use duemq_admin::local::LocalBroker;
use duemq_client::Client;
use duemq_host::config::{Config, name_servers_in_env};
use duemq_host::process::{Location, printable};
use serde::Serialize;

use crate::output::print_line;
use crate::table::{Column, format_table};

/// The options that every command takes.
#[derive(clap::Args)]
pub struct GlobalOptions {
    #[command(flatten)]
    pub location: Location,
    /// Print JSON, one object on each line
    #[arg(long, global = true)]
    pub json: bool,
    /// Ask every duemq broker that these name servers know.
    /// For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor
    /// [default: $NAMESRV_ADDR, if this host has no broker]
    #[arg(short, long, global = true, value_name = "HOST:PORT;…", help_heading = "Several brokers")]
    pub namesrv: Option<String>,
    /// Only this cluster's brokers
    #[arg(long, global = true, value_name = "NAME", requires = "namesrv", help_heading = "Several brokers")]
    pub cluster: Option<String>,
}

/// The settings that are given on the command line.
#[derive(clap::Args)]
pub struct SetArgs {
    /// Give a setting, in place of its variable and its line in the file. This may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

impl GlobalOptions {
    /// Lets `NAMESRV_ADDR` stand in for `-n`, as RocketMQ's tools do.
    ///
    /// On a broker's host a command is for that broker alone, and a variable must not widen it to a cluster.
    pub fn default_to_name_servers_in_env(&mut self) {
        if self.namesrv.is_none() {
            self.namesrv = name_servers_in_env().filter(|_| !self.broker().exists());
        }
    }

    /// The broker on this host.
    pub fn broker(&self) -> LocalBroker {
        LocalBroker::new(self.location.config.clone())
    }

    /// The configuration by which the broker on this host runs.
    pub fn config(&self) -> Result<Config> {
        self.broker().config()
    }

    /// Connects to the broker on this host.
    pub fn connect(&self) -> Result<Client> {
        connect(&self.config()?)
    }

    /// Prints `value` for programs, or with its `text` for people.
    pub fn print<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        let line = if self.json { serde_json::to_string(value)? } else { text(value) };
        Ok(print_line(&line)?)
    }

    /// Prints `value` for programs, and nothing for people.
    pub fn print_if_json(&self, value: &impl Serialize) -> Result<()> {
        if self.json {
            print_line(&serde_json::to_string(value)?)?;
        }
        Ok(())
    }

    /// Prints an object for each of `values`, or for people, one table with the `cells` of each.
    pub fn print_table<T: Serialize>(
        &self,
        values: &[T],
        columns: &[Column],
        cells: impl Fn(&T) -> Vec<String>,
    ) -> Result<()> {
        if self.json || values.is_empty() {
            return values.iter().try_for_each(|value| self.print_if_json(value));
        }
        let rows = values.iter().map(|value| cells(value).iter().map(|cell| printable(cell)).collect());
        Ok(print_line(&format_table(columns, rows))?)
    }
}
