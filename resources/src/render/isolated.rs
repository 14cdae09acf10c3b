//! Evaluates a template in a process of its own. Everything here blocks.
//!
//! Fuel counts a template's steps, but one step can print or compare a value that contains itself,
//! or that has been doubled a hundred times. Only the system can stop that. The two processes
//! exchange lines of JSON: the job, each call with its reply, and the result.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::sync::{Arc, Mutex};
use std::thread;

use minijinja::Value;
use minijinja::value::Serde;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::Template;
use super::jinja::{self, Call};
use crate::command::keeper::Keeper;
use crate::sync::lock;

/// What a keeper is started as, to call [`serve`].
pub(crate) const ROLE: &str = "render";

const MEMORY_BYTES: u64 = 1 << 30;
const STACK_BYTES: usize = 256 << 20;
const PROCESSOR_SECONDS: u64 = 10;

/// Each loop can double a value once.
const MAX_PLAIN_LOOPS: usize = 16;

#[derive(Deserialize, Serialize)]
struct Job {
    text: String,
    vars: Map<String, Json>,
    functions: Vec<String>,
}

#[derive(Deserialize, Serialize)]
enum Message {
    /// A function, its argument, and whether the call has a default.
    Call(String, String, bool),
    Done(Result<String, String>),
}

#[derive(Deserialize, Serialize)]
enum Reply<T> {
    Value(T),
    Default,
    Error(String),
}

/// Whether a template can name a value, repeat one, or make a large one from a small one. Any other
/// is bounded by its fuel, and is spared the cost of a process. It errs on the side of yes.
pub(super) fn is_needed(text: &str) -> bool {
    let mut loops = 0;
    for (at, _) in text.match_indices("{{").chain(text.match_indices("{%")) {
        let tag = tag_at(&text[at..]);
        let mut words = tag.split(|it: char| !it.is_alphanumeric() && it != '_');
        let is_loop = words.clone().any(|word| word == "for");
        loops += usize::from(is_loop);
        let loops_over_a_pair = is_loop
            && tag
                .split_once(" in")
                .is_none_or(|(_, over)| over.contains(','));
        if loops_over_a_pair
            || loops > MAX_PLAIN_LOOPS
            || tag.contains('*')
            || words.any(|word| {
                matches!(
                    word,
                    "set"
                        | "with"
                        | "macro"
                        | "call"
                        | "recursive"
                        | "block"
                        | "format"
                        | "fromjson"
                        | "tojson"
                        | "fromyaml"
                        | "toyaml"
                        | "regex_replace"
                        | "regex_findall"
                )
            })
        {
            return true;
        }
    }
    false
}

/// The tag that `text` begins with, up to the first end that is outside quotes and brackets.
fn tag_at(text: &str) -> &str {
    let mut depth = 0_usize;
    let mut quote = None;
    let mut characters = text.char_indices().skip(2);
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => drop(characters.next()),
            (Some(open), _) if open == character => quote = None,
            (Some(_), _) => {}
            (None, '"' | '\'') => quote = Some(character),
            (None, '{') => depth += 1,
            (None, '}') if depth == 0 => return &text[..at],
            (None, '}') => depth -= 1,
            (None, _) => {}
        }
    }
    text
}

pub(super) fn render(
    keeper: &Keeper,
    template: &Template,
    functions: Vec<String>,
    call: &Call,
) -> Result<String, String> {
    let started = keeper.spawn_as(ROLE);
    let (_child, mut input, output) =
        started.map_err(|error| format!("cannot start a process to render in: {error}"))?;
    let job = Job {
        text: template.text.to_string(),
        vars: template.vars.clone(),
        functions,
    };
    let mut output = BufReader::new(output);
    let mut converse = || {
        send(&mut input, &job)?;
        loop {
            let reply = match receive(&mut output)? {
                Message::Done(result) => return Ok(result),
                Message::Call(function, argument, has_default) => {
                    call(&function, &argument, has_default)
                }
            };
            let reply =
                reply.map_or_else(Reply::Error, |it| it.map_or(Reply::Default, Reply::Value));
            send(&mut input, &reply)?;
        }
    };
    converse().unwrap_or_else(|_: io::Error| {
        Err(format!(
            "the template: stopped at {} GiB of memory or {PROCESSOR_SECONDS} s; does a value \
             contain itself, or grow without end?",
            MEMORY_BYTES >> 30
        ))
    })
}

/// Renders the job on standard input. Passing a limit ends this process.
pub(crate) fn serve() -> io::Result<()> {
    for (resource, limit) in [
        (Resource::As, MEMORY_BYTES),
        (Resource::Cpu, PROCESSOR_SECONDS),
        (Resource::Core, 0),
    ] {
        let limit = Some(
            getrlimit(resource)
                .maximum
                .map_or(limit, |it| it.min(limit)),
        );
        setrlimit(
            resource,
            Rlimit {
                current: limit,
                maximum: limit,
            },
        )?;
    }
    let job: Job = receive(&mut io::stdin().lock())?;
    let replies = Mutex::new(HashMap::new());
    let call: Call = Arc::new(move |function, argument, has_default| {
        let key = (function.to_owned(), argument.to_owned(), has_default);
        let mut replies = lock(&replies);
        replies
            .entry(key)
            .or_insert_with_key(|key| ask(key.clone()))
            .clone()
    });
    let render = move || jinja::render(&job.text, &job.vars, &job.functions, &call);
    let thread = thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(render)?;
    let result = thread
        .join()
        .unwrap_or_else(|_| Err("the template: its engine panicked".into()));
    send(&mut io::stdout(), &Message::Done(result))
}

fn ask((function, argument, has_default): (String, String, bool)) -> jinja::Reply {
    let sent = send(
        &mut io::stdout(),
        &Message::Call(function, argument, has_default),
    );
    match sent.and_then(|()| receive::<Reply<Json>>(&mut io::stdin().lock())) {
        Ok(Reply::Value(json)) => Ok(Some(Value::from(Serde(json)))),
        Ok(Reply::Default) => Ok(None),
        Ok(Reply::Error(reason)) => Err(reason),
        Err(error) => Err(error.to_string()),
    }
}

fn send(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    to.write_all(&line)?;
    to.flush()
}

fn receive<T: DeserializeOwned>(from: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    from.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_template_that_can_build_values_needs_a_process() {
        for plain in [
            "include *.conf; set $a {{ key('a', 'b') }};",
            "{% for name, value in ls('x')|items %}{{ name }}{% endfor %}",
        ] {
            assert!(!is_needed(plain), "{plain}");
        }
        for wild in [
            "{%- set a = 1 %}",
            "{{ '}}' ~ {'a': {}} * 9 }}",
            "{% for a in [[a, a]] %}{% endfor %}",
            "{{ a|tojson(99) }}",
        ] {
            assert!(is_needed(wild), "{wild}");
        }
    }
}
