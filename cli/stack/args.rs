//! The arguments of the commands that work on a stack, and their help.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, ValueHint};

use crate::duration;
use crate::moment::{self, Moment};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum StackCommand {
    /// Bring a stack up: create, update, replace and delete until it matches its file
    ///
    /// Each resource starts as soon as those that it depends on are complete. It may be interrupted
    /// or killed at any moment, and the next `up` goes on from there. It remembers -p, -e and the
    /// listener's options. Progress goes to stderr, and the outputs to stdout.
    ///
    /// If the stack has a service or a file that watches something, it stays as the supervisor and
    /// shows the logs. Ctrl-C then stops the services, and deletes nothing. If the stack has a
    /// supervisor already, that one does the work.
    #[command(after_help = UP_NOTES)]
    Up(Box<UpArgs>),

    /// Say what `up` would do, and why; change nothing
    #[command(after_help = PLAN_NOTES)]
    Plan(Box<PlanArgs>),

    /// Delete a stack's resources, in reverse order
    ///
    /// It needs only the stored state, not the file.
    Down(DownArgs),

    /// Go back to the files and the parameters of an earlier request
    ///
    /// By default that is the last `up` that succeeded before the latest request. It runs like an
    /// `up`, and changes none of your files. Hidden parameters keep their current values.
    #[command(after_help = "Examples:\n  stepclock rollback --dry-run\n  stepclock rollback 7")]
    Rollback(Box<RollbackArgs>),

    /// List the last 100 requests, or show one with a chart of its steps
    History(HistoryArgs),

    /// Show each resource's status, what it waits for, and the last run
    Status(PlaceArgs),

    /// Print a stack's outputs, or one of them
    ///
    /// With a name, a string is printed bare and anything else as JSON.
    Output(OutputArgs),

    /// Print what the resources have logged, with secrets masked
    #[command(
        after_help = "Examples:\n  stepclock logs api workers --tail 20 --follow\n  stepclock logs --since 1m --timestamps"
    )]
    Logs(LogsArgs),

    /// List the services, each with its state, process id, uptime, restarts and last exit
    Ps(PsArgs),

    /// Stop services, and delete nothing
    ///
    /// They stay stopped until `start` or `up`. With no name it stops them all, and ends the supervisor.
    Stop(ServiceArgs),

    /// Start services that are stopped or failed, and wait until they are ready
    ///
    /// It also starts the services that they need, and a supervisor if there is none. Unlike `up`, it
    /// does not read the stack file.
    Start(StartArgs),

    /// Run a command with a resource's env, cwd and user, and exit with its status
    #[command(after_help = "Example:\n  stepclock exec db -- psql -c 'select 1'")]
    Exec(ExecArgs),

    /// Settle a step that failed, or whose outcome is unknown
    ///
    /// It only records the decision. A supervisor, or else the next `up` or `down`, acts on it.
    Resolve(ResolveArgs),

    /// Have the supervisor stop a service and start it again, and wait until it is ready
    Restart(RestartArgs),

    /// Check a stack file, with no side effect
    ///
    /// It needs no values for the parameters, and uses those that there are.
    Validate(ValidateArgs),

    /// List the resource types, or describe one
    Types(TypesArgs),
}

impl StackCommand {
    /// The values of `-p`, each as `KEY=VALUE`.
    pub(crate) fn parameters(&self) -> &[String] {
        match self {
            Self::Up(args) => &args.request.input.values.parameters,
            Self::Plan(args) => &args.request.input.values.parameters,
            Self::Rollback(args) => &args.hidden.parameters,
            Self::Validate(args) => &args.input.values.parameters,
            _ => &[],
        }
    }
}

const UP_NOTES: &str = "\
Exit status:
  0 complete, 1 a failure, 2 usage or an invalid file, 124 timeout, 128+N ended by Unix signal N
  With a COMMAND: its status, or 1 if a service failed meanwhile

Examples:
  stepclock up
  stepclock up -f fleet/stack.yaml -p workers=5 -t 10m
  stepclock up -e laptop.yaml --name second-copy
  stepclock up -d
  stepclock up --down -- ./test.sh
  stepclock up --plan plan.json --rollback -m 'release 1.4'
  stepclock up --replace migrate api";

const PLAN_NOTES: &str = "\
Exit status:
  0 planned, 1 the run would be refused, 2 usage or an invalid file, 3 changes (with --exit-code)

Examples:
  stepclock plan --out plan.json
  stepclock plan --down";

