//! One pass over a template, with the answers that there are so far. Everything here blocks.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{io, mem, panic, thread};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Rest, Serde, ValueKind, ValueOrKwargs, from_args};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};
use serde_json::{Map, Value as Json};

use super::inputs::{Answer, Key};
use super::source::Function;
use super::{MAX_TEXT_BYTES, Sources, Template, Variables, isolated, lock};
use crate::text::printable;

pub(super) const MAX_INPUTS: usize = 10_000;

/// A unit pays for one instruction, or for 64 bytes of data.
const FUEL: u64 = 4_000_000;

/// A loop can nest a value as deep as its fuel allows, and that is printed and dropped by
/// recursion. Only the pages that are touched cost memory. The second size is for a system that
/// will not promise the first.
const STACK_BYTES: [usize; 2] = [1 << 30, 16 << 20];

/// Stands in for a missing value, so that one pass finds many inputs. No name has a NUL in it, so
/// a call whose argument was made from this is known for a guess.
const MISSING: &str = "\0";

/// Answers a template's call, given the function, its argument and whether it has a default.
pub(super) type Call = Arc<dyn Fn(&str, &str, bool) -> Reply + Send + Sync>;

/// `None` stands for the call's default.
pub(super) type Reply = Result<Option<Value>, String>;

pub(super) struct Evaluation {
    /// It means nothing unless `absent` and `unknown` are empty.
    pub(super) output: Result<String, String>,
    pub(super) read: HashSet<Key>,
    /// Those that are absent, with nothing to use instead.
    pub(super) absent: Vec<Key>,
    /// Those that have no answer yet.
    pub(super) unknown: Vec<Key>,
}

#[derive(Default)]
struct Reads {
    directory: PathBuf,
    answers: HashMap<Key, Answer>,
    values: HashMap<Key, Value>,
    read: HashSet<Key>,
    absent: indexmap::IndexSet<Key>,
    unknown: Vec<Key>,
    is_overfull: bool,
}

pub(super) fn syntax_error(text: &str) -> Option<String> {
    let compile = || environment().template_from_str(text).err().map(explain);
    on_deep_stack(compile).unwrap_or_else(Some)
}

pub(super) fn evaluate(
    template: &Template,
    sources: &Sources,
    answers: HashMap<Key, Answer>,
) -> Evaluation {
    let reads = Arc::new(Mutex::new(Reads {
        directory: template.directory.clone(),
        answers,
        ..Reads::default()
    }));
    let call = calls(sources, &reads);
    let functions = Vec::from_iter(sources.functions.keys().map(|name| name.to_string()));
    let output = match &sources.keeper {
        Some(keeper) if isolated::is_needed(&template.text) => {
            isolated::render(keeper, template, functions, &call)
        }
        _ => on_deep_stack(|| render(&template.text, &template.vars, &functions, &call)).flatten(),
    };
    let mut reads = mem::take(&mut *lock(&reads));
    if reads.is_overfull {
        // To fetch them all would only put off the error.
        reads.read.retain(|key| reads.answers.contains_key(key));
        reads.unknown.clear();
        reads.absent.clear();
    }
    Evaluation {
        output,
        read: reads.read,
        absent: reads.absent.into_iter().collect(),
        unknown: reads.unknown,
    }
}

fn on_deep_stack<T: Send>(work: impl Fn() -> T + Sync) -> Result<T, String> {
    thread::scope(|scope| {
        let spawn = |bytes| {
            let builder = thread::Builder::new().stack_size(bytes);
            builder.spawn_scoped(scope, &work)
        };
        let thread = spawn(STACK_BYTES[0]).or_else(|_| spawn(STACK_BYTES[1]));
        let thread = thread.map_err(|error| format!("cannot start a thread: {error}"))?;
        let ended = thread.join();
        Ok(ended.unwrap_or_else(|cause| panic::resume_unwind(cause)))
    })
}

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
    environment.set_syntax(syntax.unwrap_or_default());
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(FUEL));
    // Without it, an error would not say which value is undefined.
    environment.set_debug(true);
    environment.add_filter("fromjson", |text: &str| {
        let json = serde_json::from_str::<Json>(text);
        let json = json.map_err(|error| invalid(format!("fromjson: {error}")))?;
        Ok(Value::from(Serde(json)))
    });
    environment
}

fn calls(sources: &Sources, reads: &Arc<Mutex<Reads>>) -> Call {
    let variables = sources.variables.clone();
    let functions = sources.functions.clone();
    let reads = reads.clone();
    Arc::new(
        move |called, argument, has_default| match functions.get_key_value(called) {
            Some((called, function)) => lock(&reads).read(called, function, argument, has_default),
            None => variable(&variables, argument, has_default),
        },
    )
}

