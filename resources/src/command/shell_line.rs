//! Having a shell give its place to the one program that its line runs.

/// What only a shell can run, or what begins a compound command.
const SHELL_WORDS: &str = "! . : [[ { alias break case cd command continue eval exec exit export for \
    function if read readonly return set shift source time trap ulimit umask unset until wait while";

/// Puts `exec` before the program of a shell line, so that signals reach the program directly, and
/// not its shell. A line that is more than one simple command is left as it is.
///
/// ```
/// use stepclock_resources::command::with_exec;
///
/// assert_eq!(with_exec("PORT=80 server -v"), "PORT=80 exec server -v");
/// assert_eq!(with_exec("build && server"), "build && server");
/// ```
pub fn with_exec(line: &str) -> String {
    let is_assignment = |word: &str| {
        let name = word.split_once('=').map_or("", |(name, _)| name);
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric())
    };
    let mut words = words(line.trim_end()).into_iter().flatten();
    match words.find(|&(_, word)| !is_assignment(word)) {
        Some((at, word)) if SHELL_WORDS.split(' ').all(|known| known != word) => {
            format!("{}exec {}", &line[..at], &line[at..])
        }
        _ => line.to_owned(),
    }
}

/// The words of a simple command, each with its place.
fn words(line: &str) -> Option<Vec<(usize, &str)>> {
    let (mut words, mut start, mut closers) = (Vec::new(), None, Vec::new());
    let (mut chars, mut before) = (line.char_indices().peekable(), ' ');
    while let Some((at, c)) = chars.next() {
        let next = chars.peek().map(|&(_, next)| next);
        let is_gap = closers.is_empty()
            && match c {
                '\n' => words.is_empty() && start.is_none(),
                '\\' => start.is_none() && next == Some('\n'),
                _ => matches!(c, ' ' | '\t'),
            };
        if is_gap {
            words.extend(start.take().map(|start| (start, &line[start..at])));
        }
        match (closers.last(), c) {
            (Some(&closer), _) if c == closer => drop(closers.pop()),
            (Some('\''), _) => {}
            (_, '\\') => drop(chars.next()),
            (_, '(') if before == '$' => closers.push(')'),
            (_, '{') if before == '$' => closers.push('}'),
            (_, '"' | '`') => closers.push(c),
            (Some('"'), _) => {}
            (_, '\'') => closers.push(c),
            (Some(_), '(') => closers.push(')'),
            (None, '&') if matches!(before, '<' | '>') => {}
            (None, '#') if start.is_none() => {
                return (!line[at..].contains('\n')).then_some(words);
            }
            (None, ';' | '&' | '|' | '(' | ')' | '\n') if !is_gap => return None,
            _ => {}
        }
        start = start.or((!is_gap).then_some(at));
        before = c;
    }
    words.extend(start.map(|start| (start, &line[start..])));
    closers.is_empty().then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_simple_command_takes_the_place_of_its_shell() {
        for (line, changed) in [
            ("server", "exec server"),
            ("\n server -v\n", "\n exec server -v\n"),
            ("A=1 B='x y' ./é --c=d", "A=1 B='x y' exec ./é --c=d"),
            ("nginx -g 'daemon off;'", "exec nginx -g 'daemon off;'"),
            (r#"s "a;\"|'" b\;"#, r#"exec s "a;\"|'" b\;"#),
            (
                "s $(a | b) `c; d` ${e:-;}",
                "exec s $(a | b) `c; d` ${e:-;}",
            ),
            (
                "s >log 2>&1 # it's so; yes",
                "exec s >log 2>&1 # it's so; yes",
            ),
            ("A=1 \\\n s \\\n -v", "A=1 \\\n exec s \\\n -v"),
        ] {
            assert_eq!(with_exec(line), changed);
        }
    }

    #[test]
    fn any_other_line_is_left_alone() {
        for line in [
            "",
            "A=1",
            "a; b",
            "a && b",
            "a | b",
            "a &",
            "(a)",
            "a\nb",
            "exec a",
            "exit 3",
            "a 'b",
            "# a\nb",
            "a <<E\nb\nE",
            ". ./a",
            "while a",
        ] {
            assert_eq!(with_exec(line), line);
        }
    }
}
