//! Working a plan out: the walk of a run, with the same decisions and no actions.

mod world;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;

use stepclock::Cx;

use stepclock_resources::resource::{Kind, Map, Property, Value};

use super::{Change, Plan, PlannedStep};
use crate::decide::{Move, Target, decide};
use crate::instance::{Followup, Inputs, Instance};
use crate::ledger::{Ledger, child};
use crate::mailroom::{Mailroom, NO_LISTENER};
use crate::removal::{self, Census, Stage};
use crate::request::Up;
use crate::secrets::Secrets;
use crate::siblings::{Offer, Siblings, order};
use crate::stack::{Declaration, Scope};
use crate::status::Action;
use crate::store::Cursor;
use crate::{Engine, Error};

/// The runner's other tasks get a turn after this many resources.
const STRIDE: usize = 64;

impl Engine {
    /// Says what [`up`](Self::up) would do. It changes nothing, and needs no lease.
    ///
    /// # Errors
    ///
    /// If the stack does not fit its parameters, or the state cannot be read.
    pub async fn plan(&self, cx: &Cx, up: &Up) -> Result<Plan, Error> {
        let scope = self.bind(cx, up).await?;
        let stored = self.load(cx).await?;
        let since = Cursor {
            wish: i64::MAX,
            entry: 0,
        };
        let news = cx
            .io(self.store.backend().news(&self.name, since))
            .await??;

        let mailroom = Arc::new(Mailroom::default());
        let loose = stored.progress.as_ref().map_or(&[][..], |it| &it.secrets);
        let secrets = Secrets::of(loose, stored.instances.iter());
        let endpoint = stored.progress.and_then(|progress| progress.endpoint);
        let listen = up.given.listen.as_ref();
        let endpoint = endpoint.filter(|last| listen.is_none_or(|listen| last.options == *listen));
        let prefix = endpoint.as_ref().map_or(NO_LISTENER, |last| &last.prefix);
        (stored.handles.iter()).for_each(|handle| mailroom.add(handle, prefix));
        mailroom.sort(news.entries);

        let mut ledger = Ledger::from_iter(stored.instances);
        for (_, ruling) in &news.rulings {
            if let Some(row) = ledger
                .get(&ruling.instance)
                .filter(|row| ruling.is_about(row))
            {
                let resolved = Instance::clone(row).resolved(ruling.resolution);
                ledger.set(&ruling.instance, resolved.map(Arc::new));
            }
        }

        let mut preview = Preview {
            cx,
            engine: self,
            directory: &up.directory,
            ledger: &ledger,
            mailroom,
            secrets,
            census: Census::default(),
            stirred: HashSet::new(),
            steps: Vec::new(),
        };
        let siblings = preview.walk(&scope, "", &[]).await?;
        let outputs = scope.outputs(&siblings).into_iter();
        let outputs = outputs.map(|(name, value)| (name, value.unwrap_or(Value::UNKNOWN)));
        Ok(Plan {
            outputs: outputs.collect(),
            steps: preview.finish(),
        })
    }
}

struct Preview<'a> {
    cx: &'a Cx,
    engine: &'a Engine,
    directory: &'a Path,
    ledger: &'a Ledger,
    mailroom: Arc<Mailroom>,
    secrets: Secrets,
    census: Census,
    /// The handles that a step which acts names, so that it may withdraw a signal from them.
    stirred: HashSet<String>,
    steps: Vec<PlannedStep>,
}

