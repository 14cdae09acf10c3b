//! The arguments, and their help.
//!
//! Whatever may hold a secret stays a string here, because clap repeats a value that it refuses.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, ValueHint};
use stepclock_resources::command::Command;
use stepclock_resources::http::Client;

use crate::console::{self, shown};
use crate::duration;
use crate::exit::{Exit, Fatal};
use crate::list::ListArgs;
use crate::render::RenderArgs;
use crate::serve::ServeArgs;
use crate::stack::StackCommand;

/// Wait for machines, ports, URLs, files and commands, and bring stacks of them up in order
#[derive(Debug, clap::Parser)]
#[command(name = "stepclock", version, max_term_width = 100, after_help = format!("{EXAMPLES}\n{STACK_EXAMPLE}"))]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) subcommand: Subcommand,
}

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Subcommand {
    /// Wait for targets to be ready, or for machines to report
    ///
    /// All targets and signals are awaited together, under one deadline. Progress goes to stderr.
    /// A timeout names every target that was not ready and every id that was missing.
    #[command(after_help = EXAMPLES, after_long_help = WAIT_NOTES)]
    Wait(Box<WaitArgs>),

    /// Report success, failure or progress to a waiting stepclock
    ///
    /// It retries while the listener cannot be reached or is busy, and exits 0 only once the
    /// signal is acknowledged.
    #[command(after_help = SIGNAL_NOTES)]
    Signal(Box<SignalArgs>),

    #[command(flatten)]
    Stack(StackCommand),

    /// List the stacks of a state, with the status and the holder of each
    List(ListArgs),

    /// Be a worker: run the stacks of a PostgreSQL database, and take their signals
    ///
    /// Whoever can write to the database can run commands here. On TERM or Ctrl-C it lets acting
    /// steps finish and hands its stacks over; another Ctrl-C interrupts them. It logs a JSON object
    /// a line to stderr.
    #[command(after_help = SERVE_NOTES)]
    Serve(Box<ServeArgs>),

    /// Do consul-template's job, with its templates, its options and its config files
    ///
    /// It needs no stack file, and keeps no state. An option may have one dash or two.
    #[command(after_help = RENDER_NOTES)]
    Render(RenderArgs),

    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(stepclock completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },

    /// Print a manual page, in roff
    #[command(after_help = "Example:\n  stepclock man wait | man -l -")]
    Man {
        /// The command whose page to print [default: stepclock itself]
        command: Option<String>,
    },
}

const EXAMPLES: &str = "\
Examples:
  stepclock wait db:5432 http://localhost:8080/health -- ./run-tests
  stepclock wait --expect web-1,web-2 -t 10m --run ./start-machines.sh
  stepclock signal --id web-1 -- ./bootstrap.sh";

const SERVE_NOTES: &str = "\
Environment:
  STEPCLOCK_FOLDER   where this machine keeps logs and the records of commands
  PGPASSWORD, PGPASSFILE, PGSSLMODE, PGSSLROOTCERT and the like, as for psql

Example:
  export STEPCLOCK_STATE=postgres://stepclock@db/stepclock
  stepclock serve --listen 0.0.0.0:7070 --advertise https://signals.example.com --metrics 9090";

const RENDER_NOTES: &str = "\
Signals:
  HUP reads the config and the templates again, and INT stops. TERM, QUIT, USR1 and USR2 go to
  the child of -exec; with no child, TERM and QUIT stop.

Exit status:
  0 rendered, 1 a template or a command failed, 2 usage, 128+N ended by Unix signal N
  With -exec: the child's status

Examples:
  stepclock render -template 'nginx.ctmpl:nginx.conf:nginx -s reload'
  stepclock render -config /etc/consul-template.d -once";

const STACK_EXAMPLE: &str = "  stepclock up -f stack.yaml -p workers=5";

const WAIT_NOTES: &str = "\
Targets:
  HOST:PORT, [::1]:PORT, :PORT, tcp://HOST:PORT   a connection opens
  http://..., https://...                         a GET gives 2xx
  postgres://..., redis://...                     the server says that it accepts work
  unix:///PATH                                    a connection opens
  file:PATH                                       it exists
  cmd:LINE                                        the shell line exits 0

Signals:
  The senders must be able to reach the listener. By default only this machine can;
  for others, give --listen and --advertise, and open the port.

  Only a machine that runs its start-up script sends a signal. An apply that boots
  nothing brings no signals, and the wait times out.