fn add_functions(environment: &mut Environment<'_>, functions: &[String], call: &Call) {
    for called in functions.iter().cloned().chain(["env".to_owned()]) {
        let call = call.clone();
        environment.add_function(called.clone(), move |arguments: Rest<ValueOrKwargs>| {
            let (argument, default) = name_and_default(&called, arguments)?;
            let value = call(&called, &argument, default.is_some()).map_err(invalid)?;
            Ok(value.or(default).unwrap_or_default())
        });
    }
}

fn name_and_default(
    function: &str,
    arguments: Rest<ValueOrKwargs>,
) -> Result<(String, Option<Value>), Error> {
    let arguments = arguments.into_values();
    let (positional, keywords): (&[Value], Kwargs) = from_args(&arguments)?;
    // Asked for as an option, a default of `none` would count as no default.
    let keyword = keywords.has("default").then(|| keywords.get("default"));
    let keyword: Option<Value> = keyword.transpose()?;
    keywords.assert_all_used()?;
    let (name, default) = match (positional, keyword) {
        ([name], default) => (name, default),
        ([name, default], None) => (name, Some(default.clone())),
        _ => return Err(invalid(format!("{function} takes a name and a default"))),
    };
    match name.kind() {
        ValueKind::String | ValueKind::Number => Ok((name.to_string(), default)),
        kind => Err(invalid(format!(
            "the name given to {function} is {kind}, not text"
        ))),
    }
}

fn variable(variables: &Variables, name: &str, has_default: bool) -> Reply {
    if name.contains(MISSING) {
        return Ok(Some(MISSING.into()));
    }
    match variables(name) {
        None if !has_default => Err(format!("the variable \"{name}\" is not set")),
        value => Ok(value.map(Value::from)),
    }
}

impl Reads {
    fn read(
        &mut self,
        called: &Arc<str>,
        function: &Function,
        argument: &str,
        has_default: bool,
    ) -> Reply {
        let empty = || function.when_absent().map(|json| Value::from(Serde(json)));
        let stand_in = || empty().unwrap_or_else(|| MISSING.into());
        let key = |name: &str| Key {
            function: called.clone(),
            name: name.into(),
        };
        let refuse = |reason: &str| format!("{}: {reason}", key(argument));
        if argument.contains(MISSING) {
            if self.absent.is_empty() && self.unknown.is_empty() {
                return Err(refuse("a name cannot have a NUL in it"));
            }
            return Ok(Some(stand_in()));
        }
        let name = function.name(argument, &self.directory);
        let key = key(&name.map_err(|reason| refuse(&reason))?);
        let is_first = self.read.insert(key.clone());
        if self.read.len() > MAX_INPUTS {
            self.is_overfull = true;
            return Err(format!("it reads more than {MAX_INPUTS} inputs"));
        }
        match self.answers.get(&key) {
            Some(Answer::Found(json)) => {
                let value = self.values.entry(key);
                Ok(Some(value.or_insert_with(|| Serde(&**json).into()).clone()))
            }
            Some(Answer::Unusable(reason)) => Err(refuse(reason)),
            Some(Answer::Absent) if has_default => Ok(None),
            Some(Answer::Absent) => Ok(Some(empty().unwrap_or_else(|| {
                self.absent.insert(key);
                MISSING.into()
            }))),
            None => {
                self.unknown.extend(is_first.then_some(key));
                Ok(Some(stand_in()))
            }
        }
    }
}

/// It may recurse deeply.
pub(super) fn render(
    text: &str,
    vars: &Map<String, Json>,
    functions: &[String],
    call: &Call,
) -> Result<String, String> {
    let mut environment = environment();
    add_functions(&mut environment, functions, call);
    let compiled = environment.template_from_str(text).map_err(explain)?;
    let mut output = Bounded(Vec::new());
    let rendered = compiled.render_captured_to(Serde(vars), &mut output);
    rendered.map_err(explain)?;
    String::from_utf8(output.0).map_err(|error| error.to_string())
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_TEXT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn invalid(reason: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, reason)
}

fn explain(error: Error) -> String {
    let reason = match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => {
            format!("stopped after {FUEL} steps; does it loop or grow without end?")
        }
        (ErrorKind::WriteFailure, _) => format!(
            "stopped at {} MiB of output; does it grow without end?",
            MAX_TEXT_BYTES >> 20
        ),
        (ErrorKind::InvalidOperation, Some(detail)) => detail.to_owned(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    };
    match error.line() {
        Some(line) => format!("line {line} of the template: {}", printable(&reason)),
        None => format!("the template: {}", printable(&reason)),
    }
}