#[derive(Debug, clap::Args)]
pub(crate) struct FileArgs {
    /// The stack file
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_FILE)]
    pub(super) file: PathBuf,

    /// Print the result as JSON on stdout
    #[arg(long)]
    pub(super) json: bool,
}

/// Which stack is meant.
#[derive(Debug, clap::Args)]
pub(crate) struct PlaceArgs {
    #[command(flatten)]
    pub(super) file: FileArgs,

    /// A folder, or a postgres:// URL [default: .stepclock, beside the stack file]
    #[arg(
        long,
        value_name = "STATE",
        env = "STEPCLOCK_STATE",
        hide_env_values = true
    )]
    #[arg(value_hint = ValueHint::DirPath)]
    pub(super) state: Option<PathBuf>,

    /// The stack's name; one state holds any number of stacks
    #[arg(long, value_name = "NAME", default_value = DEFAULT_NAME)]
    pub(super) name: String,
}

pub(super) const DEFAULT_FILE: &str = "stack.yaml";
pub(super) const DEFAULT_NAME: &str = "default";

#[derive(Debug, clap::Args)]
pub(crate) struct ParameterArgs {
    /// Set a parameter; may be repeated
    #[arg(short, long = "parameter", value_name = "KEY=VALUE")]
    pub(super) parameters: Vec<String>,

    /// Set a parameter from an environment variable, as a secret should be; may be repeated
    #[arg(long = "parameter-env", value_name = "KEY=VARIABLE")]
    pub(super) parameter_variables: Vec<String>,

    /// Set a parameter to the text of a file, less the line breaks at its end; may be repeated
    #[arg(long = "parameter-file", value_name = "KEY=PATH")]
    pub(super) parameter_files: Vec<String>,
}

#[derive(Debug, clap::Args)]
pub(crate) struct InputArgs {
    #[command(flatten)]
    pub(super) values: ParameterArgs,

    /// Use an environment file; may be repeated, and a later one overrides an earlier
    #[arg(short, long = "environment", value_name = "FILE")]
    pub(super) environments: Vec<PathBuf>,
}

/// What `up` and `plan` are asked for.
#[derive(Debug, clap::Args)]
pub(crate) struct RequestArgs {
    /// Touch only these resources and what they need, and delete nothing else [default: all]
    #[arg(value_name = "RESOURCE")]
    pub(super) targets: Vec<String>,

    /// Make this resource anew even if it has not changed; may be repeated
    #[arg(long, value_name = "RESOURCE")]
    pub(super) replace: Vec<String>,

    #[command(flatten)]
    pub(super) place: PlaceArgs,

    #[command(flatten)]
    pub(super) input: InputArgs,

    /// Forget the -p, -e and listener's options of earlier runs
    #[arg(long)]
    pub(super) reset: bool,
}

#[derive(Debug, clap::Args)]
pub(crate) struct RunArgs {
    /// Let at most this many steps act at once; waits do not count [default: no limit]
    #[arg(long, value_name = "N", value_parser = crate::count::parse)]
    pub(super) parallel: Option<std::num::NonZeroUsize>,

    /// After a failure, go on with whatever does not depend on it
    #[arg(long)]
    pub(super) keep_going: bool,

    /// Interrupt the run after this long: 30, 500ms, 1m30s; 0 is never
    #[arg(short, long, value_name = "TIME", value_parser = duration::parse_timeout)]
    #[arg(default_value = "0", allow_negative_numbers = true)]
    pub(super) timeout: Duration,

    /// How long interrupted steps get to clean up
    #[arg(long, value_name = "TIME", value_parser = duration::parse, default_value = "30s")]
    pub(super) grace: Duration,

    /// Leave the work to the workers of the PostgreSQL state, and follow it
    #[arg(long)]
    pub(super) on_workers: bool,

    /// Say why, for the history
    #[arg(short, long, value_name = "TEXT", value_parser = parse_message)]
    pub(super) message: Option<String>,

    /// Print only what goes wrong
    #[arg(short, long, conflicts_with = "verbose")]
    pub(super) quiet: bool,

    /// Print a line for every change, however many there are
    #[arg(short, long)]
    pub(super) verbose: bool,
}

fn parse_message(text: &str) -> Result<String, String> {
    if text.chars().count() > MAX_MESSAGE_CHARS {
        return Err(format!(
            "it may have {MAX_MESSAGE_CHARS} characters at most"
        ));
    }
    Ok(text.trim().to_owned())
}

