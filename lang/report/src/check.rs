//! Words the checks that compiled code makes, from the values that failed them.

use spmd_abi::{Arithmetic, CHECK_VALUES, Check, ErrorCode, MAX_DIMENSIONS, Number};

use super::words::{Wording, count};

/// `source` is the text of the expression that failed.
pub(crate) fn word(check: Check, values: [i64; CHECK_VALUES], source: &str) -> Wording {
    // Help quotes the variable or field that was indexed, and calls anything longer `a`.
    let is_path = |path: &&str| {
        !path.is_empty() && path.chars().all(|each| each.is_alphanumeric() || "_.".contains(each))
    };
    let array = source.rsplit_once('[').map(|(path, _)| path).filter(is_path).unwrap_or("a");
    let [a, b, c, d, ..] = values;
    let (code, (message, help)) = match check {
        Check::Index { axis, dimensions, .. } => {
            (ErrorCode::Index, index(a, IndexedAxis { array, axis, dimensions, extent: b }))
        }
        Check::HugeIndex => {
            let message = format!("index {} is outside every array", a.cast_unsigned());
            (ErrorCode::Index, (message, format!("to bring it inside, take it `% u64({array}.len)`")))
        }
        Check::Slice { axis, dimensions, .. } => {
            (ErrorCode::Index, slice([a, b, c], IndexedAxis { array, axis, dimensions, extent: d }))
        }
        Check::Shapes { dimensions, assigning } => {
            (ErrorCode::Shape, shapes(values, dimensions.into(), assigning))
        }
        Check::PatternLength => {
            let message = format!("the pattern is for {}, but the array has {b}", count(a, "element"));
            (ErrorCode::Shape, (message, "give one name for each element, or test `.len` first".into()))
        }
        Check::Overflow(operation, number) => (ErrorCode::Overflow, overflow(operation, number, a, b)),
        Check::DivisionByZero(operation, number) => {
            let message = format!("`{}` divides by zero", expression(operation, number.integer(a), 0));
            (ErrorCode::DivisionByZero, (message, "test that the divisor is not 0 first".into()))
        }
        Check::NegativePower => {
            let message = format!(
                "`{}` raises an integer to a negative power",
                expression(Arithmetic::Power, a.into(), b.into())
            );
            let help = "for a fraction, make the base a float: `float(x) ** n`";
            (ErrorCode::InvalidArgument, (message, help.into()))
        }
        Check::Conversion { from, to } => (ErrorCode::Conversion, conversion(from, to, a)),
        Check::NoValue => {
            let help = "test for a value with `if let x = … { … }`, or give a fallback with `??`";
            (ErrorCode::None, ("`!` needs a value, but found `none`".into(), help.into()))
        }
    };
    Wording { code: code.name(), message, help }
}

#[derive(Clone, Copy)]
struct IndexedAxis<'a> {
    array: &'a str,
    axis: u8,
    dimensions: u8,
    extent: i64,
}

impl IndexedAxis<'_> {
    /// What an index has to lie in.
    fn whole(self) -> String {
        match (self.dimensions, self.axis, self.extent) {
            (1, _, 0) => "an empty array".into(),
            (1, _, extent) => format!("an array of {}", count(extent, "element")),
            (2, 0, extent) => format!("an array of {}", count(extent, "row")),
            (2, _, extent) => format!("an array of {}", count(extent, "column")),
            (_, axis, extent) => format!("axis {axis}, whose extent is {extent}"),
        }
    }

    /// The expression that gives the extent.
    fn getter(self) -> String {
        let array = self.array;
        match (self.dimensions, self.axis) {
            (1, _) => format!("{array}.len"),
            (2, 0) => format!("{array}.rows"),
            (2, _) => format!("{array}.cols"),
            (_, axis) => format!("{array}.shape[{axis}]"),
        }
    }
}

fn index(index: i64, axis: IndexedAxis) -> (String, String) {
    let (extent, getter) = (axis.extent, axis.getter());
    let help = match index {
        _ if extent == 0 && axis.dimensions == 1 => {
            "assigning does not make an array longer: use `push`, or start from `zeros(n)` or `fill(x, n)`"
                .into()
        }
        _ if extent == 0 => format!("test that `{getter}` is not 0 first"),
        ..0 => {
            format!("a negative index does not count from the end: the last index is `{getter} - 1`")
        }
        _ if index == extent => {
            format!("indexes start at 0, so the last is {}; `0..{getter}` goes over all of them", extent - 1)
        }
        _ => format!("the indexes are 0 to {}", extent - 1),
    };
    (format!("index {index} is outside {}", axis.whole()), help)
}

