//! The float functions that have no instruction, and no code in the library. They give the same bits on every machine.

use spmd_abi::Libm;
use spmd_ir::value::{Binary, Rvalue, Unary};

macro_rules! c_function {
    ($function:path, $($name:ident),*) => {{
        extern "C" fn function($($name: f64),*) -> f64 {
            $function($($name),*)
        }
        function as *const ()
    }};
}

/// That of a C function of one or two `f64`s.
pub fn address(value: &Rvalue) -> *const () {
    match value {
        Rvalue::Unary(Unary::Libm(function), _) => match function {
            Libm::Acos => c_function!(libm::acos, x),
            Libm::Asin => c_function!(libm::asin, x),
            Libm::Atan => c_function!(libm::atan, x),
            Libm::Cbrt => c_function!(libm::cbrt, x),
            Libm::Cosh => c_function!(libm::cosh, x),
            Libm::Erf => c_function!(libm::erf, x),
            Libm::Erfc => c_function!(libm::erfc, x),
            Libm::Expm1 => c_function!(libm::expm1, x),
            Libm::Gamma => c_function!(libm::tgamma, x),
            Libm::Lgamma => c_function!(libm::lgamma, x),
            Libm::Log10 => c_function!(libm::log10, x),
            Libm::Log1p => c_function!(libm::log1p, x),
            Libm::Log2 => c_function!(libm::log2, x),
            Libm::Sinh => c_function!(libm::sinh, x),
            Libm::Tan => c_function!(libm::tan, x),
        },
        Rvalue::Binary(Binary::Atan2, ..) => c_function!(libm::atan2, y, x),
        Rvalue::Binary(Binary::Hypot, ..) => c_function!(libm::hypot, x, y),
        Rvalue::Binary(Binary::FloatFloorDivide, ..) => floor_divide as *const (),
        Rvalue::Binary(Binary::FloatRemainder, ..) => remainder as *const (),
        _ => unreachable!("`{value}` is not a function of Rust's"),
    }
}

/// It has the divisor's sign.
extern "C" fn remainder(a: f64, b: f64) -> f64 {
    match truncated_remainder(a, b) {
        0.0 => 0.0_f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    }
}

/// The quotient that goes with [`remainder`]. Flooring `a / b` would be one too high where that rounds up to a whole number.
extern "C" fn floor_divide(a: f64, b: f64) -> f64 {
    let (plain, rest) = (a / b, truncated_remainder(a, b));
    if rest.is_nan() {
        return plain;
    }
    let quotient = ((a - rest) / b).round() - f64::from(rest != 0.0 && (rest < 0.0) != (b < 0.0));
    if quotient == 0.0 { quotient.copysign(plain) } else { quotient }
}

/// `a % b` but for the sign of a zero, without the long division that it takes in software.
fn truncated_remainder(a: f64, b: f64) -> f64 {
    let (size, divisor) = (a.abs(), b.abs());
    let quotient = size / divisor;
    if !(quotient < 2f64.powi(52) && divisor.is_finite()) {
        return a % b;
    }
    // Rounding has made the quotient one too large at most, and both steps are exact.
    let rest = (-(quotient as i64 as f64)).mul_add(divisor, size);
    (if rest < 0.0 { rest + divisor } else { rest }).copysign(a)
}

#[cfg(test)]
mod tests {
    use super::truncated_remainder;

    #[test]
    fn the_quick_remainder_is_exact() {
        let sizes = [
            0.0,
            5e-324,
            1e-310,
            0.1,
            0.3,
            1.0 / 3.0,
            1.0,
            2.5,
            6.3,
            1e15,
            4.6e15,
            1e300,
            f64::INFINITY,
            f64::NAN,
        ];
        let values = sizes.iter().flat_map(|&x| (1..40).map(move |k| x * f64::from(k)));
        let values: Vec<f64> = values.flat_map(|x| [x, -x, x.next_up(), x.next_down()]).collect();
        for (&a, &b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
            let (quick, exact) = (truncated_remainder(a, b), a % b);
            assert!(quick == exact || (quick.is_nan() && exact.is_nan()), "{a} % {b}");
        }
    }
}
