//! Lists the library's files for `lib.rs` to embed.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    for folder in ["prelude", "std"] {
        println!("cargo::rerun-if-changed={folder}");
        let mut names = Vec::new();
        for entry in fs::read_dir(folder)? {
            let file_name = entry?.file_name().to_string_lossy().into_owned();
            let name = file_name.strip_suffix(".spmd").filter(|name| !name.starts_with('.'));
            names.extend(name.map(String::from));
        }
        names.sort();
        let files: String = names.iter().map(|name| format!("embed!({folder:?}, {name:?}),")).collect();
        fs::write(output.join(format!("{folder}.rs")), format!("&[{files}]"))?;
    }
    Ok(())
}
