//! The language server: answers an editor from the compiler's own front end.
//!
//! Each open file is checked as a main file, whole, whenever it or something that it imports has changed.
//! `workspace` keeps the texts and those results; every other module turns them into the answers to a few requests.

#![forbid(unsafe_code)]

mod client;
mod completion;
mod diagnostics;
mod hover;
mod library;
mod lines;
mod navigation;
mod outline;
mod server;
#[cfg(test)]
mod tests;
mod uri;
mod workspace;

use std::error::Error;

use lsp_server::Connection;

/// Serves one editor until it says to exit. An editor that leaves without a `shutdown` is an error.
pub fn serve_standard_streams() -> Result<(), Box<dyn Error + Send + Sync>> {
    let (connection, threads) = Connection::stdio();
    serve(connection)?;
    Ok(threads.join()?)
}

fn serve(connection: Connection) -> Result<(), Box<dyn Error + Send + Sync>> {
    // Formatting a tree, and dropping one, recurse as deep as it is.
    spmd_project::on_large_stack(|| server::run(connection)).map_err(|report| report.message)?
}
