//! `spmd doc`. That its examples run is tested in `documents`.

use spmd_abi::ErrorCode;
use spmd_manual::Manual;
use spmd_syntax::KEYWORDS;
use strum::VariantArray;

use crate::documents::both_streams;
use crate::harness::Folder;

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
        assert_eq!(titles("MPI_File_iwrite_shared"), ["MPI_File_*"]);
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

#[test]
fn every_function_of_mpi_has_one_answer() {
    let collectives = "Barrier Bcast Gather Gatherv Scatter Scatterv Allgather Allgatherv Alltoall Alltoallv Alltoallw \
        Reduce Allreduce Reduce_scatter Reduce_scatter_block Scan Exscan Neighbor_allgather Neighbor_allgatherv \
        Neighbor_alltoall Neighbor_alltoallv Neighbor_alltoallw Send Bsend Ssend Rsend Recv";
    let others = "Sendrecv Sendrecv_replace Isendrecv Probe Iprobe Mprobe Mrecv Cancel Test_cancelled Get_count Wait \
        Waitall Waitany Waitsome Test Testall Testany Testsome Request_free Request_get_status Start Startall Op_create \
        Op_free Reduce_local Group_size Group_rank Group_translate_ranks Group_compare Group_union Group_intersection \
        Group_difference Group_incl Group_excl Group_range_incl Group_range_excl Group_free Comm_group Comm_size \
        Comm_rank Comm_compare Comm_dup Comm_dup_with_info Comm_idup Comm_create Comm_create_group Comm_split \
        Comm_split_type Comm_free Comm_test_inter Comm_remote_size Comm_remote_group Comm_set_name Comm_get_name \
        Comm_spawn Comm_set_errhandler Intercomm_create Intercomm_merge Cart_create Dims_create Graph_create \
        Dist_graph_create Dist_graph_create_adjacent Topo_test Graphdims_get Graph_get Cartdim_get Cart_get Cart_rank \
        Cart_coords Graph_neighbors_count Graph_neighbors Dist_graph_neighbors_count Dist_graph_neighbors Cart_shift \
        Cart_sub Cart_map Graph_map Win_create Win_allocate Win_allocate_shared Win_shared_query Win_create_dynamic \
        Win_free Win_get_group Put Get Accumulate Get_accumulate Fetch_and_op Compare_and_swap Rput Rget Raccumulate \
        Rget_accumulate Win_fence Win_start Win_complete Win_post Win_wait Win_test Win_lock Win_lock_all Win_unlock \
        Win_unlock_all Win_flush Win_flush_all Win_flush_local Win_sync Wtime Wtick Get_processor_name Abort Init \
        Finalize Pack Type_create_struct Type_commit File_open File_write_at_all Buffer_attach Alloc_mem Pready";
    let twins = |name: &str| [name.into(), format!("I{}", name.to_lowercase()), format!("{name}_init")];
    with_manual(|manual| {
        for name in
            collectives.split_whitespace().flat_map(twins).chain(others.split_whitespace().map(String::from))
        {
            let topics =
                manual.find(&format!("MPI_{name}")).unwrap_or_else(|_| panic!("MPI_{name} is not found"));
            let is_equivalent = topics.iter().all(|topic| topic.declaration.is_some());
            assert!(is_equivalent || topics.len() == 1, "MPI_{name} has both an equivalent and advice");
        }
    });
}
