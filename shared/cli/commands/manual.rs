//! The manual page and the shells' completions, made from the definitions of the commands.

use std::io::{self, Write};

use anyhow::Result;
use clap_mangen::Man;

use crate::output::{OutputError, print_line};

/// Part of the two lines with which each rendered section defines the apostrophe.
const APOSTROPHE_DEFINITION: &str = ".ds Aq";

/// Prints the script that completes the commands of `duemq` in `shell`.
pub fn print_completions(mut duemq: clap::Command, shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut duemq, "duemq", &mut script);
    Ok(io::stdout().write_all(&script).map_err(OutputError)?)
}

/// Prints one manual page in roff, with a section for each command.
pub fn print_page(duemq: clap::Command) -> Result<()> {
    let roff = render_page(duemq)?;
    let mut definitions = 0;
    for line in roff.lines() {
        if line.contains(APOSTROPHE_DEFINITION) {
            definitions += 1;
            // Only the first section's pair is needed.
            if definitions > 2 {
                continue;
            }
        }
        print_line(line.trim_end())?;
    }
    Ok(())
}

fn render_page(duemq: clap::Command) -> Result<String> {
    let mut duemq = duemq.disable_help_subcommand(true);
    duemq.build();
    let man = Man::new(duemq.clone()).source("duemq");
    let mut roff = Vec::new();
    man.render_title(&mut roff)?;
    man.render_name_section(&mut roff)?;
    man.render_synopsis_section(&mut roff)?;
    man.render_options_section(&mut roff)?;
    roff.extend(b".SH COMMANDS\n");
    render_subcommands(&duemq, &mut roff)?;
    roff.extend(b".SH \"SEE ALSO\"\n.BR duemq (7)\n");
    Ok(String::from_utf8(roff)?)
}

/// Renders each command under `parent` that can be run, however deep it is.
fn render_subcommands(parent: &clap::Command, roff: &mut Vec<u8>) -> Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        if !command.is_subcommand_required_set() {
            render_command(command, roff)?;
        }
        render_subcommands(command, roff)?;
    }
    Ok(())
}

/// Renders a subsection with the command's description and its own options.
fn render_command(command: &clap::Command, roff: &mut Vec<u8>) -> Result<()> {
    let with_own_options = command.clone().mut_args(|argument| {
        let is_common = argument.is_global_set() || argument.get_id() == "help";
        argument.hide(is_common)
    });
    let man = Man::new(with_own_options);
    let mut sections = Vec::new();
    man.render_description_section(&mut sections)?;
    man.render_options_section(&mut sections)?;
    writeln!(roff, ".SS \"{}\"", command.get_bin_name().unwrap_or_default())?;
    for line in String::from_utf8(sections)?.lines().filter(|line| !line.starts_with(".SH")) {
        writeln!(roff, "{line}")?;
    }
    Ok(())
}
