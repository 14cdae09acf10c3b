//! Draws a history from a seed: the stacks, and what happens around each request.

use std::collections::BTreeSet;
use std::fmt;

use stepclock_resources::resource::host::SeededBytes;

/// How long a condition waits. It is longer than all the delays that faults can add to a round.
pub(super) const CONDITION_TIMEOUT_SECS: u64 = 90;

pub(super) const MOVED: &str = "_moved";

/// The version that an edit after a plan gives a resource.
pub(super) const UNREVIEWED: u64 = 99;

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
    pub(super) change: ChangeOptions,
}

/// How a round's request is reviewed, limited or undone.
#[derive(Clone, Debug, Default)]
pub(super) struct ChangeOptions {
    /// The resources that a saved plan is made from, if the request has one.
    pub(super) reviewed: Option<Vec<Node>>,
    /// Whether the stack is edited after that.
    pub(super) is_edited: bool,
    pub(super) target: Option<String>,
    pub(super) replace: Option<String>,
    pub(super) rolls_back_on_failure: bool,
    /// If so, the round's own resources play no part.
    pub(super) is_rollback: bool,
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
    pub(super) protect: Option<bool>,
    /// If so, its path is its name with [`MOVED`] after it.
    is_moved: bool,
    /// A group's `max_batch_size` and `min_in_service`.
    batches: Option<[u64; 2]>,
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

pub(super) struct Dice(pub(super) SeededBytes);

impl Dice {
    pub(super) fn below(&self, limit: u64) -> u64 {
        let mut bytes = [0; 8];
        self.0.fill(&mut bytes);
        u64::from_le_bytes(bytes) % limit
    }

    pub(super) fn chance(&self, percent: u64) -> bool {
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
        let has_change_options = seed % 8 >= 4;
        for _ in 0..2 + dice.below(3) + 2 * u64::from(has_change_options) {
            if has_change_options {
                edit_keys(&dice, &mut nodes);
            }
            let mut round = draw_round(&dice, &mut nodes);
            if has_change_options {
                draw_change_options(&dice, &mut round, rounds.is_empty());
            }
            rounds.push(round);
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
            protect: None,
            is_moved: false,
            batches: None,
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

fn edit_keys(dice: &Dice, all: &mut [Node]) {
    for node in all {
        if matches!(node.kind, Kind::Job | Kind::Volume | Kind::Group) {
            node.protect = [Some(true), Some(false), Some(false)]
                .get(dice.below(12) as usize)
                .copied()
                .flatten();
        }
        node.is_moved |=
            matches!(node.kind, Kind::Volume | Kind::Group | Kind::Delay) && dice.chance(15);
        if node.kind == Kind::Group {
            node.batches = dice.chance(80).then(|| [1 + dice.below(2), dice.below(3)]);
        }
    }
}

fn draw_change_options(dice: &Dice, round: &mut Round, is_first: bool) {
    let pick = |nodes: &[Node]| dice.below(nodes.len() as u64) as usize;
    let named = round.nodes[pick(&round.nodes)].clone();
    let change = &mut round.change;
    match dice.below(10) {
        0 if !is_first => change.is_rollback = true,
        1 | 2 => change.target = Some(named.path()),
        3..6 => change.rolls_back_on_failure = true,
        _ => {}
    }
    if change.is_rollback || change.rolls_back_on_failure {
        for sender in &mut round.senders {
            sender.fails = false;
        }
    }
    if change.is_rollback {
        return;
    }
    let is_replaceable = matches!(
        named.kind,
        Kind::Job | Kind::Volume | Kind::Group | Kind::Service
    );
    change.replace = (is_replaceable && dice.chance(20)).then(|| named.path());
    if dice.chance(60) {
        change.reviewed = Some(round.nodes.clone());
        change.is_edited = dice.chance(30);
    }
    if change.is_edited {
        let place = pick(&round.nodes);
        if dice.chance(50) {
            round.nodes[place].version = UNREVIEWED;
        } else {
            round.nodes[place].size += 1;
        }
    }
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

    pub(super) fn path(&self) -> String {
        format!("{}{}", self.name, if self.is_moved { MOVED } else { "" })
    }

    /// Those of its keys that only some resources have, each with a comma after it.
    fn optional_keys(&self) -> String {
        let mut keys = String::new();
        if let Some(protect) = self.protect {
            keys += &format!("protect: {protect}, ");
        }
        if self.is_moved {
            keys += &format!("moved_from: {}, ", self.name);
        }
        if let Some([size, in_service]) = self.batches {
            let batches = format!(
                "max_batch_size: {size}, min_in_service: {in_service}, pause_time: {}",
                self.seconds
            );
            keys += &format!("update_policy: {{rolling_update: {{{batches}}}}}, ");
        }
        keys
    }

    /// The first resource of this kind that it depends on.
    pub(super) fn first_after(&self, kind: Kind) -> Option<&str> {
        let found = self.after.iter().find(|(_, other)| *other == kind);
        found.map(|(name, _)| name.as_str())
    }

    fn type_and_properties(&self, all: &[Node]) -> (&str, String) {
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
                    Some(other) => format!("{{get_attr: [{}, text]}}", find(all, other).path()),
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
}

pub(super) fn find<'a>(nodes: &'a [Node], name: &str) -> &'a Node {
    nodes.iter().find(|node| node.name == name).unwrap()
}

pub(super) fn stack_file(nodes: &[Node]) -> String {
    let mut text = "resources:\n".to_owned();
    for node in nodes {
        if node.kind == Kind::Condition {
            let handle = handle_of(&node.name);
            text += &format!("  {handle}: {{type: OS::Heat::WaitConditionHandle}}\n");
        }
        let (type_name, properties) = node.type_and_properties(nodes);
        let after = Vec::from_iter(node.after.iter().map(|(name, _)| find(nodes, name).path()));
        text += &format!(
            "  {}: {{type: {type_name}, {}depends_on: [{}], properties: {{{properties}}}}}\n",
            node.path(),
            node.optional_keys(),
            after.join(", ")
        );
    }
    text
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
            let change = ChangeOptions {
                reviewed: None,
                ..round.change.clone()
            };
            writeln!(
                f,
                "planned: {}, {change:?}",
                round.change.reviewed.is_some()
            )?;
            f.write_str(&stack_file(&round.nodes))?;
        }
        Ok(())
    }
}
