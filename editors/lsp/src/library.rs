//! Gives the embedded standard library files that an editor can open.

use std::io;
use std::path::{Path, PathBuf};

use spmd_stdlib::{LibraryFile, PRELUDE, STANDARD};
use tempfile::TempDir;

const PREFIX: &str = "spmd-";

/// Read-only copies, made when first needed and removed when the server ends.
#[derive(Default)]
pub struct Copies {
    folder: Option<TempDir>,
}

/// The library's file that is at `path`, whether that is a copy or in a clone of spmd itself.
pub fn file_at(path: &Path) -> Option<&'static LibraryFile> {
    let file =
        PRELUDE.iter().chain(STANDARD).find(|file| path.ends_with(Path::new("stdlib").join(file.path)))?;
    let root = path.ancestors().nth(Path::new(file.path).components().count())?;
    let is_copy =
        root.parent()?.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()));
    (is_copy || root.join("Cargo.toml").exists()).then_some(file)
}

impl Copies {
    /// `name` is a path within the library.
    pub fn path(&mut self, name: &str, text: &str) -> io::Result<PathBuf> {
        let folder = match &mut self.folder {
            Some(folder) => folder,
            empty => empty.insert(TempDir::with_prefix(PREFIX)?),
        };
        let path = folder.path().join("stdlib").join(name);
        if !path.exists() {
            std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
            std::fs::write(&path, text)?;
            let mut permissions = path.metadata()?.permissions();
            permissions.set_readonly(true);
            std::fs::set_permissions(&path, permissions)?;
        }
        Ok(path)
    }
}
