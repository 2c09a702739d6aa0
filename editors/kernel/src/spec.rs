//! Registers the kernel with Jupyter.

use std::path::{Path, PathBuf};
use std::{env, fs};

use spmd_syntax::{Diagnostic, error};

/// Writes the kernel's spec below `prefix`, or else for this user, and gives its folder. `options` follow `spmd kernel`.
pub fn install(options: &[String], prefix: Option<&Path>) -> Result<PathBuf, Box<Diagnostic>> {
    let data = match (prefix, env::var_os("JUPYTER_DATA_DIR").filter(|folder| !folder.is_empty())) {
        (Some(prefix), _) => prefix.join("share").join("jupyter"),
        (None, Some(folder)) => folder.into(),
        (None, None) => jupyter_zmq_client::user_data_dir()
            .map_err(|cause| error!("io", "cannot find Jupyter's folder: {cause}").help("give `--prefix`"))?,
    };
    let program = env::current_exe().map_err(|cause| error!("io", "cannot find this program: {cause}"))?;
    let start = [program.display().to_string(), "kernel".into()];
    let argv = [&start[..], options, &["{connection_file}".into()]].concat();
    let spec = serde_json::json!({ "argv": argv, "display_name": "spmd", "language": "spmd", "interrupt_mode": "message" });
    let folder = data.join("kernels").join("spmd");
    fs::create_dir_all(&folder)
        .map_err(|cause| error!("io", "cannot make `{}`: {cause}", folder.display()))?;
    spmd_files::replace_file(&folder.join("kernel.json"), &format!("{spec:#}\n"))
        .map_err(|error| Diagnostic::error("io", error.message))?;
    Ok(folder)
}
