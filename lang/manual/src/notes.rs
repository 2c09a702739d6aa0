//! Reads the notes on what has no declaration: keywords, built-in types, error codes, and MPI's other names.

#[derive(Clone, Copy, PartialEq)]
pub enum Book {
    Errors,
    Language,
    Mpi,
}

pub struct Note {
    pub book: Book,
    /// One that ends in `_*` stands for all that start so.
    pub names: Vec<&'static str>,
    pub text: &'static str,
}

/// Each note is a heading that lists its names, and the text below that.
pub fn all() -> Vec<Note> {
    let books = [
        (Book::Errors, spmd_stdlib::ERROR_NOTES),
        (Book::Language, spmd_stdlib::LANGUAGE_NOTES),
        (Book::Mpi, spmd_stdlib::MPI_NOTES),
    ];
    let notes = books.into_iter().flat_map(|(book, text)| {
        let parts = text.split("\n## ").skip(1).filter_map(|note| note.split_once('\n'));
        parts.map(move |(names, text)| Note { book, names: names.split(", ").collect(), text: text.trim() })
    });
    notes.collect()
}
