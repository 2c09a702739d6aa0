//! The text of a cell: its entries and commands, and the place of the cursor in it.

use spmd_prompt::commands::is_unfinished;

/// A line that starts with a colon is a command, unless it lies within unfinished code. The lines between commands are one entry.
pub fn parts(cell: &str) -> Vec<&str> {
    let (mut parts, mut start, mut end) = (Vec::new(), 0, 0);
    for line in cell.split_inclusive('\n') {
        let part = &cell[start..end];
        if (is_command(line) || is_command(part)) && !is_unfinished(part) {
            parts.push(part);
            start = end;
        }
        end += line.len();
    }
    parts.push(&cell[start..]);
    parts
}

/// What comes before a cursor, which Jupyter counts in characters.
pub fn before(cell: &str, cursor: usize) -> &str {
    &cell[..cell.char_indices().nth(cursor).map_or(cell.len(), |(at, _)| at)]
}

/// The name at a cursor, with those that it is a member of. Just inside a bracket, it is the function's.
pub fn name_at(cell: &str, cursor: usize) -> &str {
    let is_letter = |each: char| each.is_alphanumeric() || each == '_';
    let before = before(cell, cursor);
    let end = match (
        cell.len() - cell[before.len()..].trim_start_matches(is_letter).len(),
        before.strip_suffix('('),
    ) {
        (end, Some(call)) if end == before.len() => call.len(),
        (end, _) => end,
    };
    &cell[cell[..end].trim_end_matches(|each| is_letter(each) || each == '.').len()..end]
}

fn is_command(text: &str) -> bool {
    text.trim_start().starts_with(':')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_divide_a_cell_but_not_a_bracket() {
        let parts = |cell| Vec::from_iter(parts(cell).into_iter().filter(|part| !part.is_empty()));
        assert_eq!(parts(":ranks 2\r\nlet a = 1\na\n:vars"), [":ranks 2\r\n", "let a = 1\na\n", ":vars"]);
        assert_eq!(parts(":time if true {\n1\n}\n2"), [":time if true {\n1\n}\n", "2"]);
        assert_eq!(parts("fn f(x\n: int) {}"), ["fn f(x\n: int) {}"]);
    }

    #[test]
    fn a_cursor_is_counted_in_characters() {
        assert_eq!(
            [6, 12, 16].map(|cursor| name_at("é + world.bcast(", cursor)),
            ["world", "world.bcast", "world.bcast"]
        );
    }
}