const MAX_MESSAGE_CHARS: usize = 4000;

/// Whether the process stays once the stack is up.
#[derive(Debug, clap::Args)]
pub(crate) struct StayArgs {
    /// Return once the stack is up, and leave a supervisor; with --on-workers, return at once
    #[arg(short, long, conflicts_with = "once")]
    pub(super) detach: bool,

    /// This process is the supervisor that --detach has started.
    #[arg(long, hide = true, requires = "detach")]
    pub(super) detached: bool,

    /// Do not stay: render the files once, and stop the services that were started
    #[arg(long, conflicts_with = "on_workers")]
    pub(super) once: bool,
}

#[derive(Debug, Default, clap::Args)]
pub(crate) struct ListenerArgs {
    /// Take signals on HOST:PORT; a PORT alone is on loopback [default: a free loopback port, kept]
    #[arg(long, value_name = "ADDR")]
    pub(super) listen: Option<String>,

    /// Start the handles' URLs with this base, by which the senders reach the listener
    #[arg(long, value_name = "URL")]
    pub(super) advertise: Option<String>,

    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub(super) tls_cert: Option<PathBuf>,

    /// The PEM private key of --tls-cert
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(super) tls_key: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("own_listener").multiple(true).conflicts_with("on_workers")
    .args(["listen", "advertise", "tls_cert"])))]
pub(crate) struct UpArgs {
    #[command(flatten)]
    pub(super) request: RequestArgs,

    #[command(flatten)]
    pub(super) run: RunArgs,

    /// Do no more than this plan does, which `plan --out` has saved
    #[arg(long, value_name = "FILE")]
    pub(super) plan: Option<PathBuf>,

    /// If the run fails, go back to the last `up` that succeeded; it still exits 1
    #[arg(long)]
    pub(super) rollback: bool,

    #[command(flatten)]
    pub(super) stay: StayArgs,

    /// Delete the stack after the COMMAND, whatever has failed
    #[arg(long, requires = "command", conflicts_with_all = ["plan", "targets"])]
    pub(super) down: bool,

    /// Once the stack is up, run this with the outputs in its environment; then stop the services
    #[arg(last = true, value_name = "COMMAND", conflicts_with_all = ["on_workers", "detach", "once"])]
    pub(super) command: Vec<OsString>,

    #[command(flatten, next_help_heading = "Signal options")]
    pub(super) listener: ListenerArgs,
}

#[derive(Debug, clap::Args)]
pub(crate) struct PlanArgs {
    #[command(flatten)]
    pub(super) request: RequestArgs,

    /// Print the resources and their dependencies as a Mermaid graph
    #[arg(long, conflicts_with = "json")]
    pub(super) graph: bool,

    /// Save the plan in this file, for `up --plan` or `down --plan`; it holds no secret
    #[arg(long, value_name = "FILE")]
    pub(super) out: Option<PathBuf>,

    /// Plan a `down`
    #[arg(long, conflicts_with_all = ["targets", "replace", "reset", "environments", "ParameterArgs", "ListenerArgs"])]
    pub(super) down: bool,

    /// Exit 3 if anything would change
    #[arg(long)]
    pub(super) exit_code: bool,

    #[command(flatten, next_help_heading = "Signal options")]
    pub(super) listener: ListenerArgs,
}

#[derive(Debug, clap::Args)]
pub(crate) struct DownArgs {
    #[command(flatten)]
    pub(super) place: PlaceArgs,

    #[command(flatten)]
    pub(super) run: RunArgs,

    /// Delete no more than this plan does, which `plan --down --out` has saved
    #[arg(long, value_name = "FILE")]
    pub(super) plan: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
pub(crate) struct RollbackArgs {
    /// The request to go back to, as `history` numbers it
    #[arg(value_name = "N")]
    pub(super) number: Option<u64>,

    /// Show the plan, and change nothing
    #[arg(long, conflicts_with = "detach")]
    pub(super) dry_run: bool,

    #[command(flatten)]
    pub(super) place: PlaceArgs,

    #[command(flatten)]
    pub(super) run: RunArgs,

    #[command(flatten)]
    pub(super) stay: StayArgs,

    #[command(
        flatten,
        next_help_heading = "For hidden parameters that the stack no longer has"
    )]
    pub(super) hidden: ParameterArgs,
}

