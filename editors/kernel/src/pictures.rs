//! Shows a plot or a trace that has been written to a file.

use std::fs;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jupyter_protocol::{DisplayData, Media, MediaType};

/// A notebook keeps all that it has shown, so a larger file is only named.
const MOST_BYTES: u64 = 16 << 20;

/// `None` for what is no picture or page.
pub fn display(path: &str) -> Option<DisplayData> {
    let length = fs::metadata(path).ok().filter(|found| found.is_file())?.len();
    let name = MediaType::Plain(format!("<{path}>"));
    let picture = match Path::new(path).extension()?.to_ascii_lowercase().to_str()? {
        _ if length > MOST_BYTES => return Some(shown(vec![name])),
        "png" => MediaType::Png(STANDARD.encode(fs::read(path).ok()?)),
        "svg" => MediaType::Svg(fs::read_to_string(path).ok()?),
        // The page's script and styles stay apart from the notebook's.
        "html" => MediaType::Html(format!(
            r#"<iframe sandbox="allow-scripts" style="width: 100%; height: 480px; border: 0" srcdoc="{}"></iframe>"#,
            html_escape::encode_double_quoted_attribute(&fs::read_to_string(path).ok()?)
        )),
        _ => return None,
    };
    Some(shown(vec![picture, name]))
}

/// The protocol does not allow `transient` to be null.
fn shown(forms: Vec<MediaType>) -> DisplayData {
    DisplayData { transient: Some(Default::default()), ..DisplayData::new(Media::new(forms)) }
}
