//! Reductions, sums, products and sorts, against plain models.

use std::cmp::Ordering;

use spmd_abi::{ErrorCode, Op};

use super::{counting, floats, shaped, vector};
use crate::descriptors::{float, int, ints, text, tuple};
use crate::{
    Array, SharedWork, Value, dot, exact_total, matrix_product, position_of_extreme, reduce, reduce_all,
    reduce_part, round_total, sort, sort_by_keys, sum,
};

fn reduced(op: Op, left: impl Into<Value>, right: impl Into<Value>) -> String {
    reduce(op, left.into(), right.into())
        .map_or_else(|error| error.message, |value| value.as_ref().to_string())
}

#[test]
fn ops_work_on_every_shape_of_value() {
    let pair = |count: i64, items: &[i64]| Value::new(tuple(&[int(), ints()]), (count, items)).unwrap();
    assert_eq!(reduced(Op::Sum, pair(1, &[2, 3]), pair(10, &[20, 30])), "(11, [22, 33])");
    assert_eq!(reduced(Op::Xor, true, true), "false");
    assert_eq!(reduced(Op::Max, vector(text(), ["a", "z"]), vector(text(), ["b", "c"])), r#"["b", "z"]"#);

    let (left, right) = ([1.0, f64::NAN, 2.0, 0.0, -0.0], [3.0, 1.0, f64::NAN, -0.0, 0.0]);
    assert_eq!(reduced(Op::Min, floats(&left), floats(&right)), "[1.0, nan, nan, -0.0, -0.0]");
    assert_eq!(reduced(Op::Max, floats(&left), floats(&right)), "[3.0, nan, nan, 0.0, 0.0]");

    let located =
        |values: [f64; 3], index: i64| vector(tuple(&[float(), int()]), values.map(|value| (value, index)));
    let (left, right) = (located([2.0, 1.0, 0.0], 5), located([2.0, 3.0, f64::NAN], 3));
    assert_eq!(reduced(Op::MinLoc, left, right), "[(2.0, 3), (1.0, 5), (nan, 3)]");
}

#[test]
fn ops_report_overflow_and_uneven_shapes() {
    let large = || vector(int(), (0..700).map(|at| if at == 600 { i64::MAX } else { at }));
    assert_eq!(
        reduced(Op::Sum, large(), counting(&[700])),
        "9223372036854775807 + 600 does not fit in `int`"
    );
    assert_eq!(
        reduced(Op::Prod, counting(&[2]), counting(&[3])),
        "PROD cannot combine arrays of shapes [2] and [3]"
    );
}

#[test]
fn a_reduction_reuses_an_unshared_operand_and_leaves_a_shared_one() {
    let shared = counting(&[100]);
    for swap in [false, true] {
        let mut operands = [shared.clone(), counting(&[100])];
        let buffer = operands[1].data();
        operands.rotate_left(swap.into());
        let total = reduce_all(Op::Sum, operands.map(Value::from).into_iter()).unwrap().into_array().unwrap();
        assert_eq!(
            (total.data(), total.get(99).get(), shared.get(99).get()),
            (buffer, Some(198i64), Some(99i64))
        );
    }
}

#[test]
fn all_reductions_follow_the_fixed_tree() {
    fn tree(terms: &[f64]) -> f64 {
        let [only] = terms else {
            let (left, right) = terms.split_at(terms.len().next_power_of_two() / 2);
            return tree(left) + tree(right);
        };
        *only
    }

    let mut random = fastrand::Rng::with_seed(2);
    for (ranks, length) in (2..=9).map(|ranks| (ranks, 4)).chain([(2, 1), (3, 7), (5, 20_000), (13, 40)]) {
        let rows: Vec<Vec<f64>> =
            (0..ranks).map(|_| (0..length).map(|_| random.f64().powi(9)).collect()).collect();
        let expected: Vec<f64> =
            (0..length).map(|at| tree(&rows.iter().map(|row| row[at]).collect::<Vec<_>>())).collect();
        let operands: Vec<Array> = rows.iter().map(|row| floats(row)).collect();

        let plain = reduce_all(Op::Sum, operands.iter().cloned().map(Value::from)).unwrap();
        assert_eq!(plain.get(), Some(&expected[..]));

        let runs = reduce_part(Op::Sum, ranks, |rank| &operands[rank], 0..length).unwrap();
        assert_eq!(runs.get(), Some(&expected[..]));

        let _held_elsewhere = operands[0].clone();
        let shared = SharedWork::reduce(Op::Sum, operands).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| shared.do_share(0, 2));
            shared.do_rest();
        });
        assert_eq!(shared.result(true).unwrap().as_slice(), Some(&expected[..]));
    }
}

#[test]
fn short_runs_overflow_where_whole_values_do() {
    let operands = [[1, i64::MAX], [i64::MAX, -5], [-9, 7], [-9, 0]].map(|row| vector(int(), row));
    let whole = reduce_all(Op::Sum, operands.iter().cloned().map(Value::from)).unwrap_err();
    let runs = reduce_part(Op::Sum, 4, |rank| &operands[rank], 0..2).unwrap_err();
    assert_eq!((runs.code, runs.message), (ErrorCode::Overflow, whole.message));
}

