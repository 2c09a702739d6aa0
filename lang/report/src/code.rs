//! Reads names out of a snippet of source, for wording only: a wrong guess costs no more than a hint.

/// The variable or field that `code` indexes, or `a` if it is anything longer.
pub(crate) fn indexed(code: &str) -> &str {
    let is_path = |path: &&str| !path.is_empty() && path.split('.').all(|name| words(name).eq([name]));
    let path = code.rsplit_once('[').map(|(path, _)| path);
    path.filter(is_path).unwrap_or("a")
}

/// The names and numbers in the code.
pub(crate) fn words(code: &str) -> impl DoubleEndedIterator<Item = &str> {
    code.split(|character: char| !character.is_alphanumeric() && character != '_')
        .filter(|word| !word.is_empty())
}

/// The name of the function or method whose result the code ends with.
pub(crate) fn last_call(code: &str) -> Option<&str> {
    let code = code.trim_end();
    let mut depth = 0;
    let opening = code.strip_suffix(')')?.rfind(|character| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth < 0
    })?;
    words(&code[..opening]).next_back()
}
