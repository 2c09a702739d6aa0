//! Writes the pages of the reference that are made from the library, as Markdown.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Manual;
use super::library::Article;
use super::notes::Book;

const GENERATED: &str =
    "<!-- Made from stdlib/. To update it: UPDATE_DOCS=1 cargo test --test spmd generated -->";

impl Manual {
    pub fn library_page(&self) -> String {
        let mut page = format!(
            "{GENERATED}\n# The library\n\n\
             Everything here is always in scope, apart from the `std` modules, which need an `import`. `spmd doc NAME`\n\
             shows any one entry. Each example is a whole program for 4 ranks.\n\n| Subject | Names |\n|---|---|\n"
        );
        for section in &self.sections {
            let (title, names) = (&section.title, section.names().join("` `"));
            page += &format!("| [{title}](#{}) | `{names}` |\n", anchor(title));
        }
        for section in &self.sections {
            page += &format!("\n## {}\n", section.title);
            if section.module.is_some() {
                page += &format!("\n{}\n", section.summary);
            }
            for item in &section.items {
                let topic = self.item(item);
                let declaration = topic.declaration.unwrap_or_default();
                page +=
                    &format!("\n### {}\n\n`{declaration}`\n\n{}\n", topic.title, name_fences(&topic.text));
            }
        }
        page
    }

    pub fn mpi_page(&self) -> String {
        let mut equivalents = BTreeMap::<_, Vec<&Article>>::new();
        for item in self.items() {
            for name in &item.description.mpi {
                equivalents.entry((name.to_lowercase(), name)).or_default().push(item);
            }
        }
        let mut page = format!(
            "{GENERATED}\n# MPI names\n\n\
             `spmd doc MPI_Cart_shift` looks up any of these, in any case, and with or without MPI 4's suffix `_c`.\n\n\
             ## What has an equivalent\n\n| MPI | spmd |\n|---|---|\n"
        );
        for ((_, name), items) in equivalents {
            let link = |item: &&Article| {
                format!("[`{}`](library.md#{})", item.title().replace("The type ", ""), anchor(&item.title()))
            };
            page += &format!("| `{name}` | {} |\n", items.iter().map(link).join(", "));
        }
        page += "\n## What is done another way\n\n| MPI | Instead |\n|---|---|\n";
        for note in self.book(Book::Mpi) {
            let advice =
                note.text.split("\n\n").next().unwrap_or_default().replace('\n', " ").replace('|', "\\|");
            page += &format!("| `{}` | {advice} |\n", note.names.join("`, `"));
        }
        page
    }
}

/// What a heading is called in a link.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|&each| each.is_alphanumeric() || " -_".contains(each));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

/// A doc comment's fences name no language.
fn name_fences(text: &str) -> String {
    let pieces = text.split("```").enumerate();
    pieces
        .map(|(position, piece)| if position % 2 == 1 { format!("```spmd{piece}```") } else { piece.into() })
        .collect()
}