impl Preview<'_> {
    fn walk<'a>(
        &'a mut self,
        scope: &'a Scope,
        path: &'a str,
        inherited: &'a [String],
    ) -> Pin<Box<dyn Future<Output = Result<Siblings, Error>> + Send + 'a>> {
        Box::pin(async move {
            (scope.secrets().iter()).for_each(|value| self.secrets.learn(value));
            let (resources, siblings) = (
                order(scope, path, &self.engine.types, self.ledger),
                Siblings::default(),
            );
            (self.census).list(
                path,
                resources.iter().map(|(one, _)| child(path, one.name())),
            );
            for (declaration, _) in &resources {
                if self.steps.len() % STRIDE == STRIDE - 1 {
                    self.cx.yield_now().await?;
                }
                let mut step =
                    PlannedStep::new(child(path, declaration.name()), declaration.type_name());
                step.after = declaration
                    .dependencies()
                    .map(|name| child(path, name))
                    .collect();
                if step.after.is_empty() {
                    step.after = inherited.to_vec();
                }
                let offer = match declaration.is_nested() {
                    true => self.nest(declaration, &siblings, &mut step).await?,
                    false => self.leaf(declaration, &siblings, &mut step).await?,
                };
                if !matches!(step.change, Change::Undecided | Change::Blocked) {
                    self.census.settle(&step.resource, offer.generation);
                }
                siblings.insert(declaration.name(), offer);
                self.steps.push(step);
            }
            Ok(siblings)
        })
    }

    async fn nest(
        &mut self,
        declaration: &Declaration,
        siblings: &Siblings,
        step: &mut PlannedStep,
    ) -> Result<Offer, Error> {
        let (path, ledger) = (&step.resource, self.ledger);
        let stored = ledger.at(path).last().filter(|row| row.nested);
        let generation = stored.map_or(u32::MAX, |row| row.id.generation);
        let Some(scope) = declaration.expand(siblings)? else {
            step.certain = false;
            step.decide(
                Change::Undecided,
                "its count or a condition is not known yet",
            );
            return Ok(unknown(generation, Value::UNKNOWN));
        };
        let first = self.steps.len();
        let children = self.walk(&scope, path, &step.after).await?;
        let changes = || {
            self.steps[first..]
                .iter()
                .filter(|inner| inner.change != Change::Keep)
        };
        let shrinks = ledger
            .inside(path)
            .any(|row| self.census.is_removed(&row.id.path));
        step.change = match stored {
            None => Change::Create,
            Some(_) if shrinks || changes().next().is_some() => Change::Update,
            Some(_) => Change::Keep,
        };
        step.certain = step.change != Change::Update || shrinks || changes().any(|s| s.certain);
        step.after
            .extend(scope.resources().map(|inner| child(path, inner.name())));
        let (reference, attributes) = scope.as_resource(&children)?;
        Ok(Offer {
            generation,
            reference,
            attributes: Some(attributes),
        })
    }

    async fn leaf(
        &mut self,
        declaration: &Declaration,
        siblings: &Siblings,
        step: &mut PlannedStep,
    ) -> Result<Offer, Error> {
        let (engine, ledger) = (self.engine, self.ledger);
        let driver = engine.types.driver(declaration.type_name());
        let driver = driver.ok_or_else(|| {
            Error::Refused(format!(
                "the engine has no type {:?}",
                declaration.type_name()
            ))
        })?;
        let (schema, rows) = (driver.schema(), ledger.at(&step.resource));
        let props = declaration
            .properties(siblings)?
            .as_map()
            .cloned()
            .unwrap_or_default();
        let handles = handles(schema.properties(), &props);
        let (fingerprint, doubt) = self.fingerprint(driver, declaration, step, &props).await?;
        let is_stirred = schema.only_waits() && handles.iter().any(|h| self.stirred.contains(h));
        let doubt = doubt.or(is_stirred.then(|| "a signal may be withdrawn".into()));
        let inputs = Inputs { props, fingerprint };
        let target = Target {
            type_name: declaration.type_name(),
            schema,
            inputs: &inputs,
        };

        let own_path = || Value::from(step.resource.as_str());
        let fresh = schema
            .reference_field()
            .map_or_else(own_path, |_| Value::UNKNOWN);
        let mut next = decide(rows, target, false);
        let drift = self
            .drift(driver, declaration, step, &next, &inputs.props)
            .await?;
        let (drift, doubt) = match drift {
            Ok(drift) => (drift, doubt),
            Err(why) => (None, Some(why)),
        };
        let has_drifted = matches!(next, Move::Keep(_)) && drift.is_some();
        if let (Move::Keep(row), true) = (&next, has_drifted) {
            next = Move::Apply(row);
        }
        let offer = match next {
            Move::Keep(row) if doubt.is_none() => Offer {
                generation: row.id.generation,
                reference: row.reference(schema),
                attributes: Some(
                    Instance {
                        applied: Some(inputs.clone()),
                        ..row.clone()
                    }
                    .attributes(schema),
                ),
            },
            Move::Keep(row) | Move::Apply(row) if row.applied.is_some() && !schema.is_handle() => {
                unknown(row.id.generation, row.reference(schema))
            }
            Move::Keep(row) | Move::Apply(row) | Move::Recover(row) | Move::Blocked(row) => {
                unknown(row.id.generation, fresh)
            }
            Move::Create => unknown(1, fresh),
            // The old one goes as a part of this step, so it gets none of its own.
            Move::Delete(row) | Move::Replace(row) => unknown(row.id.generation, fresh),
        };
        step.explain(&next, target, doubt);
        match drift {
            Some(line) if has_drifted && line.lines().count() == 1 => step.reason = line,
            drift if has_drifted => (step.reason, step.drift) = ("it has drifted".into(), drift),
            drift => step.drift = drift,
        }
        if step.change != Change::Keep && !schema.only_waits() {
            self.stirred.extend(handles);
        }
        Ok(offer)
    }

    /// Adds the deletes.
    fn finish(mut self) -> Vec<PlannedStep> {
        let unwanted = self.census.unwanted(self.ledger);
        let graph = removal::order(&unwanted, self.ledger);
        let rows: HashMap<_, _> = unwanted.iter().map(|row| (&row.id, row)).collect();
        for stage in graph.order() {
            let Stage::Delete(id) = stage else { continue };
            let row = rows[id];
            let mut step = PlannedStep::new(id.path.clone(), &row.type_name);
            step.after = graph.dependencies(stage).map(Stage::to_string).collect();
            step.after
                .retain(|path| !id.path.starts_with(&format!("{path}/")));
            match (row.followup(), row.status.action) {
                _ if row.placement.retain => {
                    step.decide(Change::Delete, "retained: only its record is dropped")
                }
                (Some(Followup::Resolve), Action::Delete) => {
                    step.decide(Change::Blocked, &row.reason)
                }
                _ if self.census.is_removed(&id.path) => {
                    step.decide(Change::Delete, "no longer in the stack")
                }
                _ => step.decide(Change::Delete, removal::LEFT_OVER),
            }
            self.steps.push(step);
        }
        self.steps
    }
}

fn unknown(generation: u32, reference: Value) -> Offer {
    Offer {
        generation,
        reference,
        attributes: None,
    }
}

/// The handles that these properties name.
fn handles(properties: &[Property], props: &Map) -> Vec<String> {
    let named = properties
        .iter()
        .filter_map(|p| Some((p.kind(), props.get(p.name())?)));
    let found = named.flat_map(|(kind, value)| match (kind, value.as_map()) {
        (Kind::Handle, _) => Vec::from_iter(value.as_str().map(str::to_owned)),
        (Kind::Object(inner), Some(map)) => handles(inner, map),
        _ => Vec::new(),
    });
    found.collect()
}
