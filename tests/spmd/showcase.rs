//! The whole programs at the top of `examples`, whose results may not depend on the number of ranks.

use std::fs;

use crate::harness::Folder;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");

/// What an example prints.
fn run(folder: &Folder, name: &str, ranks: &str, arguments: &[&str]) -> String {
    let outcome =
        folder.spmd(&[&["run", "-n", ranks, &format!("{EXAMPLES}/{name}.spmd")], arguments].concat());
    assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
    outcome.stdout
}

fn assert_prints(name: &str, arguments: &[&str], expected: &str, pictures: &[&str]) {
    for ranks in ["1", "5"] {
        let folder = Folder::new();
        let printed = run(&folder, name, ranks, arguments);
        assert!(printed.contains(expected), "on {ranks} ranks: {printed}");
        for picture in pictures {
            assert!(fs::read(folder.path(picture)).unwrap().starts_with(b"\x89PNG"));
        }
    }
}

#[test]
fn heat_restarts_exactly_on_another_number_of_ranks() {
    let [unbroken, restarted] = [Folder::new(), Folder::new()];
    run(&unbroken, "heat", "1", &["21", "30"]);
    run(&restarted, "heat", "8", &["21", "10"]);
    run(&restarted, "heat", "3", &["heat.npy", "20"]);
    for file in ["heat.npy", "heat.png"] {
        assert!(fs::read(unbroken.path(file)).unwrap() == fs::read(restarted.path(file)).unwrap(), "{file}");
    }
}

#[test]
fn mandelbrot() {
    assert_prints("mandelbrot", &["40"], "246 of 1200 points", &["mandelbrot.png"]);
}

#[test]
fn nbody_keeps_its_energy() {
    assert_prints("nbody", &["40", "10"], "energy -0.405025\nstep   10: energy -0.405025", &[]);
}

#[test]
fn lennard_jones_keeps_its_atoms_and_nearly_its_energy() {
    assert_prints(
        "lennard_jones",
        &["5", "40"],
        "energy -3.020 each\nstep   40: 125 atoms, energy -3.020 each",
        &[],
    );
}

#[test]
fn work_stealing_counts_every_board() {
    assert_prints("work_stealing", &["8"], "8 queens can stand in 92 ways", &[]);
}

#[test]
fn poisson_nears_the_analytic_peak_of_0_0737() {
    assert_prints("poisson", &["15"], "the peak is 0.073", &["poisson.png", "convergence.png"]);
}

#[test]
fn fft_finds_the_two_tones() {
    assert_prints("fft", &["8"], "frequency 5: amplitude 3.000000\nfrequency 21: amplitude 0.500000\n", &[]);
}

#[test]
fn farthest_rows() {
    assert_prints("farthest_rows", &[&format!("{EXAMPLES}/points.csv")], "rows 5 and 6 are 9.940 apart", &[]);
}

#[test]
fn sample_sort_leaves_the_keys_in_rank_order() {
    let printed = run(&Folder::new(), "sample_sort", "5", &["1000"]);
    let numbers: Vec<u64> = printed.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    let (lines, _) = numbers.as_chunks();
    assert_eq!(lines.iter().map(|[_, count, _, _]| count).sum::<u64>(), 1000);
    assert!(lines.iter().flat_map(|[_, _, first, last]| [first, last]).is_sorted());
}
