//! Between the editor's names for documents and paths.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use lsp_types::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode, utf8_percent_encode};
use serde_json::Value;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// What a path in a URI may not hold. A document's URI has no query or fragment, so `?` and `#` are part of a name.
const ILLEGAL: &str = " \"#%<>?[\\]^`{|}";

/// Editors leave characters unescaped that [`Uri`] refuses, and may know a document only by their own spelling of it.
/// This escapes the URIs of each message that comes in, and undoes that in each that goes out.
#[derive(Default)]
pub struct Spellings {
    /// The editor's, by the legal one, where they differ.
    written: HashMap<String, String>,
}

impl Spellings {
    pub fn escape(&mut self, params: &mut Value) {
        if let Some(written) = params.pointer("/textDocument/uri").and_then(Value::as_str) {
            match legal(written) {
                same if same == written => self.written.remove(written),
                other => self.written.insert(other, written.into()),
            };
        }
        respell(params, &|uri| Some(legal(uri)));
    }

    pub fn restore(&self, mut message: Value) -> Value {
        respell(&mut message, &|uri| self.written.get(uri).cloned());
        message
    }
}

/// A document that is no file, such as one never saved, gets a path in a folder that does not exist.
pub fn to_path(uri: &Uri) -> PathBuf {
    match uri.scheme() {
        Some(scheme) if scheme.eq_lowercase("file") => {
            percent_decode_str(uri.path().as_str()).decode_utf8_lossy().as_ref().into()
        }
        _ => {
            Path::new("/dev/null").join(percent_encode(uri.as_str().as_bytes(), NON_ALPHANUMERIC).to_string())
        }
    }
}

pub fn from_path(path: &Path) -> Option<Uri> {
    format!("file://{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED)).parse().ok()
}

/// Keeps the escapes that are there already.
fn legal(uri: &str) -> String {
    let escaped = |(offset, character): (usize, char)| {
        let digits = uri.get(offset + 1..offset + 3);
        let is_escape = character == '%'
            && digits.is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let is_legal = is_escape || character.is_ascii_graphic() && !ILLEGAL.contains(character);
        let written = &uri[offset..offset + character.len_utf8()];
        if is_legal { written.into() } else { utf8_percent_encode(written, NON_ALPHANUMERIC).to_string() }
    };
    uri.char_indices().map(escaped).collect()
}

/// Changes each URI in a message for which `spelling` has another: the fields `uri`, and the keys of an edit's `changes`.
fn respell(message: &mut Value, spelling: &impl Fn(&str) -> Option<String>) {
    match message {
        Value::Array(items) => items.iter_mut().for_each(|item| respell(item, spelling)),
        Value::Object(fields) => {
            for (name, value) in fields {
                match (name.as_str(), value) {
                    ("uri", Value::String(uri)) => *uri = spelling(uri).unwrap_or(std::mem::take(uri)),
                    ("changes", Value::Object(changes)) => {
                        let all = std::mem::take(changes).into_iter();
                        *changes = all.map(|(uri, edits)| (spelling(&uri).unwrap_or(uri), edits)).collect();
                    }
                    (_, value) => respell(value, spelling),
                }
            }
        }
        _ => {}
    }
}
