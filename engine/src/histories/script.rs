//! Draws a history from a seed: the stacks, and what happens around each request.

use std::collections::BTreeSet;
use std::fmt;

use stepclock_resources::resource::host::SeededBytes;

/// How long a condition waits. It is longer than all the delays that faults can add to a round.
pub(super) const CONDITION_TIMEOUT_SECS: u64 = 90;

#[derive(Clone)]
pub(super) struct History {
    pub(super) seed: u64,
    pub(super) mode: Mode,
    pub(super) evicts: bool,
    /// The last one is `down`.
    pub(super) rounds: Vec<Round>,
}

/// Who runs the requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mode {
    Once,
    Supervised,
    Workers,
}

/// One request, and what happens before and during it.
#[derive(Clone, Default)]
pub(super) struct Round {
    /// The resources of the stack. There are none for `down`.
    pub(super) nodes: Vec<Node>,
    pub(super) keep_going: bool,
    /// The resources whose creates and updates fail.
    pub(super) broken: BTreeSet<String>,
    /// The files that are edited by hand, and the services that are killed, before the request.
    pub(super) tampered: Vec<String>,
    /// Whether each unknown outcome is first resolved with a retry.
    pub(super) resolves: bool,
    pub(super) senders: Vec<Sender>,
    pub(super) faults: Vec<Fault>,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) after: Vec<(String, Kind)>,
    /// A change of it is an update.
    pub(super) version: u64,
    /// A change of it is a replacement, or changes the number of a group's members.
    pub(super) size: u64,
    seconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// Not repeatable.
    Job,
    /// Repeatable. It copies its text from a volume before it, and reads what a job has written.
    Volume,
    Group,
    File,
    Service,
    Delay,
    /// A condition, together with its handle.
    Condition,
}

/// The signals that one handle gets in a round. A failure always comes before a success.
#[derive(Clone, Debug)]
pub(super) struct Sender {
    pub(super) condition: String,
    pub(super) fails: bool,
    pub(super) succeeds: bool,
    /// Seconds after the request. None is before it.
    pub(super) delay: Option<u64>,
}

/// What happens to the process that holds the stack, after it has been polled so many times.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fault {
    pub(super) polls: u64,
    /// A worker is drained. Any other process crashes all the same.
    pub(super) is_drain: bool,
}

struct Dice(SeededBytes);

impl Dice {
    fn below(&self, limit: u64) -> u64 {
        let mut bytes = [0; 8];
        self.0.fill(&mut bytes);
        u64::from_le_bytes(bytes) % limit
    }

    fn chance(&self, percent: u64) -> bool {
        self.below(100) < percent
    }
}

impl History {
    pub(super) fn new(seed: u64) -> Self {
        let dice = Dice(SeededBytes::new(seed));
        let mode = match seed % 4 {
            0 => Mode::Once,
            1 => Mode::Supervised,
            _ => Mode::Workers,
        };
        let has_live_types = mode == Mode::Supervised || dice.chance(40);
        let mut nodes = draw_nodes(&dice, has_live_types);
        let mut rounds = Vec::new();
        for _ in 0..2 + dice.below(3) {
            rounds.push(draw_round(&dice, &mut nodes));
        }
        rounds.push(Round {
            faults: draw_faults(&dice),
            ..Round::default()
        });
        Self {
            seed,
            mode,
            evicts: dice.chance(70),
            rounds,
        }
    }

    pub(super) fn without_faults(&self) -> Self {
        let mut calm = self.clone();
        calm.evicts = false;
        for round in &mut calm.rounds {
            round.faults.clear();
        }
        calm
    }
}

fn draw_nodes(dice: &Dice, has_live_types: bool) -> Vec<Node> {
    use Kind::{Condition, Delay, File, Group, Job, Service, Volume};
    let mut kinds = vec![Job, Job, Volume, Volume, Group, Delay, Condition, Condition];
    if has_live_types {
        kinds.extend([File, File, Service, Service]);
    }
    let mut nodes = Vec::<Node>::new();
    for number in 0..3 + dice.below(6) {
        let kind = kinds[dice.below(kinds.len() as u64) as usize];
        let earlier = nodes.iter().filter(|_| dice.chance(30));
        nodes.push(Node {
            name: format!("{kind:?}{number}").to_lowercase(),
            kind,
            after: earlier.map(|it| (it.name.clone(), it.kind)).collect(),
            version: 0,
            size: 0,
            seconds: dice.below(4),
        });
    }
    nodes
}