Exit status:
  0 ready, 1 a definite failure, 2 usage, 124 timeout, 128+N ended by Unix signal N

Examples:
  Run the tests once the database and the app are up:
    stepclock wait db:5432 http://localhost:8080/health -- ./run-tests

  Wait for a server to go away:
    stepclock wait --gone :8080

  Create two machines, and wait until both have reported:
    stepclock wait --expect web-1,web-2 -t 10m \\
      --listen 0.0.0.0:7070 --advertise http://10.0.0.5:7070 \\
      --run 'terraform apply -auto-approve -var \"signal_url=$STEPCLOCK_URL\"'";

const SIGNAL_NOTES: &str = "\
Exit status:
  0 acknowledged, 1 refused, 2 usage, 124 timeout, 128+N ended by Unix signal N
  With a command: its status, or 1 if it succeeded and the signal was not acknowledged

Examples:
  stepclock signal \"$URL\" --id web-1 --data 10.0.0.7
  stepclock signal --progress --reason 'installing packages'
  stepclock signal --id web-1 -- ./bootstrap.sh";

#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("signalled").args(["signals", "expect"]).multiple(true)))]
pub(crate) struct WaitArgs {
    /// What to wait for: HOST:PORT, a URL, unix:///PATH, file:PATH or cmd:LINE
    #[arg(value_name = "TARGET")]
    pub(crate) targets: Vec<String>,

    /// On success, and only then, replace this process with a command
    #[arg(last = true, value_name = "COMMAND")]
    pub(crate) command: Vec<OsString>,

    /// Give up after this long: 30, 500ms, 1m30s; 0 is never [default: 60s, or 1h with signals]
    #[arg(short, long, value_name = "TIME", value_parser = duration::parse_timeout)]
    #[arg(allow_negative_numbers = true)]
    pub(crate) timeout: Option<Duration>,

    /// Start this shell line once the listener is up, with STEPCLOCK_URL set
    ///
    /// It gets the terminal, and its stdout goes to stderr. If it fails, so does the wait, at
    /// once. Otherwise the wait lasts until it has exited, even after a machine reports a failure.
    /// On a timeout or an interrupt it is stopped, with all that it started.
    #[arg(long, value_name = "LINE", value_hint = ValueHint::CommandString)]
    pub(crate) run: Option<OsString>,

    /// How long the --run line gets between TERM and KILL
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    #[arg(default_value = "30s", requires = "run")]
    pub(crate) stop_timeout: Duration,

    /// Print the result as JSON on stdout
    #[arg(long)]
    pub(crate) json: bool,

    /// Print only what goes wrong
    #[arg(short, long, conflicts_with = "verbose")]
    pub(crate) quiet: bool,

    /// Print every change, signal and refusal, with the signals' data
    #[arg(short, long)]
    pub(crate) verbose: bool,

    #[command(flatten, next_help_heading = "Target options")]
    pub(crate) probing: ProbeArgs,

    #[command(flatten, next_help_heading = "Signal options")]
    pub(crate) listening: ListenArgs,
}

#[derive(Debug, clap::Args)]
pub(crate) struct ProbeArgs {
    /// Check at this fixed interval [default: from 10ms, growing to 50ms or 500ms]
    #[arg(short, long, value_name = "TIME", value_parser = duration::parse_interval)]
    pub(crate) interval: Option<Duration>,

    /// Check once, and exit 1 if a target is not ready
    #[arg(long, conflicts_with_all = ["signalled", "run", "interval"])]
    pub(crate) once: bool,

    /// Wait for the targets to go away
    #[arg(long, requires = "targets")]
    pub(crate) gone: bool,

    /// The body of a URL, or a file, must contain this text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(crate) contains: Option<String>,

    /// The HTTP statuses that mean ready: 200, 2xx,401 or 200-399 [default: 2xx]
    #[arg(long, value_name = "STATUSES")]
    pub(crate) status: Option<String>,

    /// Send this HTTP header; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    pub(crate) headers: Vec<String>,

    /// Do not follow HTTP redirects
    #[arg(long)]
    pub(crate) no_redirect: bool,

    #[command(flatten)]
    pub(crate) trust: TrustArgs,
}

#[derive(Debug, clap::Args)]
pub(crate) struct TrustArgs {
    /// Trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", conflicts_with = "insecure")]
    pub(crate) ca_file: Option<PathBuf>,

    /// Do not verify the server's certificate
    #[arg(short = 'k', long)]
    pub(crate) insecure: bool,
}