fn slice([start, end, step]: [i64; 3], axis: IndexedAxis) -> (String, String) {
    let getter = axis.getter();
    let range = match step {
        1 => format!("the range {start}..{end}"),
        2.. => format!("the range ({start}..{end}).by({step})"),
        _ => format!("the reversed range that starts at {start}"),
    };
    let help = if start < 0 {
        format!("a negative index does not count from the end: the last `k` are `{getter} - k..`")
    } else {
        format!("a range is never cut to fit: end it at `min(end, {getter})`")
    };
    (format!("{range} reaches outside {}", axis.whole()), help)
}

fn shapes(values: [i64; CHECK_VALUES], dimensions: usize, assigning: bool) -> (String, String) {
    let [left, right] = [0, MAX_DIMENSIONS].map(|start| match &values[start..start + dimensions] {
        [length] => count(length, "element"),
        extents => format!("shape {extents:?}"),
    });
    if assigning {
        let help = "a slice keeps its shape: give it an array of that shape, or one element to repeat";
        return (format!("the slice has {left}, but the array put into it has {right}"), help.into());
    }
    let help = match dimensions {
        2 => "arithmetic goes element by element, so the shapes have to be equal; the matrix product is `@`",
        _ => "arithmetic goes element by element, so the shapes have to be equal",
    };
    (format!("one array has {left}, but the other has {right}"), help.into())
}

fn overflow(operation: Arithmetic, number: Number, a: i64, b: i64) -> (String, String) {
    let is_shift = matches!(operation, Arithmetic::ShiftLeft | Arithmetic::ShiftRight);
    let right = if is_shift { b.into() } else { number.integer(b) };
    let (name, written) = (number.name(), expression(operation, number.integer(a), right));
    if is_shift {
        let last = number.size() * 8 - 1;
        let help = format!("`{name}` can be shifted by 0 to {last} bits");
        return (format!("`{written}` shifts by {b} bits"), help);
    }
    let remedy = match (number, operation) {
        (Number::Int | Number::U64, Arithmetic::Add) => {
            "use a `float`, or `wrapping_add` if it is meant to wrap around"
        }
        (Number::Int | Number::U64, Arithmetic::Multiply) => {
            "use a `float`, or `wrapping_mul` if it is meant to wrap around"
        }
        (Number::U64, Arithmetic::Subtract) => {
            "compare the two first, or use `wrapping_sub` if it is meant to wrap around"
        }
        (Number::Int, _) | (Number::U64, Arithmetic::Power) => "use a `float` for larger numbers",
        _ => "convert with `int(x)` first",
    };
    (format!("`{written}` does not fit in `{name}`"), format!("{}; {remedy}", limits(number)))
}

fn conversion(from: Number, to: Number, bits: i64) -> (String, String) {
    let (name, float) = (to.name(), f64::from_bits(bits as u64));
    if from.is_float() && !float.is_finite() {
        let value = float.to_string().to_lowercase();
        let help =
            "it comes from an earlier step, such as a division by 0.0 or the root of a negative number";
        return (format!("{value} cannot be converted to `{name}`"), help.into());
    }
    let value = if from.is_float() { format!("{float:?}") } else { from.integer(bits).to_string() };
    (format!("{value} does not fit in `{name}`"), limits(to))
}

fn limits(number: Number) -> String {
    let range = match number {
        Number::Int => "about -9.2e18 to 9.2e18",

        Number::F32 => "about -3.4e38 to 3.4e38",
        Number::Float => "about -1.8e308 to 1.8e308",
        _ => &format!("{} to {}", number.range().start(), number.range().end()),
    };
    format!("`{}` holds {range}", number.name())
}

fn expression(operation: Arithmetic, a: i128, b: i128) -> String {
    let symbol = match operation {
        Arithmetic::Negate => return format!("-({a})"),
        Arithmetic::Abs => return format!("abs({a})"),
        Arithmetic::Power if a < 0 => return format!("({a}) ** {b}"),
        Arithmetic::Add => "+",
        Arithmetic::Subtract => "-",
        Arithmetic::Multiply => "*",
        Arithmetic::FloorDivide => "//",
        Arithmetic::Remainder => "%",
        Arithmetic::Power => "**",
        Arithmetic::ShiftLeft => "<<",
        Arithmetic::ShiftRight => ">>",
    };
    format!("{a} {symbol} {b}")
}
