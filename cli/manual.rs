//! Completion scripts and manual pages, made from the definitions of the arguments.

use clap::CommandFactory;
use stepclock_engine::stack::suggestion;

use crate::args::Cli;
use crate::console::print;
use crate::exit::{Exit, Fatal};

pub(crate) fn completions(shell: clap_complete::Shell) -> Result<Exit, Fatal> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "stepclock", &mut script);
    print(&script).map(|()| Exit::Success)
}

pub(crate) fn man_page(subcommand: Option<&str>) -> Result<Exit, Fatal> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let command = match subcommand {
        None => &root,
        Some(name) => root.find_subcommand(name).ok_or_else(|| {
            let shown = root.get_subcommands().filter(|known| !known.is_hide_set());
            let advice = suggestion(name, shown.map(clap::Command::get_name));
            Fatal::usage(format!("unknown command {name:?}{advice}"))
        })?,
    };
    let notes = command.get_after_long_help().or(command.get_after_help());
    let notes = notes.map(ToString::to_string).unwrap_or_default();

    let bare = command.clone().after_help(None).after_long_help(None);
    let man = clap_mangen::Man::new(bare).source(concat!("stepclock ", env!("CARGO_PKG_VERSION")));
    let mut page = Vec::new();
    man.render(&mut page).map_err(Fatal::failure)?;
    page.extend(sections(&notes).bytes());
    print(&page).map(|()| Exit::Success)
}

/// The help's closing notes as sections that keep their layout. Left to the generator, their
/// tables and examples would be run together as prose.
fn sections(notes: &str) -> String {
    let mut roff = String::new();
    for line in notes.lines() {
        roff += &match line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
            Some(heading) => format!(".SH \"{}\"\n.nf\n", heading.to_uppercase()),
            None => {
                let text = line.strip_prefix("  ").unwrap_or(line);
                let text = text
                    .replace('\\', r"\e")
                    .replace('-', r"\-")
                    .replace('\'', r"\(aq");
                format!("\\&{text}\n")
            }
        };
    }
    roff
}
