//! Writes a run's trace, in the format that the file's name asks for.

use std::path::Path;
use std::str::FromStr;

use spmd_observe::Recording;
use spmd_report::SourceMap;
use spmd_run::Outcome;
use spmd_syntax::Diagnostic;

#[derive(Clone)]
pub struct TraceFile {
    pub path: String,
    format: TraceFormat,
}

#[derive(Clone, Copy)]
enum TraceFormat {
    Page,
    Chrome,
    Picture,
}

impl FromStr for TraceFile {
    type Err = &'static str;

    fn from_str(path: &str) -> Result<TraceFile, &'static str> {
        let format = match Path::new(path).extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("html") => TraceFormat::Page,
            Some("json") => TraceFormat::Chrome,
            Some("svg" | "png") => TraceFormat::Picture,
            _ => {
                return Err(
                    "its name has to end in .html, for a page, in .svg or .png, for a picture, or in .json, for Perfetto",
                );
            }
        };
        Ok(TraceFile { path: path.into(), format })
    }
}

impl TraceFile {
    /// The run had this outcome, and this report on it. It gives a report if writing fails or leaves something out.
    pub fn write(
        &self,
        map: SourceMap,
        recording: &Recording,
        title: String,
        ending: (&Outcome, Option<&Diagnostic>),
    ) -> Option<Diagnostic> {
        spmd_report::trace(map, recording, title, ending, |trace| {
            let written = match self.format {
                TraceFormat::Page => spmd_files::replace_file(Path::new(&self.path), &trace.to_html()),
                TraceFormat::Chrome => spmd_files::replace_file(Path::new(&self.path), &trace.to_json()),
                TraceFormat::Picture => trace.write_picture(&self.path).map(drop),
            };
            match written {
                Ok(()) => trace.omission().map(|omission| Diagnostic::warning("trace", omission)),
                Err(error) => Some(Diagnostic::error("io", error.message)),
            }
        })
    }
}
