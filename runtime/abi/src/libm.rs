//! The functions of one float that spmd takes from the `libm` crate. The checker knows their names, and compiled code calls them.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Libm {
    Acos,
    Asin,
    Atan,
    Cbrt,
    Cosh,
    Erf,
    Erfc,
    Expm1,
    Gamma,
    Lgamma,
    Log10,
    Log1p,
    Log2,
    Sinh,
    Tan,
}
