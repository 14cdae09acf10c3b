//! Compares the public API and the command line with their listings in `api/`.
//!
//! Whatever is listed has been promised, so its loss is always an error. Something new is an error
//! only until `--add` has listed it.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

type Listing = BTreeSet<String>;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

const CRATES: [&str; 4] = [
    "stepclock",
    "stepclock-resources",
    "stepclock-engine",
    "stepclock-cli",
];

/// The compiler implements these, and nobody relies on them.
const UNPROMISED_TRAITS: [&str; 4] = ["Freeze", "UnsafeUnpin", "UnwindSafe", "StructuralPartialEq"];

fn main() -> Result<ExitCode> {
    let may_add = std::env::args().any(|arg| arg == "--add");
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    std::env::set_current_dir(root)?;

    let mut is_kept = compare("help", &command_line(&[])?, may_add)?;
    let json = write_rustdoc_json()?;
    for name in CRATES {
        let path = json.join(name.replace('-', "_")).with_extension("json");
        is_kept &= compare(name, &items(&path)?, may_add)?;
    }
    Ok(ExitCode::from(u8::from(!is_kept)))
}

fn compare(name: &str, found: &Listing, may_add: bool) -> Result<bool> {
    let path = format!("api/{name}.txt");
    let text = fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
    let listed: Listing = text.lines().map(str::to_owned).collect();
    for gone in listed.difference(found) {
        eprintln!("{path}: gone: {gone}");
    }
    if may_add {
        let lines = listed.union(found).map(|line| format!("{line}\n"));
        fs::write(&path, String::from_iter(lines))?;
        return Ok(listed.is_subset(found));
    }
    for new in found.difference(&listed) {
        eprintln!("{path}: new, so hide it, or list it with --add: {new}");
    }
    Ok(listed == *found)
}

/// Gives the folder of the files.
fn write_rustdoc_json() -> Result<PathBuf> {
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    // Rustdoc's JSON is unstable. Cargo would rebuild everything if rustc were unlocked too.
    let rustdoc = Path::new(env!("CARGO_MANIFEST_DIR")).join("unstable-rustdoc");
    let mut doc = Command::new(env!("CARGO"));
    doc.args(["doc", "--locked", "--no-deps", "--all-features"]);
    doc.env("RUSTDOCFLAGS", "-Z unstable-options --output-format json");
    output(doc.env("RUSTDOC", rustdoc))?;
    Ok(Path::new(&target).join("doc"))
}

fn items(json: &Path) -> Result<Listing> {
    let builder = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true);
    let lines = builder.build()?.into_items().map(|item| item.to_string());
    Ok(lines.filter(|line| is_promise(line)).collect())
}

/// A trait that a type lacks is no promise, nor is the line that heads its own methods.
fn is_promise(line: &str) -> bool {
    let Some(header) = line.strip_prefix("impl") else {
        return true;
    };
    let Some((implemented, _)) = header.split_once(" for ") else {
        return false;
    };
    !implemented.contains(" !") && !UNPROMISED_TRAITS.iter().any(|t| implemented.ends_with(t))
}

/// Each command and option that `--help` names, at `path` and below it.
fn command_line(path: &[&str]) -> Result<Listing> {
    let mut run = Command::new(env!("CARGO"));
    run.args(["run", "--locked", "--quiet", "--"]).args(path);
    let help = output(run.arg("--help"))?;
    let command = [&["stepclock"], path].concat().join(" ");

    let (mut listing, mut heading) = (Listing::from([command.clone()]), "");
    for line in help.lines() {
        let entry = line.trim_start();
        let name = entry.split("  ").next().unwrap_or_default();
        match line.len() - entry.len() {
            0 if !line.is_empty() => heading = line,
            2 if heading == "Commands:" && name != "help" => {
                listing.extend(command_line(&[path, &[name]].concat())?);
            }
            2 | 6 if name.starts_with('-') && heading.to_lowercase().ends_with("options:") => {
                let (flags, value) = name.split_once(" <").unwrap_or((name, ""));
                let value = if value.is_empty() { "" } else { " VALUE" };
                let flags = flags.split(", ").map(|flag| flag.trim_end_matches("..."));
                listing.extend(flags.map(|flag| format!("{command} {flag}{value}")));
            }
            _ => {}
        }
        let variable = entry.split_once("[env: ").map(|(_, rest)| rest);
        let variable = variable.and_then(|rest| rest.split(['=', ']']).next());
        listing.extend(variable.map(|name| format!("{command} ${name}")));
    }
    Ok(listing)
}

fn output(command: &mut Command) -> Result<String> {
    let ended = command.stderr(Stdio::inherit()).output()?;
    if ended.status.success() {
        Ok(String::from_utf8(ended.stdout)?)
    } else {
        Err(format!("{command:?} failed").into())
    }
}
