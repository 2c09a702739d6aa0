//! A Jupyter kernel: the prompt, behind the sockets that a connection file names.

#![forbid(unsafe_code)]

mod cell;
mod kernel;
mod pictures;
mod sockets;
mod spec;
mod streams;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use spmd_run::RunOptions;
use spmd_syntax::{Diagnostic, error};

use self::kernel::Kernel;
use self::sockets::Sockets;
pub use self::spec::install;

/// Answers requests until one asks for a shutdown. `options` gives those of each new world, apart from its streams.
pub fn serve(
    connection_file: &Path,
    ranks: usize,
    interrupt: Arc<AtomicBool>,
    options: impl Fn() -> RunOptions + Send + 'static,
) -> Result<(), Box<Diagnostic>> {
    let connection = serde_json::from_str(&spmd_project::read(connection_file)?.text)
        .map_err(|cause| error!("io", "`{}` is not a connection file: {cause}", connection_file.display()))?;
    let (sockets, inbox) = Sockets::bind(&connection, Arc::clone(&interrupt))?;
    let outbox = sockets.outbox();
    let served =
        spmd_project::on_large_stack(move || Kernel::new(ranks, inbox, outbox, interrupt, options).serve());
    sockets.close();
    served
}
