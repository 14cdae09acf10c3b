//! The values of parameters: from the command line, from variables and from files.
//!
//! No refusal repeats a value, since it may be hidden. Nor does one repeat the name of a variable or
//! a file, since a slip may have put the value there.

use std::collections::BTreeMap;
use std::env;
use std::io;
use std::path::Path;

use super::args::ParameterArgs;
use crate::exit::Fatal;
use crate::text_file;

const MAX_FILE_MEBIBYTES: u64 = 16;

pub(super) fn parameters(input: &ParameterArgs) -> Result<BTreeMap<String, String>, Fatal> {
    let mut values = BTreeMap::new();
    for pair in &input.parameters {
        let (key, value) = split(pair, "-p takes KEY=VALUE, as in -p workers=3")?;
        values.insert(key.to_owned(), value.to_owned());
    }
    let mut indirect = BTreeMap::new();
    for pair in &input.parameter_variables {
        let (key, name) = split(pair, "--parameter-env takes KEY=VARIABLE")?;
        let value = env::var(name).map_err(|_| {
            Fatal::usage(format!(
                "--parameter-env {key}: its variable is not set, or is not UTF-8"
            ))
        })?;
        indirect.insert(key, value);
    }
    for pair in &input.parameter_files {
        let (key, path) = split(pair, "--parameter-file takes KEY=PATH")?;
        let value = read(path).map_err(|error| {
            Fatal::usage(format!(
                "--parameter-file {key}: cannot read its file: {error}"
            ))
        })?;
        if indirect.insert(key, value).is_some() {
            return Err(given_twice(key));
        }
    }
    for (key, value) in indirect {
        if values.insert(key.to_owned(), value).is_some() {
            return Err(given_twice(key));
        }
    }
    Ok(values)
}

fn split<'a>(pair: &'a str, usage: &str) -> Result<(&'a str, &'a str), Fatal> {
    let (key, rest) = pair.split_once('=').ok_or_else(|| Fatal::usage(usage))?;
    Ok((key.trim(), rest))
}

fn given_twice(key: &str) -> Fatal {
    Fatal::usage(format!("the parameter {key:?} is given in two ways"))
}

/// The file's text, without the byte order mark and the line breaks at its end.
fn read(path: &str) -> io::Result<String> {
    let text = text_file::read(Path::new(path), MAX_FILE_MEBIBYTES)?;
    match text.trim_end_matches(['\r', '\n']) {
        // A command that should have written it has most likely failed.
        "" => Err(io::Error::other("it is empty")),
        text => Ok(text.to_owned()),
    }
}
