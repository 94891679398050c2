//! Shell completions, and the names under which kubectl runs this binary as a plugin.

use std::path::Path;

use super::output::print;
use crate::error::Result;

const PLUGIN: &str = "kubectl-segmentry";
/// kubectl runs this with the words typed so far, and offers the lines that it prints.
const PLUGIN_COMPLETER: &str = "kubectl_complete-segmentry";

#[derive(clap::Args)]
pub struct Completions {
    /// The shell to print a script for
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn execute(self, mut command: clap::Command) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "segmentry", &mut script);
        print(String::from_utf8_lossy(&script))
    }
}

fn is_called(name: &str) -> bool {
    std::env::args_os()
        .next()
        .is_some_and(|program| Path::new(&program).ends_with(name))
}

/// What usage lines call the program.
pub fn program_name() -> &'static str {
    if is_called(PLUGIN) {
        "kubectl segmentry"
    } else {
        "segmentry"
    }
}

/// None unless the binary was run as kubectl's completer.
pub fn for_kubectl(command: &clap::Command) -> Option<Vec<String>> {
    is_called(PLUGIN_COMPLETER).then_some(())?;
    let mut words: Vec<String> = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into())
        .collect();
    let typed = words.pop().unwrap_or_default();
    let line = |word: String, help: Option<&clap::builder::StyledStr>| {
        format!("{word}\t{}", help.cloned().unwrap_or_default())
    };
    let mut lines: Vec<String> = match words.iter().find_map(|word| command.find_subcommand(word)) {
        None => (command.get_subcommands().filter(|sub| !sub.is_hide_set()))
            .map(|sub| line(sub.get_name().into(), sub.get_about()))
            .collect(),
        Some(sub) if typed.starts_with('-') => sub
            .get_arguments()
            .filter_map(|flag| Some(line(format!("--{}", flag.get_long()?), flag.get_help())))
            .collect(),
        Some(_) => Vec::new(),
    };
    lines.retain(|line| line.starts_with(&typed));
    Some(lines)
}
