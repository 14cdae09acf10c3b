//! One pass over a template, in either syntax. Everything here blocks.

use std::sync::{Arc, Mutex};
use std::{panic, thread};

use super::reads::{Findings, Reads};
use super::{Sources, Template, go, isolated, jinja};
use crate::sync::lock;

/// A loop can nest a value as deep as its fuel allows, and that is printed and dropped by
/// recursion. Only the pages that are touched cost memory. The second size is for a system that
/// will not promise the first.
const STACK_BYTES: [usize; 2] = [1 << 30, 16 << 20];

pub(super) struct Evaluation {
    /// It means nothing while an input is absent or unknown.
    pub(super) output: Result<Vec<u8>, String>,
    pub(super) findings: Findings,
}

pub(super) fn evaluate(template: &Template, sources: &Sources, reads: Reads) -> Evaluation {
    let reads = Arc::new(Mutex::new(reads));
    let output = match &template.go {
        Some(options) => {
            let render = || go::render(template, options, &mut lock(&reads));
            on_deep_stack(render)
                .and_then(|output| output.map_err(|flaw| flaw.explain(&template.text)))
        }
        None => evaluate_jinja(template, sources, &reads).map(String::into_bytes),
    };
    let findings = lock(&reads).take_findings();
    Evaluation { output, findings }
}

fn evaluate_jinja(
    template: &Template,
    sources: &Sources,
    reads: &Arc<Mutex<Reads>>,
) -> Result<String, String> {
    let call = jinja::calls(reads);
    let functions = sources.names();
    match &sources.keeper {
        Some(keeper) if isolated::is_needed(&template.text) => {
            isolated::render(keeper, template, functions, &call)
        }
        _ => on_deep_stack(|| jinja::render(&template.text, &template.vars, &functions, &call))
            .flatten(),
    }
}

pub(super) fn on_deep_stack<T: Send>(work: impl Fn() -> T + Sync) -> Result<T, String> {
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
