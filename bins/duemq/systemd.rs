use crate::context::Options;
use anyhow::Result;
#[derive(clap::Subcommand)]
pub enum Command {}
pub fn run(_: &Options, command: &Command) -> Result<()> {
    match *command {}
}
