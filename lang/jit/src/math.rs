//! The float functions that have no instruction. Compiled code widens an `f32` to call them.

use spmd_ir::value::{Binary, Unary};

pub type OfOne = extern "C" fn(f64) -> f64;
pub type OfTwo = extern "C" fn(f64, f64) -> f64;

macro_rules! c_function {
    (|$($name:ident),*| $body:expr) => {{
        extern "C" fn function($($name: f64),*) -> f64 {
            $body
        }
        function
    }};
}

pub fn unary(op: Unary) -> Option<OfOne> {
    Some(match op {
        Unary::Exp => c_function!(|x| x.exp()),
        Unary::Log => c_function!(|x| x.ln()),
        Unary::Log2 => c_function!(|x| x.log2()),
        Unary::Sin => c_function!(|x| x.sin()),
        Unary::Cos => c_function!(|x| x.cos()),
        Unary::Tan => c_function!(|x| x.tan()),
        _ => return None,
    })
}

pub fn binary(op: Binary) -> Option<OfTwo> {
    Some(match op {
        Binary::FloatFloorDivide => floor_divide,
        Binary::FloatRemainder => remainder,
        Binary::FloatPower => c_function!(|x, y| x.powf(y)),
        Binary::Atan2 => c_function!(|y, x| y.atan2(x)),
        Binary::Hypot => c_function!(|x, y| x.hypot(y)),
        _ => return None,
    })
}

/// It has the divisor's sign.
extern "C" fn remainder(a: f64, b: f64) -> f64 {
    match a % b {
        0.0 => 0.0_f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    }
}

/// The quotient that goes with [`remainder`]. Flooring `a / b` would be one too high where that rounds up to a whole number.
extern "C" fn floor_divide(a: f64, b: f64) -> f64 {
    let (plain, rest) = (a / b, a % b);
    if rest.is_nan() {
        return plain;
    }
    let quotient = ((a - rest) / b).round() - f64::from(rest != 0.0 && (rest < 0.0) != (b < 0.0));
    if quotient == 0.0 { quotient.copysign(plain) } else { quotient }
}
