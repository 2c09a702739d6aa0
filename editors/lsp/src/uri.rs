//! Between the editor's names for documents and paths.

use std::path::{Path, PathBuf};

use lsp_types::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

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
