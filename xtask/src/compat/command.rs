//! The `tir` command's subcommands, arguments and flags, as its short help gives them.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::promises::Facts;
use crate::scratch::output;

pub fn facts(program: &Path) -> Result<Facts> {
    let help = |words: &[&str]| output(Command::new(program).args(words).arg("-h"));
    let top = help(&[])?;
    let mut facts = of_help("tir", &top);
    for entry in section(&top, "Commands:") {
        let name = entry.split(' ').next().unwrap_or_default();
        // clap's own subcommand has no help.
        if name != "help" {
            facts.extend(of_help(&format!("tir {name}"), &help(&[name])?));
        }
    }
    Ok(facts)
}

/// The entries under a heading, each on one line.
fn section(help: &str, heading: &str) -> Vec<String> {
    /// A line that is indented this far goes on with the entry above.
    const CONTINUATION: &str = "        ";
    let mut entries: Vec<String> = Vec::new();
    let lines = help.lines().skip_while(|line| *line != heading).skip(1);
    for line in lines.take_while(|line| line.starts_with(' ')) {
        match entries.last_mut().filter(|_| line.starts_with(CONTINUATION)) {
            Some(entry) => *entry += &format!("  {}", line.trim()),
            None => entries.push(line.trim().to_owned()),
        }
    }
    entries
}

/// What follows `label` in a note such as `[default: ptx]`.
fn note<'a>(entry: &'a str, label: &str) -> Option<&'a str> {
    entry.split_once(&format!("[{label}: "))?.1.split(']').next()
}

fn of_help(command: &str, help: &str) -> Facts {
    // The usage line has angle brackets around whatever cannot be left out, be it a flag's value.
    let usage = help.lines().find(|line| line.starts_with("Usage:")).unwrap_or_default();
    let needed = usage.matches(" <").count();
    let mut facts = Facts::from([format!("`{command}` needs {needed} of its arguments")]);
    for (place, entry) in (1..).zip(section(help, "Arguments:")) {
        facts.insert(format!("`{command}` takes argument {place}"));
        if entry.split(' ').next().is_some_and(|name| name.ends_with("...")) {
            facts.insert(format!("`{command}` takes argument {place} many times"));
        }
    }
    for entry in section(help, "Options:") {
        let head = entry.split("  ").next().unwrap_or_default();
        let value = if head.contains(" <") { " VALUE" } else { "" };
        for flag in head.split([',', ' ']).filter(|word| word.starts_with('-')) {
            facts.insert(format!("`{command}` takes `{flag}{value}`"));
            // A default among named values is a choice of behaviour; a number may be tuned.
            if let Some(choices) = note(&entry, "possible values") {
                let takes = |choice| format!("`{command}` takes `{flag} {choice}`");
                facts.extend(choices.split(", ").map(takes));
                let assumes = |choice| format!("`{command}` assumes `{flag} {choice}`");
                facts.extend(note(&entry, "default").map(assumes));
            }
        }
    }
    facts
}

#[cfg(test)]
mod tests {
    use clap::{Arg, ArgAction, Command};

    use super::*;

    fn before() -> Command {
        let emit = Arg::new("emit").long("emit").value_parser(["ir", "ptx"]).default_value("ptx");
        let quiet = Arg::new("quiet").short('q').long("quiet").action(ArgAction::SetTrue);
        Command::new("x").args([Arg::new("file").required(true), emit.help("Not --this"), quiet])
    }

    fn lost(after: Command) -> Vec<String> {
        let [before, after] =
            [before(), after].map(|mut it| of_help("x", &it.render_help().to_string()));
        before.difference(&after).cloned().collect()
    }

    #[test]
    fn additions_and_new_wording_lose_nothing() {
        let reworded = before().mut_arg("emit", |it| it.value_name("KIND").help("Other words"));
        let after = reworded.arg(Arg::new("new").long("new")).next_line_help(true);
        assert_eq!(lost(after), [""; 0]);
    }

    #[test]
    fn what_would_break_a_script_loses_a_fact() {
        let changed = |name, change: fn(Arg) -> Arg| lost(before().mut_arg(name, change));
        assert_eq!(changed("quiet", |it| it.long("silent")), ["`x` takes `--quiet`"]);
        assert_eq!(changed("quiet", |it| it.short(None)), ["`x` takes `-q`"]);
        assert_eq!(changed("quiet", |it| it.action(ArgAction::Set)).len(), 2);
        assert_eq!(changed("emit", |it| it.value_parser(["ptx"])), ["`x` takes `--emit ir`"]);
        assert_eq!(changed("emit", |it| it.default_value("ir")), ["`x` assumes `--emit ptx`"]);
        let after = before().arg(Arg::new("new").long("new").required(true));
        assert_eq!(lost(after), ["`x` needs 1 of its arguments"]);
    }
}