/// Edits `all`, and picks those of them that the stack has in this round.
fn draw_round(dice: &Dice, all: &mut [Node]) -> Round {
    let mut round = Round {
        keep_going: dice.chance(65),
        resolves: dice.chance(70),
        faults: draw_faults(dice),
        ..Round::default()
    };
    for (place, node) in all.iter_mut().enumerate() {
        node.version += u64::from(dice.chance(30));
        node.size += u64::from(dice.chance(15));
        if place > 0 && node.kind != Kind::Condition && dice.chance(15) {
            continue;
        }
        let mut node = node.clone();
        node.after
            .retain(|(name, _)| round.nodes.iter().any(|it| it.name == *name));
        if dice.chance(12) {
            round.broken.insert(node.name.clone());
        }
        if matches!(node.kind, Kind::File | Kind::Service) && dice.chance(25) {
            round.tampered.push(node.name.clone());
        }
        if node.kind == Kind::Condition {
            round.senders.push(Sender {
                condition: node.name.clone(),
                fails: dice.chance(25),
                succeeds: dice.chance(90),
                delay: dice.chance(75).then(|| 1 + dice.below(8)),
            });
        }
        round.nodes.push(node);
    }
    round
}

fn draw_faults(dice: &Dice) -> Vec<Fault> {
    let fault = |_| Fault {
        polls: 1 + dice.below(10) * dice.below(10),
        is_drain: dice.chance(30),
    };
    (0..dice.below(3)).map(fault).collect()
}

impl Node {
    pub(super) fn members(&self) -> u64 {
        1 + self.size % 3
    }

    /// The first resource of this kind that it depends on.
    pub(super) fn first_after(&self, kind: Kind) -> Option<&str> {
        let found = self.after.iter().find(|(_, other)| *other == kind);
        found.map(|(name, _)| name.as_str())
    }

    fn type_and_properties(&self) -> (&str, String) {
        let Self {
            name,
            version,
            size,
            seconds,
            ..
        } = self;
        let plain = format!("text: v{version}, seconds: {seconds}");
        match self.kind {
            Kind::Job => ("Test::Job", format!("{plain}, size: {size}")),
            Kind::Volume => {
                let text = match self.first_after(Kind::Volume) {
                    Some(other) => format!("{{get_attr: [{other}, text]}}"),
                    None => format!("v{version}"),
                };
                let reads = self.first_after(Kind::Job).unwrap_or("''");
                let rest = format!("seconds: {seconds}, size: {size}, reads: {reads}");
                ("Test::Volume", format!("text: {text}, {rest}"))
            }
            Kind::Group => {
                let member = format!("{{type: Test::Volume, properties: {{{plain}}}}}");
                let properties = format!("count: {}, resource_def: {member}", self.members());
                ("OS::Heat::ResourceGroup", properties)
            }
            Kind::File => ("Test::File", plain),
            Kind::Service => {
                let file = self.first_after(Kind::File);
                let file = file.map(|file| format!("{{get_resource: {file}}}"));
                let properties = format!("{plain}, reload_on: [{}]", file.unwrap_or_default());
                ("Test::Service", properties)
            }
            Kind::Delay => ("OS::Heat::Delay", format!("min_wait: {}", seconds * 4)),
            Kind::Condition => {
                let timeout = CONDITION_TIMEOUT_SECS + version;
                let handle = format!("{{get_resource: {}}}", handle_of(name));
                let properties = format!("handle: {handle}, timeout: {timeout}");
                ("OS::Heat::WaitCondition", properties)
            }
        }
    }
}

pub(super) fn handle_of(condition: &str) -> String {
    format!("{condition}_handle")
}

impl Round {
    pub(super) fn is_down(&self) -> bool {
        self.nodes.is_empty()
    }

    pub(super) fn stack_file(&self) -> String {
        let mut text = "resources:\n".to_owned();
        for node in &self.nodes {
            if node.kind == Kind::Condition {
                let handle = handle_of(&node.name);
                text += &format!("  {handle}: {{type: OS::Heat::WaitConditionHandle}}\n");
            }
            let (type_name, properties) = node.type_and_properties();
            let after = Vec::from_iter(node.after.iter().map(|(name, _)| name.as_str()));
            text += &format!(
                "  {}: {{type: {type_name}, depends_on: [{}], properties: {{{properties}}}}}\n",
                node.name,
                after.join(", ")
            );
        }
        text
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}, evicts: {}", self.mode, self.evicts)?;
        for (number, round) in self.rounds.iter().enumerate() {
            writeln!(
                f,
                "round {number}: keep going: {}, resolves: {}, broken: {:?}, tampered: {:?}",
                round.keep_going, round.resolves, round.broken, round.tampered
            )?;
            writeln!(f, "{:?} {:?}", round.senders, round.faults)?;
            f.write_str(&round.stack_file())?;
        }
        Ok(())
    }
}
