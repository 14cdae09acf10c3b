//! Makes a tree of a template, and gives each variable a number.

use std::collections::HashMap;
use std::iter::Peekable;
use std::mem::replace;

use super::Options;
use super::lexer::{Kind, Lexer, Piece, Token};
use super::tree::{Branch, Definition, Node, Operand, Pipeline, Term, Tree};
use super::value::Value;
use crate::render::{Flaw, MAX_TEXT_BYTES};

/// How deep actions or parentheses may be inside each other.
const MAX_DEPTH: usize = 200;

type Tokens<'a> = Peekable<std::vec::IntoIter<Token<'a>>>;

/// What ends a list of nodes.
enum Ending<'a> {
    Text,
    End(usize),
    /// With the tokens after `else`.
    Else(usize, Tokens<'a>),
}

/// The variables of one definition.
struct Variables<'a> {
    /// The numbers of those in sight, the innermost last.
    by_name: HashMap<&'a str, Vec<usize>>,
    /// Those in sight, in the order of their declarations.
    names: Vec<&'a str>,
    count: usize,
    /// How many `range` bodies the parser is in.
    loops: usize,
}

impl<'a> Variables<'a> {
    fn new() -> Self {
        Self {
            by_name: HashMap::from([("$", vec![0])]),
            names: Vec::new(),
            count: 1,
            loops: 0,
        }
    }

    fn declare(&mut self, name: &'a str) -> usize {
        self.by_name.entry(name).or_default().push(self.count);
        self.names.push(name);
        self.count += 1;
        self.count - 1
    }

    fn find(&self, name: &str, offset: usize) -> Result<usize, Flaw> {
        let found = self.by_name.get(name).and_then(|numbers| numbers.last());
        found
            .copied()
            .ok_or_else(|| Flaw::new(offset, format!("the variable {name} is not defined")))
    }

    fn forget_after(&mut self, mark: usize) {
        for name in self.names.drain(mark..) {
            self.by_name.get_mut(name).and_then(Vec::pop);
        }
    }
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    variables: Variables<'a>,
    named: HashMap<String, Definition>,
    calls: Vec<(usize, String)>,
    depth: usize,
}

pub(super) fn parse(text: &str, options: &Options) -> Result<Tree, Flaw> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(Flaw::new(
            0,
            format!("it is over {} MiB", MAX_TEXT_BYTES >> 20),
        ));
    }
    let mut parser = Parser {
        lexer: Lexer::new(text, options),
        variables: Variables::new(),
        named: HashMap::new(),
        calls: Vec::new(),
        depth: 0,
    };
    match parser.list()? {
        (body, Ending::Text) => Ok(Tree {
            main: Definition {
                body,
                variables: parser.variables.count,
            },
            named: parser.named,
            calls: parser.calls,
        }),
        (_, Ending::End(offset)) => Err(Flaw::new(offset, "this `end` has nothing to end")),
        (_, Ending::Else(offset, _)) => Err(Flaw::new(
            offset,
            "this `else` has no `if`, `with` or `range`",
        )),
    }
}

fn take_word(tokens: &mut Tokens<'_>, word: &str) -> bool {
    tokens
        .next_if(|token| matches!(token.kind, Kind::Word(found) if found == word))
        .is_some()
}

fn take_sign(tokens: &mut Tokens<'_>, sign: &str) -> bool {
    tokens
        .next_if(|token| matches!(token.kind, Kind::Sign(found) if found == sign))
        .is_some()
}

fn expect_no_more(mut tokens: Tokens<'_>) -> Result<(), Flaw> {
    tokens.next().map_or(Ok(()), |token| {
        Err(Flaw::new(token.offset, "the action should end here"))
    })
}

fn template_name(tokens: &mut Tokens<'_>, offset: usize) -> Result<String, Flaw> {
    match tokens.next().map(|token| token.kind) {
        Some(Kind::Literal(Value::Text(name))) => Ok(String::from_utf8_lossy(&name).into()),
        _ => Err(Flaw::new(
            offset,
            "the name of a template must be in quotes",
        )),
    }
}

fn expect_end(ending: Ending<'_>, keyword: &str, start: usize) -> Result<(), Flaw> {
    match ending {
        Ending::End(_) => Ok(()),
        Ending::Else(offset, _) => Err(Flaw::new(
            offset,
            "there should be an `end` in place of this `else`",
        )),
        Ending::Text => Err(Flaw::new(start, format!("this `{keyword}` has no `end`"))),
    }
}

