//! Looks a password up in `.pgpass`, as libpq does. It blocks.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Its text, or a warning if others can read it. One that is missing is empty.
pub(super) fn read(path: &Path) -> Result<String, String> {
    if fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o077 != 0) {
        return Err(format!(
            "{} is ignored, since others can read it; chmod 600 it",
            path.display()
        ));
    }
    Ok(String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned())
}

/// `wanted` is the host, the port, the database and the user.
pub(super) fn password(text: &str, wanted: [&str; 4]) -> Option<String> {
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let fields = fields(line);
        let mut pairs = fields.iter().zip(wanted);
        if fields.len() > wanted.len() && pairs.all(|(field, it)| field == "*" || field == it) {
            return fields.into_iter().nth(wanted.len());
        }
    }
    None
}

fn fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or(character)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_that_matches_gives_the_password() {
        let text = "#*:*:*:*:no\r\nother:*:*:*:no\r\n\\:\\:1:*:db:ann:a\\:b\\\\\r\n*:*:*:*:any";
        assert_eq!(
            password(text, ["::1", "5432", "db", "ann"]).unwrap(),
            "a:b\\"
        );
        assert_eq!(password(text, ["::1", "5432", "db", "bob"]).unwrap(), "any");
    }
}
