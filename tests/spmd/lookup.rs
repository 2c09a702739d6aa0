//! `spmd doc`. That its examples run is tested in `documents`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{env, fs};

use spmd_abi::ErrorCode;
use spmd_manual::Manual;
use spmd_syntax::KEYWORDS;
use strum::VariantArray;

use crate::documents::both_streams;
use crate::harness::{Folder, require};

fn with_manual(test: impl FnOnce(&Manual) + Send) {
    spmd_project::on_large_stack(|| test(&Manual::default())).unwrap();
}

#[test]
fn each_kind_of_name_is_explained() {
    let names = "MPI_Cart_shift mpi_init MPI_Type_vector Status Request.wait parallel linalg.norm lazy epoch bcsat MPI_Snd ?!";
    let folder = Folder::new();
    let page = |name| format!("$ spmd doc {name}\n{}\n", both_streams(&folder, &["doc", name], ""));
    insta::assert_snapshot!(names.split(' ').map(page).collect::<String>());
    assert_eq!([folder.spmd(&["doc", "bcsat"]).status, folder.spmd(&["doc"]).status], [1, 0]);
}

#[test]
fn a_name_is_found_however_it_is_written() {
    with_manual(|manual| {
        let titles = |name| Vec::from_iter(manual.find(name).unwrap().into_iter().map(|topic| topic.title));
        assert_eq!(titles("bcast"), ["Comm.bcast", "InterComm.bcast"]);
        for name in ["world.send", "Cart.send", ".send", "send()", "MPI_SEND", "MPI_Send_c", "MPI.Send"] {
            assert_eq!(titles(name), ["Comm.send"], "{name}");
        }
        assert_eq!(titles("std.io.load"), ["io.load"]);
        assert_eq!(titles("SUM"), ["SUM"]);
        assert_eq!(titles("none"), ["The error code `none`", "none, optional, ?, ??, !"]);
        assert_eq!(titles("MPI_Info_get_nkeys"), ["MPI_Info_*"]);
        assert!(["_send", "_Communicator", "", "é"].iter().all(|name| manual.find(name).is_err()));
    });
}

#[test]
fn every_name_keyword_and_error_code_has_its_text() {
    with_manual(|manual| {
        let types =
            ["int", "float", "i32", "f32", "u8", "complex", "str", "bool", "test", "enum", "match", "extern"];
        for name in manual.names().iter().map(String::as_str).chain(types).chain(KEYWORDS.iter().copied()) {
            let topics = manual.find(name).unwrap_or_else(|_| panic!("`{name}` is not found"));
            for topic in
                topics.iter().filter(|topic| topic.declaration.is_some() && !topic.title.starts_with("std."))
            {
                assert!(topic.text.contains("```"), "{} has no example", topic.title);
            }
        }
        let static_codes =
            ["syntax", "name", "type", "mutability", "unused", "unreachable", "habit", "timeout"];
        for code in ErrorCode::VARIANTS.iter().map(|code| code.name()).chain(static_codes) {
            let text = &manual.find(code).unwrap()[0].text;
            assert!(text.contains("Wrong:\n```spmd") && text.contains("Right:\n```spmd\n"), "{code}");
        }
    });
}

/// Every function, constant and type that the header of MPI 5's standard ABI declares.
fn names_in_the_standard() -> Option<BTreeSet<String>> {
    let prefix = PathBuf::from(env::var_os("SPMD_TEST_MPI_ABI").unwrap_or("/nonexistent".into()));
    let header = fs::read_to_string(prefix.join("include/mpi_abi.h"));
    require(header.is_ok(), "`SPMD_TEST_MPI_ABI`")?;
    let header = header.unwrap();
    let code = header.split("/*").map(|part| part.split_once("*/").map_or(part, |(_, after)| after));
    let words = code.flat_map(|part| part.split(|each: char| !each.is_alphanumeric() && each != '_'));
    // The header's own helpers are no part of MPI.
    let is_helper = |word: &str| {
        word.starts_with("MPI_ABI_") && !word.ends_with("VERSION")
            || ["MPI_H_ABI", "MPI_internal"].contains(&word)
    };
    Some(words.filter(|word| word.starts_with("MPI_") && !is_helper(word)).map(String::from).collect())
}

#[test]
fn every_name_of_mpi_has_one_answer_and_no_other_name_is_claimed() {
    const REMOVED_IN_MPI_3: [&str; 4] =
        ["MPI_Address", "MPI_Errhandler_set", "MPI_Type_hvector", "MPI_Type_struct"];
    let Some(standard) = names_in_the_standard() else { return };
    assert!(standard.len() > 1000);
    with_manual(|manual| {
        let has_one_answer = |name: &&String| {
            manual.find(name).is_ok_and(|topics| {
                topics.len() == 1 || topics.iter().all(|topic| topic.declaration.is_some())
            })
        };
        assert_eq!(Vec::from_iter(standard.iter().filter(|name| !has_one_answer(name))), [""; 0]);
        let mut claimed = manual.names();
        claimed.retain(|name| name.starts_with("MPI_") && !standard.contains(name));
        assert_eq!(claimed, REMOVED_IN_MPI_3);
    });
}
