//! Finds the names in the tags of a Jinja template, and what each stands for there.

const KEYWORDS: [&str; 11] = [
    "and",
    "caller",
    "else",
    "if",
    "in",
    "is",
    "loop",
    "not",
    "or",
    "recursive",
    "super",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// The first word of a `{% .. %}`.
    Statement,
    Function,
    Filter,
    Test,
    /// A variable, or a name that is being defined.
    Other,
}

pub(super) struct Name<'a> {
    pub(super) offset: usize,
    pub(super) text: &'a str,
    pub(super) role: Role,
}

pub(super) fn find(text: &str) -> Vec<Name<'_>> {
    let mut names = Vec::new();
    let mut at = 0;
    let mut is_raw = false;
    while let Some(brace) = text[at..].find('{') {
        at += brace + 1;
        let rest = &text[at..];
        if is_raw {
            let statement = rest
                .strip_prefix('%')
                .map(|it| it.trim_start_matches(['-', '+']).trim_start());
            is_raw = !statement.is_some_and(|it| it.starts_with("endraw"));
        } else if rest.starts_with('#') {
            at += rest.find("#}").unwrap_or(rest.len());
        } else if rest.starts_with(['{', '%']) {
            let tokens = tokens(text, &mut at);
            let is_statement = rest.starts_with('%');
            is_raw = is_statement && tokens.first().is_some_and(|(_, word)| *word == "raw");
            add_names(&tokens, is_statement, &mut names);
        }
    }
    names
}

/// The words, strings and other characters of the tag whose second character is at `at`, each with
/// its offset. It moves `at` to the end of the tag.
fn tokens<'a>(text: &'a str, at: &mut usize) -> Vec<(usize, &'a str)> {
    *at += 1 + usize::from(text[*at + 1..].starts_with(['-', '+']));
    let mut tokens = Vec::new();
    let mut depth = 0_usize;
    while let Some(first) = text[*at..].chars().next() {
        let rest = &text[*at..];
        let length = match first {
            '}' if depth == 0 => break,
            '"' | '\'' => string_length(rest, first),
            _ if is_in_word(first) => rest.find(|it| !is_in_word(it)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        match first {
            '{' => depth += 1,
            '}' => depth -= 1,
            _ => {}
        }
        if !first.is_whitespace() {
            tokens.push((*at, &rest[..length]));
        }
        *at += length;
    }
    tokens
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn string_length(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().skip(1);
    while let Some((at, character)) = characters.next() {
        if character == quote {
            return at + 1;
        }
        if character == '\\' {
            characters.next();
        }
    }
    text.len()
}

fn add_names<'a>(tokens: &[(usize, &'a str)], is_statement: bool, names: &mut Vec<Name<'a>>) {
    for (place, &(offset, text)) in tokens.iter().enumerate() {
        if !text.starts_with(|it: char| it.is_alphabetic() || it == '_') || KEYWORDS.contains(&text)
        {
            continue;
        }
        let before = |distance| place.checked_sub(distance).map_or("", |it| tokens[it].1);
        let follows_statement = is_statement && place == 1;
        let role = match (before(2), before(1)) {
            _ if is_statement && place == 0 => Role::Statement,
            (_, ".") => continue,
            (_, "|") => Role::Filter,
            (_, "filter") if follows_statement => Role::Filter,
            (_, "macro") if follows_statement => Role::Other,
            (_, "is") | ("is", "not") => Role::Test,
            _ if tokens.get(place + 1).is_some_and(|(_, next)| *next == "(") => Role::Function,
            _ => Role::Other,
        };
        names.push(Name { offset, text, role });
    }
}