#[test]
fn integer_totals_fail_only_when_the_true_total_does_not_fit() {
    let wild = vector(int(), [i64::MAX, i64::MAX, i64::MIN, -5]);
    assert_eq!(sum(&wild).unwrap().get(), Some(i64::MAX - 6));
    assert_eq!(sum(&vector(int(), [i64::MIN, -1])).unwrap_err().code, ErrorCode::Overflow);
    let factors = vector(int(), [i64::MAX, -i64::MAX, 0, 1]);
    assert_eq!(dot(&wild, &factors).unwrap().get(), Some(-5i64));
    let least = vector(int(), [i64::MIN; 4]);
    assert_eq!(dot(&least, &least).unwrap_err().code, ErrorCode::Overflow);
}

#[test]
fn float_totals_take_in_every_term() {
    for length in [0, 1, 31, 32, 100, 4097, 9001] {
        let terms = vector(float(), (1..=length).map(f64::from));
        let n = f64::from(length);
        assert_eq!(sum(&terms).unwrap().get(), Some(n * (n + 1.0) / 2.0));
        assert_eq!(dot(&terms, &terms).unwrap().get(), Some(n * (n + 1.0) * (2.0 * n + 1.0) / 6.0));
    }
}

#[test]
fn an_exact_total_is_rounded_once() {
    let total = |terms: &[f64]| round_total(exact_total(terms));
    // The processor rounds the sum of two floats correctly, so it is the model.
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..2000 {
        let bits = random.u64(..);
        let [a, b] = [bits, bits ^ random.u64(..) & 0x83ff_ffff_ffff_ffff].map(f64::from_bits);
        let (exact, model) = (total(&[1e300, a, -1e300, b]), a + b);
        assert!(exact == model || (exact.is_nan() && model.is_nan()), "{a:e} + {b:e}");
    }
    let large = 2f64.powi(53);
    assert_eq!([total(&[large, 0.5, 0.5]), total(&[large, 1.0, 5e-324])], [large, large + 2.0]);
    assert_eq!(
        [total(&[f64::MAX, f64::MAX, f64::MIN]), total(&[f64::MIN; 2])],
        [f64::MAX, f64::NEG_INFINITY]
    );
    assert!(total(&[f64::INFINITY, f64::NEG_INFINITY]).is_nan());
}

#[test]
fn matrix_products_agree_with_three_loops() {
    for [rows, inner, columns] in [[2, 3, 4], [9, 35, 11], [4, 5, 1], [3, 0, 2], [0, 2, 2]] {
        let cell = |at: usize| {
            (0..inner).map(|k| (at / columns * inner + k) * (k * columns + at % columns)).sum::<usize>()
        };
        let expected = || (0..rows * columns).map(cell);
        let exact =
            matrix_product(&counting(&[rows, inner]), &counting(&[inner, columns]), &|| true).unwrap();
        assert!(exact.as_slice::<i64>().unwrap().iter().map(|&cell| cell as usize).eq(expected()));

        let real = |m: usize, n: usize| shaped(vector(float(), (0..m * n).map(|at| at as f64)), &[m, n]);
        let rounded = matrix_product(&real(rows, inner), &real(inner, columns), &|| true).unwrap();
        assert!(rounded.as_slice::<f64>().unwrap().iter().map(|&cell| cell as usize).eq(expected()));
    }
    let huge = shaped(vector(int(), [1i64 << 32; 4]), &[2, 2]);
    assert_eq!(matrix_product(&huge, &huge, &|| true).unwrap_err().code, ErrorCode::Overflow);
    assert_eq!(matrix_product(&huge, &counting(&[3]), &|| true).unwrap_err().code, ErrorCode::Shape);
}

#[test]
fn sorts_are_stable_and_put_nan_last() {
    let mut numbers = floats(&[f64::NAN, 1.0, 0.0, -0.0, f64::NEG_INFINITY]);
    let mut names = vector(text(), ["nan", "one", "zero", "minus zero", "least"]);
    sort_by_keys(&mut names, &numbers).unwrap();
    sort(&mut numbers).unwrap();
    assert_eq!(
        format!("{numbers:?} {names:?}"),
        r#"[-inf, 0.0, -0.0, 1.0, nan] ["least", "zero", "minus zero", "one", "nan"]"#
    );

    let mut pairs =
        vector(tuple(&[text(), int()]), [("same start b", 1i64), ("same start a", 2), ("same start a", -1)]);
    sort(&mut pairs).unwrap();
    assert_eq!(
        pairs.as_value().get(),
        Some(vec![("same start a", -1i64), ("same start a", 2), ("same start b", 1)])
    );
}

#[test]
fn the_first_extreme_is_found_in_any_block() {
    let mut numbers = vec![0.0; 2500];
    (numbers[1100], numbers[2100], numbers[2499]) = (-1.0, -1.0, 1.0);
    let find = |numbers: &[f64]| {
        [Ordering::Less, Ordering::Greater].map(|side| position_of_extreme(&floats(numbers), side))
    };
    assert_eq!(find(&numbers), [Some(1100), Some(2499)]);
    numbers[2200] = f64::NAN;
    assert_eq!([find(&numbers), find(&[])], [[Some(2200); 2], [None; 2]]);
}