#[derive(Debug, clap::Args)]
pub(crate) struct HistoryArgs {
    /// The request to show [default: list all]
    #[arg(value_name = "N")]
    pub(super) number: Option<u64>,

    #[command(flatten)]
    pub(super) place: PlaceArgs,
}

#[derive(Debug, clap::Args)]
pub(crate) struct OutputArgs {
    /// The output to print [default: all]
    #[arg(value_name = "NAME")]
    pub(super) output: Option<String>,

    /// Print secrets too
    #[arg(long)]
    pub(super) reveal: bool,

    #[command(flatten)]
    pub(super) place: PlaceArgs,
}

#[derive(Debug, clap::Args)]
pub(crate) struct LogsArgs {
    /// The resources, such as api, workers or workers/1 [default: all]
    #[arg(value_name = "RESOURCE")]
    pub(super) resources: Vec<String>,

    /// Print only the last N lines of each log
    #[arg(short = 'n', long, value_name = "N", value_parser = line_count)]
    pub(super) tail: Option<usize>,

    /// Print only what was written since then: 5m for five minutes ago, or 2027-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = moment::parse)]
    pub(super) since: Option<Moment>,

    /// Merge the logs by time, and show each line's time and each start and end of a service
    #[arg(short, long)]
    pub(super) timestamps: bool,

    /// Go on printing what is added, until Ctrl-C; with --json, an object a line
    #[arg(long)]
    pub(super) follow: bool,

    #[command(flatten)]
    pub(super) place: PlaceArgs,
}

#[derive(Debug, clap::Args)]
pub(crate) struct PsArgs {
    /// Keep the list up to date until Ctrl-C; in a pipe, print it again whenever it changes
    #[arg(short, long)]
    pub(super) watch: bool,

    #[command(flatten)]
    pub(super) services: ServiceArgs,
}

#[derive(Debug, clap::Args)]
pub(crate) struct ServiceArgs {
    /// The services, such as api, workers or workers/1 [default: all]
    #[arg(value_name = "RESOURCE")]
    pub(super) resources: Vec<String>,

    #[command(flatten)]
    pub(super) place: PlaceArgs,
}

impl ServiceArgs {
    pub(super) fn paths(&self) -> Vec<&str> {
        self.resources.iter().map(String::as_str).collect()
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct StartArgs {
    #[command(flatten)]
    pub(super) services: ServiceArgs,

    /// This process is the supervisor that `start` has started.
    #[arg(long, hide = true)]
    pub(super) detached: bool,
}

#[derive(Debug, clap::Args)]
#[command(mut_arg("json", |json| json.hide(true).conflicts_with("command")))]
pub(crate) struct ExecArgs {
    /// The service or command; for a group, its first member
    pub(super) resource: String,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub(super) command: Vec<OsString>,

    #[command(flatten)]
    pub(super) place: PlaceArgs,
}

#[derive(Debug, clap::Args)]
pub(crate) struct RestartArgs {
    /// The service, such as db or workers/1; a group's members are restarted one at a time
    pub(super) resource: String,

    #[command(flatten)]
    pub(super) place: PlaceArgs,
}

#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("decision").args(["retry", "done", "forget"]).required(true)))]
pub(crate) struct ResolveArgs {
    /// The resource, such as launch or workers/1
    pub(super) resource: String,

    /// The step may be run again
    #[arg(long)]
    pub(super) retry: bool,

    /// The step did its work; count it as complete
    #[arg(long)]
    pub(super) done: bool,

    /// Drop the resource from the state, and delete nothing
    #[arg(long)]
    pub(super) forget: bool,

    #[command(flatten)]
    pub(super) place: PlaceArgs,
}

#[derive(Debug, clap::Args)]
pub(crate) struct ValidateArgs {
    #[command(flatten)]
    pub(super) file: FileArgs,

    #[command(flatten)]
    pub(super) input: InputArgs,
}

#[derive(Debug, clap::Args)]
pub(crate) struct TypesArgs {
    /// The type to describe [default: list all]
    #[arg(value_name = "TYPE")]
    pub(super) name: Option<String>,

    /// Print the descriptions as JSON
    #[arg(long)]
    pub(super) json: bool,

    /// Print a JSON Schema of stack files, for editors
    #[arg(long, conflicts_with_all = ["name", "json"])]
    pub(super) schema: bool,
}

fn line_count(text: &str) -> Result<usize, &'static str> {
    text.parse()
        .map_err(|_| "give a number of lines; for all lines, leave --tail out")
}
