//! The manual page and the shells' completions, made from the definitions of the commands.

use std::io::{self, Write};

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::context::OutputFailed;

pub fn completions(mut duemq: Command, shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut duemq, "duemq", &mut script);
    Ok(io::stdout().write_all(&script).map_err(OutputFailed)?)
}

/// One page, with a section for each command.
pub fn page(duemq: Command) -> Result<()> {
    let (mut duemq, mut roff) = (duemq.disable_help_subcommand(true), Vec::new());
    duemq.build();
    let man = Man::new(duemq.clone()).source("duemq");
    man.render_title(&mut roff)?;
    man.render_name_section(&mut roff)?;
    man.render_synopsis_section(&mut roff)?;
    man.render_options_section(&mut roff)?;
    roff.extend(b".SH COMMANDS\n");
    describe_commands(&duemq, &mut roff)?;
    roff.extend(b".SH \"SEE ALSO\"\n.BR duemq (7)\n");
    // Every section that the crate renders begins by defining the same string.
    let (text, mut definitions) = (String::from_utf8(roff)?, 0);
    let lines = text.lines().filter(|line| {
        definitions += usize::from(line.contains(".ds Aq"));
        definitions <= 2 || !line.contains(".ds Aq")
    });
    Ok(lines
        .into_iter()
        .try_for_each(|line| writeln!(io::stdout(), "{}", line.trim_end()))
        .map_err(OutputFailed)?)
}

fn describe_commands(parent: &Command, roff: &mut Vec<u8>) -> Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        if !command.is_subcommand_required_set() {
            let own = command.clone().mut_args(|argument| {
                let is_common = argument.is_global_set() || argument.get_id() == "help";
                argument.hide(is_common)
            });
            let (man, mut sections) = (Man::new(own), Vec::new());
            man.render_description_section(&mut sections)?;
            man.render_options_section(&mut sections)?;
            writeln!(roff, ".SS \"{}\"", command.get_bin_name().unwrap_or_default())?;
            for line in String::from_utf8(sections)?.lines().filter(|line| !line.starts_with(".SH")) {
                writeln!(roff, "{line}")?;
            }
        }
        describe_commands(command, roff)?;
    }
    Ok(())
}
