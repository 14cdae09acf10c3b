//! The display on a pseudo-terminal, as an emulator shows it.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;

use rustix::fs::{Mode, OFlags, open};
use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use stepclock_test_support::sandbox::{Sandbox, replace_after, steady};

struct Terminal {
    device: File,
    emulator: vt100::Parser,
    child: Child,
}

impl Terminal {
    fn run(sandbox: &Sandbox, (rows, columns): (u16, u16), line: &str) -> Self {
        let device =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&device).and_then(|()| unlockpt(&device)).unwrap();
        let size = Winsize {
            ws_row: rows,
            ws_col: columns,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        tcsetwinsize(&device, size).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let end = File::from(open(ptsname(&device, []).unwrap(), flags, Mode::empty()).unwrap());
        let mut command = sandbox.shell(&format!("exec {line}"));
        command
            .env("TERM", "xterm")
            .stdin(end.try_clone().unwrap())
            .stdout(end.try_clone().unwrap())
            .stderr(end);
        let child = command.spawn().unwrap();
        Self {
            device: device.into(),
            emulator: vt100::Parser::new(rows, columns, 0),
            child,
        }
    }

    /// The screen, with the running time steadied too.
    fn screen(&self) -> Vec<String> {
        let rows: Vec<_> = self.emulator.screen().rows(0, u16::MAX).collect();
        let text = steady(rows.join("\n").trim_end());
        let steadied = text.lines().map(|line| match line.split_once("s of ") {
            Some((_, rest)) if line.starts_with(" waiting") => format!(" waiting  TIME of {rest}"),
            _ if line.starts_with("creating") || line.starts_with(" running") => {
                replace_after(line, " for ", "TIME", char::is_alphanumeric)
            }
            _ => line.to_owned(),
        });
        steadied.collect()
    }

    fn read_byte(&mut self) -> bool {
        let mut byte = [0];
        let is_open = self.device.read_exact(&mut byte).is_ok();
        self.emulator.process(&byte);
        is_open
    }

    #[track_caller]
    fn await_screen(&mut self, expected: &[&str]) {
        while self.screen() != expected {
            assert!(
                self.read_byte(),
                "it ended on:\n{}",
                self.screen().join("\n")
            );
        }
    }

