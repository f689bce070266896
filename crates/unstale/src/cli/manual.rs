//! `completions` and `man`, both made from the commands' own definitions.

use std::io::{self, Write};

use clap::{Args, CommandFactory};
use clap_mangen::Man;

use super::Cli;
use super::exit::{Exit, Result};

#[derive(Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "unstale", &mut script);
        io::stdout().write_all(&script)?;
        Ok(Exit::Done)
    }
}

/// One page, with a section for each command.
pub fn man() -> Result<Exit> {
    let (command, mut page) = (Cli::command(), Vec::new());
    let whole = Man::new(command.clone());
    whole.render_title(&mut page)?;
    whole.render_name_section(&mut page)?;
    whole.render_synopsis_section(&mut page)?;
    whole.render_options_section(&mut page)?;
    for command in command.get_subcommands() {
        let (name, mut part) = (command.get_name(), Vec::new());
        let section = Man::new(command.clone().bin_name(format!("unstale {name}")).disable_help_flag(true));
        section.render_description_section(&mut part)?;
        section.render_synopsis_section(&mut part)?;
        section.render_options_section(&mut part)?;
        writeln!(page, ".SH {}", name.to_uppercase())?;
        for line in String::from_utf8_lossy(&part).lines() {
            writeln!(page, "{}", if line.starts_with(".SH") { ".PP" } else { line })?;
        }
    }
    whole.render_extra_section(&mut page)?;
    io::stdout().write_all(&page)?;
    Ok(Exit::Done)
}
