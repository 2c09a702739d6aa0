//! What `print` shows. The expected numbers are Python's.

use spmd_abi::{Format, Number, Type};

use super::{chain, counting, floats, map, vector};
use crate::descriptors::{optional, text, tuple, unit};
use crate::{Complex, Range, Value, print, quote};

fn shown(value: impl Into<Value>, spec: &str) -> String {
    let mut rest = spec.as_bytes();
    let mut flag = |choices: &str| {
        rest.first()
            .copied()
            .filter(|first| choices.as_bytes().contains(first))
            .inspect(|_| rest = &rest[1..])
    };
    let (align, sign, zero) = (flag("<>^"), flag("+- "), flag("0").is_some());
    let kind = rest.last().copied().filter(u8::is_ascii_alphabetic);
    let mut numbers = str::from_utf8(rest).unwrap().trim_end_matches(char::is_alphabetic).split('.');
    let width = numbers.next().unwrap().parse().unwrap_or(0);
    let precision = numbers.next().map(|digits| digits.parse().unwrap());
    let mut out = String::new();
    print(
        value.into().as_ref(),
        Format { is_grouped: false, align, sign, zero, width, precision, kind },
        &mut out,
    )
    .unwrap();
    out
}

#[test]
fn floats_print_as_in_python() {
    for (float, spec, expected) in [
        (2.0, "", "2.0"),
        (-0.0, "", "-0.0"),
        (1e-7, "", "1e-07"),
        (0.0001, "", "0.0001"),
        (1e15, "", "1000000000000000.0"),
        (1.5e16, "", "1.5e+16"),
        (5e-324, "", "5e-324"),
        (-f64::NAN, "", "nan"),
        (f64::NEG_INFINITY, "6.2f", "  -inf"),
        (2.5, ".0f", "2"),
        (-0.001, ".1f", "-0.0"),
        (-1234.5678, "011.3f", "-001234.568"),
        (1234.5678, "e", "1.234568e+03"),
        (1e100, ".0e", "1e+100"),
        (0.0, ".2e", "0.00e+00"),
        (100000.0, "g", "100000"),
        (999999.5, "g", "1e+06"),
        (0.0, "g", "0"),
        (12.0, ".3", "12.0"),
        (100.0, ".3", "1e+02"),
        (0.25, "^+9", "  +0.25  "),
    ] {
        assert_eq!(shown(float, spec), expected, "{spec}");
    }
    assert_eq!(shown(Value::new(Type::number(Number::F32), 0.1f32).unwrap(), ""), "0.1");
    assert_eq!(shown(Value::new(Type::complex(), Complex::new(3.0, -4.0)).unwrap(), ""), "3.0-4.0i");
}

#[test]
fn integers_and_strings_follow_their_specs() {
    for (int, spec, expected) in [
        (-42, "05", "-0042"),
        (42, " ", " 42"),
        (-255, "x", "-ff"),
        (5, "08b", "00000101"),
        (42, ".2f", "42.00"),
    ] {
        assert_eq!(shown(int as i64, spec), expected);
    }
    assert_eq!(shown(i64::MIN, ""), "-9223372036854775808");
    for (spec, expected) in [("5", "été  "), (">5", "  été"), (".2", "ét")] {
        assert_eq!(shown(Value::new(text(), "été").unwrap(), spec), expected);
    }
}

#[test]
fn containers_print_their_parts() {
    let mixed = tuple(&[optional(text()), optional(text()), unit()]);
    assert_eq!(
        shown(Value::new(mixed, (Some("a\"\n\u{1}é"), None::<&str>, ())).unwrap(), ""),
        r#"("a\"\n\u{1}é", none, ())"#
    );
    assert_eq!(shown(Value::new(optional(text()), Some("bare")).unwrap(), ""), "bare");
    assert_eq!(shown(counting(&[2, 1, 2]), "2"), "[[[ 0,  1]], [[ 2,  3]]]");
    assert_eq!([shown(counting(&[2, 0]), ""), shown(counting(&[0, 2]), "")], ["[[], []]", "[]"]);
    assert_eq!(shown(floats(&[1.0, 2.25]), ".1f"), "[1.0, 2.2]");
    assert_eq!(shown(map(&[None, Some(("a", 1)), None, Some(("b", 2))]), ""), r#"{"a": 1, "b": 2}"#);
    assert_eq!(shown(chain(0, 5), ""), "Tree(value = 5, children = [])");
    let ranges =
        [(0, 4, 1), (0, 9, 2), (3, -1, -1), (8, -1, -2)].map(|(start, end, step)| Range { start, end, step });
    assert_eq!(
        shown(vector(Type::range(), ranges), ""),
        "[0..4, (0..9).by(2), (0..4).reversed(), (0..9).reversed().by(2)]"
    );
}

#[test]
fn a_quotation_is_short() {
    let quoted = quote(counting(&[1000]).as_value());
    assert!(quoted.starts_with("[0, 1, ") && quoted.ends_with('…') && quoted.len() < 100);
}
