//! Intervals of integers, and what each operation does to them.

use spmd_abi::MAX_EXTENT;

use crate::value::{Binary, Cell};

/// The integers from `low` to `high`, inclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Default for Interval {
    fn default() -> Interval {
        Interval::FULL
    }
}

impl Interval {
    pub const FULL: Interval = Interval::new(i64::MIN, i64::MAX);
    pub const NATURAL: Interval = Interval::new(0, i64::MAX);
    pub const BOOL: Interval = Interval::new(0, 1);
    pub const EXTENT: Interval = Interval::new(0, MAX_EXTENT);

    pub const fn new(low: i64, high: i64) -> Interval {
        Interval { low, high }
    }

    pub const fn point(value: i64) -> Interval {
        Interval::new(value, value)
    }

    pub fn of_cell(cell: Cell) -> Interval {
        match cell {
            Cell::U8 | Cell::U16 | Cell::U32 => Interval::new(0, (1 << (8 * cell.size())) - 1),
            Cell::I8 | Cell::I16 | Cell::I32 => {
                let half = 1 << (8 * cell.size() - 1);
                Interval::new(-half, half - 1)
            }
            _ => Interval::FULL,
        }
    }

    pub fn constant(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn contains(self, other: Interval) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn union(self, other: Interval) -> Interval {
        Interval::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// `None` if nothing is in both, which happens only in code that cannot be reached.
    pub fn intersection(self, other: Interval) -> Option<Interval> {
        let both = Interval::new(self.low.max(other.low), self.high.min(other.high));
        (both.low <= both.high).then_some(both)
    }

    /// Whether adding, subtracting or multiplying never overflows.
    pub fn always_fits(op: Binary, a: Interval, b: Interval) -> bool {
        let (low, high) = wide(op, a, b);
        i64::try_from(low).is_ok() && i64::try_from(high).is_ok()
    }

    /// The results of an integer operation. For two single values it is the one result.
    pub fn of_binary(op: Binary, a: Interval, b: Interval) -> Interval {
        use Binary::*;
        if let (Some(a), Some(b)) = (a.constant(), b.constant()) {
            return evaluate(op, a, b).map_or(Interval::FULL, Interval::point);
        }
        let test = |always: bool, never: bool| Interval::new(i64::from(always), i64::from(always || !never));
        let are_natural = a.low >= 0 && b.low >= 0;
        match op {
            Add | Subtract | Multiply => {
                let (low, high) = wide(op, a, b);
                Interval::new(saturate(low), saturate(high))
            }
            AddFits | SubtractFits | MultiplyFits => test(Interval::always_fits(op, a, b), false),
            FloorDivide | UnsignedDivide if b.low > 0 => {
                corners(a, b, |x, y| Some(x.div_euclid(y))).unwrap_or(Interval::FULL)
            }
            Remainder | UnsignedRemainder if b.low > 0 && a.low >= 0 => {
                Interval::new(0, a.high.min(b.high - 1))
            }
            Remainder | UnsignedRemainder if b.low > 0 => Interval::new(0, b.high - 1),
            And if are_natural => Interval::new(0, a.high.min(b.high)),
            And if b.low >= 0 => Interval::new(0, b.high),
            And if a.low >= 0 => Interval::new(0, a.high),
            Or if are_natural => Interval::new(a.low.max(b.low), all_bits(a.high | b.high)),
            Xor if are_natural => Interval::new(0, all_bits(a.high | b.high)),
            ShiftLeft if Interval::new(0, 62).contains(b) => {
                corners(a, b, |x, y| x.checked_mul(1 << y)).unwrap_or(Interval::FULL)
            }
            ShiftRight if Interval::new(0, 63).contains(b) => {
                corners(a, b, |x, y| Some(x >> y)).unwrap_or(Interval::FULL)
            }
            UnsignedShiftRight if a.low >= 0 && Interval::new(0, 63).contains(b) => {
                Interval::of_binary(ShiftRight, a, b)
            }
            MultiplyHigh if a.low >= 0 => Interval::new(0, a.high),
            UnsignedShiftRight if Interval::new(1, 63).contains(b) => {
                Interval::new(0, (u64::MAX >> b.low) as i64)
            }
            Min => Interval::new(a.low.min(b.low), a.high.min(b.high)),
            Max => Interval::new(a.low.max(b.low), a.high.max(b.high)),
            Equal => test(false, a.intersection(b).is_none()),
            NotEqual => test(a.intersection(b).is_none(), false),
            Less => test(a.high < b.low, a.low >= b.high),
            LessOrEqual => test(a.high <= b.low, a.low > b.high),
            Below => test(a.low >= 0 && a.high < b.low, a.high < 0 || a.low >= b.high),
            _ if op.is_test() => Interval::BOOL,
            _ => Interval::FULL,
        }
    }
}

/// An integer operation on constants. `None` where it is undefined, which a check before it prevents.
fn evaluate(op: Binary, a: i64, b: i64) -> Option<i64> {
    use Binary::*;
    let floor_divide =
        || a.checked_div(b).map(|quotient| quotient - i64::from(a % b != 0 && (a < 0) != (b < 0)));
    let count = u32::try_from(b).ok();
    match op {
        Add | WrappingAdd => Some(a.wrapping_add(b)),
        Subtract | WrappingSubtract => Some(a.wrapping_sub(b)),
        Multiply | WrappingMultiply => Some(a.wrapping_mul(b)),
        AddFits | SubtractFits | MultiplyFits => {
            Some(Interval::always_fits(op, Interval::point(a), Interval::point(b)).into())
        }
        FloorDivide | UnsignedDivide => floor_divide(),
        Remainder | UnsignedRemainder => {
            floor_divide().map(|quotient| a.wrapping_sub(quotient.wrapping_mul(b)))
        }
        And => Some(a & b),
        Or => Some(a | b),
        Xor => Some(a ^ b),
        ShiftLeft => a.checked_shl(count?),
        ShiftRight => a.checked_shr(count?),
        UnsignedShiftRight => (a as u64).checked_shr(count?).map(|bits| bits as i64),
        Min => Some(a.min(b)),
        Max => Some(a.max(b)),
        Equal => Some((a == b).into()),
        NotEqual => Some((a != b).into()),
        Less => Some((a < b).into()),
        LessOrEqual => Some((a <= b).into()),
        Below => Some(((a as u64) < b as u64).into()),
        _ => None,
    }
}

/// The true least and greatest sum, difference or product.
fn wide(op: Binary, a: Interval, b: Interval) -> (i128, i128) {
    let [a_low, a_high, b_low, b_high] = [a.low, a.high, b.low, b.high].map(i128::from);
    match op.family() {
        Some((Binary::Add, ..)) => (a_low + b_low, a_high + b_high),
        Some((Binary::Subtract, ..)) => (a_low - b_high, a_high - b_low),
        _ => {
            let products = [a_low * b_low, a_low * b_high, a_high * b_low, a_high * b_high];
            products.into_iter().fold((i128::MAX, i128::MIN), |(low, high), x| (low.min(x), high.max(x)))
        }
    }
}

/// The range of a function that is monotonic in each operand.
fn corners(a: Interval, b: Interval, apply: impl Fn(i64, i64) -> Option<i64>) -> Option<Interval> {
    let points = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
    points.into_iter().map(|(x, y)| apply(x, y).map(Interval::point)).reduce(|a, b| Some(a?.union(b?)))?
}

fn saturate(value: i128) -> i64 {
    value.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// Sets every bit below the highest one of a number that is not negative.
fn all_bits(value: i64) -> i64 {
    u64::MAX.checked_shr(value.leading_zeros()).unwrap_or(0) as i64
}
