//! A lane that is masked off touches no memory.

use crate::harness::spmd;

/// The lanes that each branch shuts out have indexes a terabyte away, where nothing is mapped.
#[test]
fn lanes_that_skip_a_branch_do_not_reach_its_elements() {
    let program = "struct Pair { x: float, y: float }
        fn work(x: float) -> float { exp(sin(x)) + log(2 + cos(x)) }
        let n = 203 + args.len
        let far = 1 << 37
        let at = [if i % 3 == 0 { far + i } else { i } for i in 0..n]
        let a = [float(i) for i in 0..n]
        var (b, pairs) = (zeros(n), fill(Pair(1, 2), n))
        for i in 0..n { if at[i] < n { b[i] = work(a[at[i]]) } }
        for i in 0..n { if i * far < n { b[i] += work(a[i * far]) } }
        for i in 0..n { if a[i] < 0 { b[i + far] = work(a[i + far]) } }
        for i in 0..n { if a[i] < 0 { pairs[i - far].y = work(pairs[i - far].x) } }
        print(hash(b), hash(pairs))";
    let verdicts = spmd(&["check", "--explain-loops", "--target", "avx512"], program).stdout;
    assert!(verdicts.matches(": vectorised").count() >= 4, "{verdicts}");
    let plain = spmd(&["run", "-n", "1", "--no-optimise"], program);
    assert_eq!(plain.status, 0, "{}", plain.stderr);
    for target in super::targets() {
        let outcome = spmd(&["run", "-n", "1", "--target", target], program);
        assert_eq!((outcome.status, &outcome.stdout), (0, &plain.stdout), "{target}: {}", outcome.stderr);
    }
}