impl<'a> Parser<'a> {
    fn list(&mut self) -> Result<(Vec<Node>, Ending<'a>), Flaw> {
        let mut nodes = Vec::new();
        while let Some(piece) = self.lexer.next()? {
            match piece {
                Piece::Text(offset, text) => nodes.push(Node::Text {
                    offset,
                    text: text.to_owned(),
                }),
                Piece::Action(offset, tokens) => {
                    let mut tokens = tokens.into_iter().peekable();
                    if take_word(&mut tokens, "end") {
                        expect_no_more(tokens)?;
                        return Ok((nodes, Ending::End(offset)));
                    }
                    if take_word(&mut tokens, "else") {
                        return Ok((nodes, Ending::Else(offset, tokens)));
                    }
                    nodes.extend(self.deeper(offset, |parser| parser.action(offset, tokens))?);
                }
            }
        }
        Ok((nodes, Ending::Text))
    }

    fn deeper<T>(
        &mut self,
        offset: usize,
        parse: impl FnOnce(&mut Self) -> Result<T, Flaw>,
    ) -> Result<T, Flaw> {
        if self.depth == MAX_DEPTH {
            return Err(Flaw::new(
                offset,
                format!("it is nested more than {MAX_DEPTH} deep"),
            ));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn action(&mut self, offset: usize, mut tokens: Tokens<'a>) -> Result<Option<Node>, Flaw> {
        const KEYWORDS: [&str; 8] = [
            "if", "with", "range", "template", "block", "define", "break", "continue",
        ];
        let keyword = KEYWORDS
            .into_iter()
            .find(|keyword| take_word(&mut tokens, keyword));
        let mark = self.variables.names.len();
        let node = match keyword {
            None => return Ok(Some(Node::Action(self.whole_pipeline(offset, tokens, 1)?))),
            Some(keyword @ ("if" | "with")) => self.choice(keyword, offset, tokens)?,
            Some("range") => self.range(offset, tokens)?,
            Some("define") => {
                let name = template_name(&mut tokens, offset)?;
                expect_no_more(tokens)?;
                if self.depth > 1 {
                    return Err(Flaw::new(
                        offset,
                        "a `define` cannot be inside another action",
                    ));
                }
                return self.define("define", offset, name).map(|()| None);
            }
            Some(keyword @ ("template" | "block")) => {
                let name = template_name(&mut tokens, offset)?;
                let mut dot = None;
                if keyword == "block" || tokens.peek().is_some() {
                    dot = Some(self.whole_pipeline(offset, tokens, 1)?);
                }
                if keyword == "block" {
                    self.define(keyword, offset, name.clone())?;
                }
                Node::Template { offset, name, dot }
            }
            Some(keyword) if self.variables.loops == 0 => {
                return Err(Flaw::new(
                    offset,
                    format!("this `{keyword}` is outside a `range`"),
                ));
            }
            Some(keyword) => {
                expect_no_more(tokens)?;
                if keyword == "break" {
                    Node::Break
                } else {
                    Node::Continue
                }
            }
        };
        self.variables.forget_after(mark);
        Ok(Some(node))
    }

    fn choice(
        &mut self,
        keyword: &str,
        start: usize,
        mut tokens: Tokens<'a>,
    ) -> Result<Node, Flaw> {
        let mut branches = Vec::new();
        let mut offset = start;
        loop {
            let test = self.whole_pipeline(offset, tokens, 1)?;
            let (body, mut ending) = self.list()?;
            branches.push(Branch {
                test,
                sets_dot: keyword == "with",
                body,
            });
            if let Ending::Else(at, mut rest) = ending {
                if take_word(&mut rest, keyword) {
                    offset = at;
                    tokens = rest;
                    continue;
                }
                ending = Ending::Else(at, rest);
            }
            let otherwise = self.otherwise(ending, keyword, start)?;
            return Ok(Node::Choice {
                branches,
                otherwise,
            });
        }
    }

    fn range(&mut self, offset: usize, tokens: Tokens<'a>) -> Result<Node, Flaw> {
        let over = self.whole_pipeline(offset, tokens, 2)?;
        self.variables.loops += 1;
        let (body, ending) = self.list()?;
        self.variables.loops -= 1;
        let otherwise = self.otherwise(ending, "range", offset)?;
        Ok(Node::Range {
            over,
            body,
            otherwise,
        })
    }

    /// Reads on from the end of a body to the `end` of its action.
    fn otherwise(
        &mut self,
        ending: Ending<'a>,
        keyword: &str,
        start: usize,
    ) -> Result<Vec<Node>, Flaw> {
        let Ending::Else(_, rest) = ending else {
            return expect_end(ending, keyword, start).map(|()| Vec::new());
        };
        expect_no_more(rest)?;
        let (nodes, ending) = self.list()?;
        expect_end(ending, keyword, start).map(|()| nodes)
    }

    fn define(&mut self, keyword: &str, offset: usize, name: String) -> Result<(), Flaw> {
        let outer = replace(&mut self.variables, Variables::new());
        let (body, ending) = self.list()?;
        expect_end(ending, keyword, offset)?;
        let variables = replace(&mut self.variables, outer).count;
        let is_blank = |body: &[Node]| {
            body.iter()
                .all(|it| matches!(it, Node::Text { text, .. } if text.trim().is_empty()))
        };
        if self
            .named
            .get(&name)
            .is_none_or(|earlier| is_blank(&earlier.body))
        {
            self.named.insert(name, Definition { body, variables });
        } else if !is_blank(&body) {
            return Err(Flaw::new(
                offset,
                format!("the template {name:?} is defined twice"),
            ));
        }
        Ok(())
    }

    fn whole_pipeline(
        &mut self,
        offset: usize,
        mut tokens: Tokens<'a>,
        max_targets: usize,
    ) -> Result<Pipeline, Flaw> {
        let pipeline = self.pipeline(offset, &mut tokens, max_targets)?;
        expect_no_more(tokens).map(|()| pipeline)
    }

    fn pipeline(
        &mut self,
        offset: usize,
        tokens: &mut Tokens<'a>,
        max_targets: usize,
    ) -> Result<Pipeline, Flaw> {
        let mut names = Vec::new();
        let mut command = Vec::new();
        let mut declares = false;
        while let Some(Token {
            offset,
            kind: Kind::Variable(name),
            ..
        }) = tokens.next_if(|token| matches!(token.kind, Kind::Variable(_)))
        {
            if names.len() + 1 < max_targets && take_sign(tokens, ",") {
                names.push(name);
                continue;
            }
            declares = take_sign(tokens, ":=");
            if declares || take_sign(tokens, "=") {
                names.push(name);
            } else if names.is_empty() {
                let term = Term::Variable(self.variables.find(name, offset)?);
                command.push(with_fields(offset, term, tokens));
            } else {
                return Err(Flaw::new(
                    offset,
                    "there should be a := after the variables",
                ));
            }
            break;
        }

        let mut commands = Vec::new();
        loop {
            while let Some(operand) = self.operand(tokens, command.is_empty())? {
                command.push(operand);
            }
            let is_piped = take_sign(tokens, "|");
            match command.first() {
                // Go allows a pipe at the very end.
                None if !commands.is_empty() && !is_piped => break,
                None => return Err(Flaw::new(offset, "a value is missing")),
                Some(_) => commands.push(std::mem::take(&mut command)),
            }
            if !is_piped {
                break;
            }
        }
        let mut targets = Vec::new();
        for name in names {
            targets.push(if declares {
                self.variables.declare(name)
            } else {
                self.variables.find(name, offset)?
            });
        }
        Ok(Pipeline {
            offset,
            targets,
            commands,
        })
    }

    /// None at the end of a command.
    fn operand(
        &mut self,
        tokens: &mut Tokens<'a>,
        is_first: bool,
    ) -> Result<Option<Operand>, Flaw> {
        let Some(Token {
            offset,
            is_spaced,
            kind,
        }) = tokens.next_if(|it| !matches!(it.kind, Kind::Sign("|" | ")")))
        else {
            return Ok(None);
        };
        let term = match kind {
            Kind::Sign(sign) if sign != "." && sign != "(" => {
                return Err(Flaw::new(offset, format!("unexpected {sign:?}")));
            }
            _ if !is_first && !is_spaced => {
                return Err(Flaw::new(offset, "there should be a space before this"));
            }
            Kind::Field(name) => {
                let mut operand = with_fields(offset, Term::Dot, tokens);
                operand.fields.insert(0, name.to_owned());
                return Ok(Some(operand));
            }
            Kind::Sign(".") => Term::Dot,
            Kind::Sign(_) => {
                let inner = self.deeper(offset, |parser| parser.pipeline(offset, tokens, 1))?;
                if !take_sign(tokens, ")") {
                    return Err(Flaw::new(offset, "this parenthesis is not closed"));
                }
                Term::Group(inner)
            }
            Kind::Variable(name) => Term::Variable(self.variables.find(name, offset)?),
            Kind::Literal(value) => Term::Literal(value),
            Kind::Word("nil") if is_first => return Err(Flaw::new(offset, "nil is not a command")),
            Kind::Word("nil") => Term::Literal(Value::Nil),
            Kind::Word(truth @ ("true" | "false")) => Term::Literal(Value::Bool(truth == "true")),
            Kind::Word(name) => {
                self.calls.push((offset, name.to_owned()));
                Term::Function(name.to_owned())
            }
        };
        Ok(Some(with_fields(offset, term, tokens)))
    }
}

fn with_fields(offset: usize, term: Term, tokens: &mut Tokens<'_>) -> Operand {
    let mut fields = Vec::new();
    while let Some(Token {
        kind: Kind::Field(name),
        ..
    }) = tokens.next_if(|token| !token.is_spaced && matches!(token.kind, Kind::Field(_)))
    {
        fields.push(name.to_owned());
    }
    Operand {
        offset,
        term,
        fields,
    }
}