#[derive(Debug, clap::Args)]
pub(crate) struct ListenArgs {
    /// Wait for this many success signals
    #[arg(long, value_name = "N", value_parser = crate::count::parse)]
    pub(crate) signals: Option<NonZeroUsize>,

    /// Wait for a success from each of these ids, separated by commas or line breaks
    #[arg(long, value_name = "IDS")]
    pub(crate) expect: Vec<String>,

    /// Let this many failures pass, and fail at the next
    ///
    /// With --expect, the wait is over once all but N of the ids have succeeded. With --signals,
    /// that many successes are still needed: for 3 of 5 machines, give --signals 3 --tolerate 2.
    #[arg(
        long,
        value_name = "N",
        requires = "signalled",
        allow_negative_numbers = true
    )]
    pub(crate) tolerate: Option<usize>,

    /// Once too many have failed, wait for the others to report before exiting
    ///
    /// The others are the rest of --expect, or as many as --signals and --tolerate add up to.
    #[arg(long, requires = "signalled")]
    pub(crate) all_verdicts: bool,

    /// Listen on HOST:PORT; a PORT alone is on loopback [default: a free loopback port]
    #[arg(long, value_name = "ADDR", requires = "signalled")]
    pub(crate) listen: Option<String>,

    /// Start the signal URL with this base, by which the senders reach the listener
    #[arg(long, value_name = "URL", requires = "signalled")]
    pub(crate) advertise: Option<String>,

    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires_all = ["signalled", "tls_key"])]
    pub(crate) tls_cert: Option<PathBuf>,

    /// The PEM private key of --tls-cert
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(crate) tls_key: Option<PathBuf>,

    /// Use the token in this file, or create it, so that the URL is known beforehand
    #[arg(long, value_name = "FILE", requires = "signalled")]
    pub(crate) token_file: Option<PathBuf>,

    /// Write the signal URL to this file once it accepts signals
    #[arg(long, value_name = "FILE", requires = "signalled")]
    pub(crate) url_file: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
pub(crate) struct SignalArgs {
    /// The signal URL
    #[arg(env = "STEPCLOCK_URL", hide_env_values = true, value_hint = ValueHint::Url)]
    pub(crate) url: Option<String>,

    /// Run a command, and signal by its exit status; a failure's reason is its last output
    #[arg(last = true, value_name = "COMMAND", conflicts_with_all = ["fail", "progress"])]
    pub(crate) command: Vec<OsString>,

    /// Who is reporting; an id counts once [default: STEPCLOCK_ID, or a unique one]
    #[arg(long)]
    pub(crate) id: Option<String>,

    /// Report a failure
    #[arg(long, conflicts_with = "progress")]
    pub(crate) fail: bool,

    /// Report that the work goes on
    #[arg(long)]
    pub(crate) progress: bool,

    /// Say why; with a command, it is the reason for a success
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(crate) reason: Option<OsString>,

    /// Attach this text
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        conflicts_with = "data_json"
    )]
    pub(crate) data: Option<String>,

    /// Attach this JSON value
    #[arg(long, value_name = "JSON", allow_negative_numbers = true)]
    pub(crate) data_json: Option<String>,

    /// Stop trying to send after this long; 0 is never. It does not limit the command
    #[arg(short, long, value_name = "TIME", value_parser = duration::parse_timeout)]
    #[arg(default_value = "60s", allow_negative_numbers = true)]
    pub(crate) timeout: Duration,

    #[command(flatten)]
    pub(crate) trust: TrustArgs,
}

impl TrustArgs {
    pub(crate) fn client(&self) -> Result<Client, Fatal> {
        match &self.ca_file {
            Some(path) => Client::new().ca_file(path).map_err(Fatal::usage),
            None if self.insecure => Ok(Client::new().insecure()),
            None => Ok(Client::new()),
        }
    }
}

/// The command after `--`, if there is one.
pub(crate) fn trailing_command(words: &[OsString]) -> Option<Command> {
    let (program, args) = words.split_first()?;
    Some(Command::new(program).args(args))
}

/// Prints help, the version or a usage error.
pub(crate) fn explain(error: &clap::Error) -> Exit {
    if !error.use_stderr() {
        return match error.print() {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Exit::Failure,
            _ => Exit::Success,
        };
    }
    // The message may quote an argument, with its password or its control characters.
    for line in error.render().to_string().split_terminator('\n') {
        console::write(&format!("{}\n", shown(line)));
    }
    Exit::Usage
}
