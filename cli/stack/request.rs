//! What `up` and `plan` ask for: the arguments, laid over those that were remembered.

use std::path::{PathBuf, absolute};

use stepclock_engine::stack::Stack;
use stepclock_engine::{Listen, Remembered, SavedPlan, Up};
use stepclock_resources::resource::Types;

use super::args::{ListenerArgs, RequestArgs};
use super::parameters::parameters;
use super::place::{finish, is_same_file};
use super::validate::warn;
use super::{Stop, plan_file};
use crate::console::{Console, Label};

pub(super) fn read(
    args: &RequestArgs,
    listener: &ListenerArgs,
    plan: Option<&SavedPlan>,
    types: &Types,
    console: &Console,
) -> Result<Up, Stop> {
    let mut parameters = parameters(&args.input.values)?;
    let earlier = match args.place.existing(types)? {
        Some(engine) => finish(async |cx| engine.remembered(cx).await)?,
        None => None,
    };
    if let Some(earlier) = earlier
        .as_ref()
        .filter(|it| !is_same_file(&args.place.file.file, &it.file))
    {
        let warning = format!(
            "stack {:?} last came from {}; what only that file has is deleted, and what is unchanged stays where it was made. \
             --name keeps two stacks apart",
            args.place.name,
            earlier.file.display()
        );
        console.say(Label::Warning, &warning);
    }
    let Remembered {
        parameters: earlier_parameters,
        environments,
        listen,
        ..
    } = earlier.filter(|_| !args.reset).unwrap_or_default();
    let (folder, mut recalled) = (args.place.folder(), Vec::new());

    let environments = match &args.input.environments[..] {
        [] => environments.iter().map(|path| folder.join(path)).collect(),
        given => given.to_vec(),
    };
    if args.input.environments.is_empty() {
        recalled.extend(
            environments
                .iter()
                .map(|path: &PathBuf| format!("-e {}", path.display())),
        );
    }
    let listen = listener.over(listen.unwrap_or_default(), &mut recalled);

    let stack = Stack::load(&args.place.file.file, &environments, types);
    // A parameter that has left the file is forgotten, since no option could take it away alone.
    for (name, value) in earlier_parameters {
        if stack.as_ref().is_ok_and(|stack| stack.has_parameter(&name))
            && !parameters.contains_key(&name)
        {
            recalled.push(format!("-p {name}"));
            parameters.insert(name, value);
        }
    }
    if !recalled.is_empty() {
        let options = recalled.join(", ");
        console.tell(
            Label::Reusing,
            &format!("{options} from the last up; --reset forgets that"),
        );
    }
    let stack = stack?;
    warn(stack.warnings());
    if let Some(plan) = plan {
        plan_file::warn_of_other_parameters(plan, &stack, &parameters, console);
    }
    let mut up = Up::new(stack, folder)
        .parameters(parameters)
        .listen(listen)
        .targets(&args.targets)
        .replace(&args.replace);
    if let Some(plan) = plan {
        up = up.plan(plan);
    }
    Ok(up.checked(&args.place.name)?)
}

impl ListenerArgs {
    /// Each option that is not given is taken from `listen`, and then named in `recalled`.
    fn over(&self, mut listen: Listen, recalled: &mut Vec<String>) -> Listen {
        for (option, given, kept) in [
            ("--listen", &self.listen, &mut listen.address),
            ("--advertise", &self.advertise, &mut listen.advertise),
        ] {
            match (given, &kept) {
                (Some(_), _) => kept.clone_from(given),
                (None, Some(value)) => recalled.push(format!("{option} {value}")),
                (None, None) => {}
            }
        }
        let from_anywhere = |path: &PathBuf| absolute(path).unwrap_or_else(|_| path.clone());
        match (&self.tls_cert, &self.tls_key) {
            (Some(chain), Some(key)) => {
                return listen.tls(from_anywhere(chain), from_anywhere(key));
            }
            _ if listen.tls.is_some() => recalled.push("--tls-cert, --tls-key".to_owned()),
            _ => {}
        }
        listen
    }
}