    fn finish(&mut self) -> Option<i32> {
        while self.read_byte() {}
        self.child.wait().unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn the_live_block_shows_what_is_awaited_and_leaves_only_the_news() {
    let sandbox = Sandbox::new();
    let line = "stepclock wait -t 20 file:flag --expect web-1,web-2 --url-file url";
    let mut terminal = Terminal::run(&sandbox, (24, 120), line);
    let first = " waiting  for file:flag and signals from web-1, web-2, up to 20s";
    let curl =
        "          curl -fsS -d status=success -d id=web-1 http://127.0.0.1:PORT/v1/signal/TOKEN";
    let no_flag = " not yet  file:flag (no such file)";
    let summary = " waiting  TIME of 20s, 0 of 2 received";
    terminal.await_screen(&[first, curl, no_flag, " not yet  web-1, web-2", summary]);

    sandbox
        .run("stepclock signal $(cat url) --id web-2 --reason up")
        .exits(0);
    let web_2 = " success  web-2 (1 of 2): up";
    let summary = " waiting  TIME of 20s, 1 of 2 received";
    terminal.await_screen(&[first, curl, web_2, no_flag, " not yet  web-1", summary]);
    assert_eq!(
        terminal.emulator.screen().cell(2, 1).unwrap().fgcolor(),
        vt100::Color::Idx(2)
    );

    sandbox.write("flag", "");
    let flag = "   ready  file:flag (exists) after TIME";
    terminal.await_screen(&[first, curl, web_2, flag, " not yet  web-1", summary]);
    sandbox
        .run("stepclock signal $(cat url) --id web-1")
        .exits(0);
    assert_eq!(terminal.finish(), Some(0));
    let end = [
        " success  web-1 (2 of 2)",
        "    done  2 of 2 received after TIME",
    ];
    assert_eq!(
        terminal.screen(),
        [first, curl, web_2, flag, end[0], end[1]]
    );
}

#[test]
fn the_block_fits_a_small_terminal_and_no_color_is_honoured() {
    let sandbox = Sandbox::new();
    let targets = "file:a-very-long-name-indeed file:b file:c file:d file:e";
    let line = format!("env NO_COLOR=1 stepclock wait -t 20 {targets}");
    let mut terminal = Terminal::run(&sandbox, (5, 36), &line);
    terminal.await_screen(&[
        ":e, up to 20s",
        " not yet  file:a-very-long-name-...",
        " not yet  file:b (no such file)",
        " waiting  TIME of 20s, 0 of 5 ready",
    ]);
    assert_eq!(
        terminal.emulator.screen().cell(1, 1).unwrap().fgcolor(),
        vt100::Color::Default
    );
}

#[test]
fn what_a_background_process_prints_is_not_erased() {
    let sandbox = Sandbox::new();
    let log = "a log line that is longer than any row of the block";
    let run = format!("(stepclock wait -q file:go 2>/dev/null; echo {log}; touch flag) &");
    let mut terminal = Terminal::run(
        &sandbox,
        (24, 80),
        &format!("stepclock wait -t 20 file:flag --run '{run}'"),
    );
    while !terminal
        .screen()
        .contains(&" waiting  TIME of 20s".to_owned())
    {
        assert!(terminal.read_byte());
    }
    sandbox.write("go", "");
    assert_eq!(terminal.finish(), Some(0));
    assert!(
        terminal.screen().contains(&log.to_owned()),
        "{:#?}",
        terminal.screen()
    );
}

#[test]
#[ignore = "needs setsid from util-linux"]
fn the_run_line_can_prompt_and_ctrl_c_there_interrupts_the_wait() {
    let sandbox = Sandbox::new();
    let run = "nohup sleep 30 >/dev/null 2>&1 & echo $! >pid; printf name:; read name </dev/tty; echo hello $name; exec sleep 600";
    let line = format!("setsid --ctty stepclock wait -q -t 20 file:never --run '{run}'");
    let mut terminal = Terminal::run(&sandbox, (24, 80), &line);
    terminal.await_screen(&["name:"]);
    terminal.device.write_all(b"world\n").unwrap();
    terminal.await_screen(&["name:world", "hello world"]);
    terminal.device.write_all(b"\x03").unwrap();
    assert_eq!(terminal.finish(), Some(130));
    let background = Pid::from_raw(sandbox.read("pid").trim().parse().unwrap()).unwrap();
    assert!(test_kill_process(background).is_err());
}

#[test]
fn the_live_block_of_a_stack_shows_each_running_resource_and_its_note() {
    let sandbox = Sandbox::new();
    let stack = "
resources:
  handle: {type: OS::Heat::WaitConditionHandle}
  wait: {type: OS::Heat::WaitCondition, properties: {handle: !Ref handle, timeout: 120}}
  flag: {type: Local::Probe, depends_on: handle, properties: {target: 'file:flag', timeout: 120}}
outputs:
  url: {value: !GetAtt handle.endpoint}";
    sandbox.write("stack.yaml", stack);
    let mut terminal = Terminal::run(&sandbox, (24, 120), "stepclock up");
    let handle = " created  handle after TIME";
    let wait = "creating  wait (OS::Heat::WaitCondition) for TIME: 0 of 1 received";
    let flag = "creating  flag (Local::Probe) for TIME: no such file";
    terminal.await_screen(&[
        handle,
        flag,
        wait,
        " running  for TIME: 2 in progress, 1 complete",
    ]);

    sandbox.write("flag", "");
    let flag = " created  flag after TIME";
    terminal.await_screen(&[
        handle,
        flag,
        wait,
        " running  for TIME: 1 in progress, 2 complete",
    ]);

    sandbox
        .run("stepclock signal $(stepclock output url --reveal)")
        .exits(0);
    assert_eq!(terminal.finish(), Some(0));
    let done = "    done  CREATE_COMPLETE after TIME: 3 created";
    assert_eq!(
        terminal.screen(),
        [handle, flag, " created  wait after TIME", done, "url: ***"]
    );
}

/// Two services, one of which has crashed for good. Dropping it stops them.
struct Services(Sandbox);

impl Services {
    fn up() -> Self {
        let services = Self(Sandbox::new());
        let stack = "
resources:
  api: {type: Local::Service, properties: {command: 'echo hello; exec sleep 600', ready: 'log:hello'}}
  worker: {type: Local::Service, properties: {command: 'echo no queue; exit 3', ready: 'file:never'}}
";
        services.0.write("stack.yaml", stack);
        services.0.run("stepclock up -d --keep-going").exits(1);
        services
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        self.0.run("stepclock stop");
    }
}

impl Terminal {
    /// As `await_screen`, with one space between words, and a process id or an uptime as `N`.
    #[track_caller]
    fn await_words(&mut self, expected: &[&str]) {
        let steadied = |word: &str| {
            let is_uptime = word
                .strip_suffix('s')
                .is_some_and(|it| it.parse::<u32>().is_ok());
            let is_id = word.parse::<u32>().is_ok_and(|it| it > 9);
            if is_uptime || is_id {
                "N".to_owned()
            } else {
                word.to_owned()
            }
        };
        let words = |row: &String| Vec::from_iter(row.split_whitespace().map(steadied)).join(" ");
        while Vec::from_iter(self.screen().iter().map(words)) != expected {
            assert!(
                self.read_byte(),
                "it ended on:\n{}",
                self.screen().join("\n")
            );
        }
    }

    fn colour(&self, row: u16, column: u16) -> vt100::Color {
        self.emulator.screen().cell(row, column).unwrap().fgcolor()
    }
}

#[test]
fn ps_watch_redraws_in_place_and_leaves_the_last_list() {
    let Services(sandbox) = &Services::up();
    let mut terminal = Terminal::run(sandbox, (24, 160), "stepclock ps --watch");
    let heading = "SERVICE STATE PID UPTIME RESTARTS LAST EXIT";
    let worker = "worker failed - - 0 exited with status 3 ended before it was ready: exited with status 3: no queue";
    terminal.await_words(&[heading, "api running N N 0 -", worker]);
    assert_eq!(terminal.colour(1, 0), vt100::Color::Default);
    assert_eq!(terminal.colour(2, 0), vt100::Color::Idx(1));

    sandbox.run("stepclock stop api").exits(0);
    let last = [heading, "api stopped - - 0 -", worker];
    terminal.await_words(&last);
    kill_process(Pid::from_child(&terminal.child), Signal::INT).unwrap();
    assert_eq!(terminal.finish(), Some(130));
    terminal.await_words(&last);
    assert_eq!(terminal.emulator.screen().cursor_position(), (3, 0));
}

#[test]
fn ps_watch_fits_a_small_terminal() {
    let Services(sandbox) = &Services::up();
    let mut narrow = Terminal::run(sandbox, (24, 20), "stepclock ps --watch");
    narrow.await_words(&["SERVICE STATE ...", "api running...", "worker failed ..."]);
    let mut short = Terminal::run(sandbox, (3, 20), "stepclock ps --watch");
    short.await_words(&["SERVICE STATE ...", "and 2 more"]);
}

#[test]
fn ps_watch_shortens_a_long_name_to_keep_the_state_on_the_screen() {
    let Services(sandbox) = &Services::up();
    let stack = "resources:
  a-worker-with-a-very-long-name: {type: Local::Service, properties: {command: sleep 600}}";
    sandbox.write("stack.yaml", stack);
    sandbox.run("stepclock up -d && stepclock stop").exits(0);
    let mut narrow = Terminal::run(sandbox, (24, 28), "stepclock ps --watch");
    narrow.await_words(&["SERVICE STATE P...", "a-worker-... stopped -..."]);
}

#[test]
fn each_log_has_its_own_colour_on_a_terminal() {
    let Services(sandbox) = &Services::up();
    let mut wide = Terminal::run(sandbox, (24, 80), "stepclock logs --follow");
    wide.await_screen(&["api    | hello", "worker | no queue"]);
    let colours = [wide.colour(0, 0), wide.colour(1, 0), wide.colour(1, 9)];
    assert_eq!(
        colours,
        [
            vt100::Color::Idx(6),
            vt100::Color::Idx(3),
            vt100::Color::Default
        ]
    );

    let mut narrow = Terminal::run(sandbox, (24, 14), "env NO_COLOR=1 stepclock logs");
    assert_eq!(narrow.finish(), Some(0));
    assert_eq!(narrow.screen(), ["api    | hello", "worker | no qu", "eue"]);
    assert_eq!(narrow.colour(0, 0), vt100::Color::Default);
}
