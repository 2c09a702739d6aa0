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
            let decoded = |part| percent_decode_str(part).decode_utf8_lossy();
            let (host, path) =
                (uri.authority().map_or("", |host| host.as_str()), decoded(uri.path().as_str()));
            if cfg!(windows) { windows_path(&decoded(host), &path).into() } else { path.as_ref().into() }
        }
        _ => {
            Path::new("/dev/null").join(percent_encode(uri.as_str().as_bytes(), NON_ALPHANUMERIC).to_string())
        }
    }
}

pub fn from_path(path: &Path) -> Option<Uri> {
    if cfg!(windows) {
        return windows_uri(path.to_str()?).parse().ok();
    }
    format!("file://{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED)).parse().ok()
}

/// `/c:/a` is `C:\a`, and a host makes it `\\host\share\a`.
fn windows_path(host: &str, path: &str) -> String {
    let path = match path.as_bytes() {
        _ if !matches!(host, "" | "localhost") => format!("//{host}{path}"),
        [b'/', drive, b':', ..] => format!("{}{}", drive.to_ascii_uppercase() as char, &path[2..]),
        _ => path.into(),
    };
    path.replace('/', "\\")
}

fn windows_uri(path: &str) -> String {
    let path = path.replace('\\', "/");
    let escaped = |part| utf8_percent_encode(part, ESCAPED);
    match path.as_bytes() {
        [drive, b':', ..] => format!("file:///{}:{}", *drive as char, escaped(&path[2..])),
        [b'/', b'/', ..] => format!("file:{}", escaped(&path)),
        _ => format!("file://{}", escaped(&path)),
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_of_windows_has_a_drive_or_a_host() {
        for (host, path, native, uri) in [
            ("", "/c:/a b/é.spmd", r"C:\a b\é.spmd", "file:///C:/a%20b/%C3%A9.spmd"),
            ("localhost", "/D:/a.spmd", r"D:\a.spmd", "file:///D:/a.spmd"),
            ("server", "/share/a.spmd", r"\\server\share\a.spmd", "file://server/share/a.spmd"),
        ] {
            assert_eq!((windows_path(host, path), windows_uri(native)), (native.into(), uri.into()));
        }
    }

    #[test]
    #[cfg(windows)]
    fn every_editors_spelling_of_a_drive_is_one_path() {
        for uri in ["file:///c%3A/a/b.spmd", "file:///C:/a/b.spmd", "file:/c:/a/b.spmd"] {
            assert_eq!(to_path(&uri.parse().unwrap()).to_str(), Some(r"C:\a\b.spmd"));
        }
    }
}
