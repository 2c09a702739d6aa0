//! Makes programs of integer arithmetic near the ends of its range from a seed, and works out what they print.
//!
//! The passes decide from ranges which checks to drop, and this model shares nothing with them or with lowering.

use std::fmt::Write;

use fastrand::Rng;

const VARIABLES: usize = 5;
const TABLE: [i64; 7] = [3, -1, 4, i64::MAX, -5, 9, 0];
const ARITHMETIC: [&str; 11] = ["+", "-", "*", "//", "%", "**", "&", "|", "^", "<<", ">>"];
const FUNCTIONS: [&str; 4] = ["min", "max", "wrapping_add", "wrapping_mul"];
const COMPARISONS: [&str; 6] = ["==", "!=", "<", "<=", ">", ">="];

/// A value, or the code of the error that it ends in.
type Outcome<T = i64> = Result<T, &'static str>;

/// Some source, and what running it does.
struct Piece<T = i64>(String, Run<T>);

type Run<T> = Box<dyn Fn(&mut State) -> Outcome<T>>;

#[derive(Clone, Default)]
struct State {
    /// `v0`, `v1` and so on: the program's, then those of the enclosing loops.
    variables: Vec<i64>,
    printed: String,
}

#[derive(Clone, Copy)]
struct Integer {
    name: &'static str,
    bits: u32,
    least: i128,
}

const INT: Integer = Integer { name: "int", bits: 64, least: i64::MIN as i128 };
const COMPACT: [Integer; 7] = [
    Integer { name: "i8", bits: 8, least: i8::MIN as i128 },
    Integer { name: "i16", bits: 16, least: i16::MIN as i128 },
    Integer { name: "i32", bits: 32, least: i32::MIN as i128 },
    Integer { name: "u8", bits: 8, least: 0 },
    Integer { name: "u16", bits: 16, least: 0 },
    Integer { name: "u32", bits: 32, least: 0 },
    U64,
];
const U64: Integer = Integer { name: "u64", bits: 64, least: 0 };
/// Between an `int` and the `u64` that is 2⁶³ greater.
const BIAS: &str = "fn up(x: int) -> u64 { if x < 0 { u64(x - (1 << 63)) } else { u64(x) + (1 << 63) } }
fn down(x: u64) -> int { if x < 1 << 63 { int(x) + (1 << 63) } else { int(x - (1 << 63)) } }";

struct Generator {
    rng: Rng,
    variables: usize,
}

/// The source, what it prints, and the code of the error in its last statement if there is one.
pub fn program(seed: u64) -> (String, String, Option<&'static str>) {
    let mut generator = Generator { rng: Rng::with_seed(seed), variables: VARIABLES };
    let (mut source, mut state) =
        (format!("{BIAS}\nfn same(x: int) -> int {{ x }}\nlet table = {TABLE:?}\n"), State::default());
    for number in 0..VARIABLES {
        // The compiler knows the value, a range around it, or nothing.
        let value = generator.number();
        let forms = [format!("{value}"), format!("{value} + args.len % 4"), format!("int(\"{value}\")")];
        writeln!(source, "var v{number} = {}", generator.rng.choice(forms).unwrap()).unwrap();
        state.variables.push(value);
    }
    for _ in 0..100 {
        let (Piece(text, run), mut next) = (generator.statement(3), state.clone());
        if run(&mut next).is_ok() {
            writeln!(source, "{text}").unwrap();
            state = next;
        }
    }
    let Piece(last, run) = generator.statement(3);
    let error = run(&mut state).err();
    (source + &last, state.printed, error)
}

impl Generator {
    fn number(&mut self) -> i64 {
        let base = match self.rng.u32(..6) {
            0 => i64::MIN,
            1 | 2 => {
                self.rng.choice([1, -1]).unwrap()
                    << self.rng.choice([5, 6, 7, 8, 15, 16, 31, 32, 47, 62]).unwrap()
            }
            _ => self.rng.i64(0..5),
        };
        base.wrapping_add(self.rng.i64(-2..=2))
    }

    fn statement(&mut self, depth: u32) -> Piece<()> {
        match self.rng.u32(..if depth == 0 { 3 } else { 6 }) {
            0 => {
                let (target, Piece(text, value)) = (self.rng.usize(..VARIABLES), self.expression(2));
                piece(format!("v{target} = {text}"), move |s| {
                    value(s).map(|value| s.variables[target] = value)
                })
            }
            1 | 2 => {
                let Piece(text, value) = self.expression(3);
                piece(format!("print({text})"), move |s| {
                    value(s).map(|value| s.printed += &format!("{value}\n"))
                })
            }
            3 | 4 => {
                let (condition, then, otherwise) = (self.condition(1), self.body(depth), self.body(depth));
                choice(condition, then, otherwise)
            }
            _ => self.repetition(depth),
        }
    }

    fn body(&mut self, depth: u32) -> Piece<()> {
        let [Piece(a, first), Piece(b, second)] = [self.statement(depth - 1), self.statement(0)];
        piece(format!("{a}\n{b}"), move |s| first(s).and_then(|()| second(s)))
    }

    fn repetition(&mut self, depth: u32) -> Piece<()> {
        let (Piece(from, start), length) = (self.expression(1), self.rng.i64(-1..7));
        let (step, is_reversed) = (self.rng.choice([1, 1, 1, 2, 3]).unwrap(), self.rng.u32(..4) == 0);
        let name = self.variables;
        self.variables += 1;
        let Piece(text, body) = self.body(depth);
        self.variables -= 1;
        // A reversed range ends below its last integer.
        let least = if is_reversed { i64::MIN + 3 } else { i64::MIN };
        let (from, reversed) =
            (format!("max({from}, {least})"), if is_reversed { ".reversed()" } else { "" });
        let head = format!("for v{name} in ({from}..{from} + {length}).by({step}){reversed}");
        piece(format!("{head} {{\n{text}\n}}"), move |s| {
            let start = start(s)?.max(least);
            let mut turns: Vec<i64> = (start..INT.apply("+", start, length)?).step_by(step).collect();
            if is_reversed {
                turns.reverse();
            }
            turns.into_iter().try_for_each(|turn| {
                s.variables.push(turn);
                body(s).map(|()| s.variables.truncate(name))
            })
        })
    }

    fn condition(&mut self, depth: u32) -> Piece<bool> {
        if depth > 0 && self.rng.bool() {
            let [Piece(a, left), Piece(b, right)] = [(); 2].map(|()| self.condition(0));
            return match self.rng.bool() {
                true => piece(format!("{a} and {b}"), move |s| Ok(left(s)? && right(s)?)),
                false => piece(format!("{a} or not ({b})"), move |s| Ok(left(s)? || !right(s)?)),
            };
        }
        let op = self.rng.choice(COMPARISONS).unwrap();
        let [Piece(a, left), Piece(b, right)] = [self.expression(1), self.expression(0)];
        piece(format!("{a} {op} {b}"), move |s| {
            let order = left(s)?.cmp(&right(s)?);
            Ok(match op {
                "==" => order.is_eq(),
                "!=" => order.is_ne(),
                "<" => order.is_lt(),
                "<=" => order.is_le(),
                ">" => order.is_gt(),
                _ => order.is_ge(),
            })
        })
    }

    fn variable(&mut self) -> Piece {
        let number = if self.rng.bool() { self.variables - 1 } else { self.rng.usize(..self.variables) };
        piece(format!("v{number}"), move |s| Ok(s.variables[number]))
    }

    fn expression(&mut self, depth: u32) -> Piece {
        if depth == 0 || self.rng.u32(..4) == 0 {
            let value = self.number();
            return if self.rng.bool() {
                self.variable()
            } else {
                piece(format!("({value})"), move |_| Ok(value))
            };
        }
        let [Piece(a, left), Piece(b, right)] = [(); 2].map(|()| self.expression(depth - 1));
        let op = self.rng.choice(ARITHMETIC).unwrap();
        match self.rng.u32(..16) {
            0 => piece(format!("(-({a}))"), move |s| INT.apply("-", 0, left(s)?)),
            1 => piece(format!("abs({a})"), move |s| INT.fit(i128::from(left(s)?).abs())),
            2 => piece(format!("table[{a}]"), move |s| {
                usize::try_from(left(s)?).ok().and_then(|at| TABLE.get(at).copied()).ok_or("index")
            }),
            3 => choice(self.condition(0), Piece(a, left), Piece(b, right)),
            4 | 5 => {
                let name = self.rng.choice(FUNCTIONS).unwrap();
                piece(format!("{name}({a}, {b})"), move |s| INT.apply(name, left(s)?, right(s)?))
            }
            6 | 7 => {
                // A literal would take the compact type, and be refused if it does not fit.
                let ty @ Integer { name, .. } = self.rng.choice(COMPACT).unwrap();
                piece(format!("int({name}(same({a})) {op} {name}(same({b})))"), move |s| {
                    let convert = |value: i64| ty.fit(value.into()).or(Err("conversion"));
                    ty.apply(op, convert(left(s)?)?, convert(right(s)?)?)
                })
            }
            8 => {
                let op = if self.rng.bool() { op } else { self.rng.choice(FUNCTIONS).unwrap() };
                let (is_large, is_function) = (self.rng.bool(), FUNCTIONS.contains(&op));
                let b = if is_large { format!("up({b})") } else { format!("u64(same({b}))") };
                let text = if is_function {
                    format!("down({op}(up({a}), {b}))")
                } else {
                    format!("down(up({a}) {op} {b})")
                };
                piece(text, move |s| {
                    let (a, b) = (i128::from(left(s)?) - INT.least, i128::from(right(s)?));
                    let b = if is_large { b - INT.least } else { U64.fit(b).or(Err("conversion"))?.into() };
                    INT.fit(U64.exactly(op, a, b)? + INT.least)
                })
            }
            _ => piece(format!("({a} {op} {b})"), move |s| INT.apply(op, left(s)?, right(s)?)),
        }
    }
}

impl Integer {
    fn apply(self, op: &str, a: i64, b: i64) -> Outcome {
        INT.fit(self.exactly(op, a.into(), b.into())?).or(Err("conversion"))
    }

    fn exactly(self, op: &str, a: i128, b: i128) -> Outcome<i128> {
        let quotient = || (a * b.signum()).div_euclid(b.abs());
        let result = match op {
            "//" | "%" if b == 0 => return Err("division-by-zero"),
            "**" if b < 0 => return Err("invalid-argument"),
            "<<" | ">>" if !(0..self.bits.into()).contains(&b) => return Err("overflow"),
            "+" => a + b,
            "-" => a - b,
            "*" => a.checked_mul(b).ok_or("overflow")?,
            "//" => quotient(),
            "%" => a - quotient() * b,
            // Of a large exponent only the parity matters, and that it overflows with most bases.
            "**" => a.checked_pow(b.min(64 + b % 2) as u32).ok_or("overflow")?,
            "&" => a & b,
            "|" => a | b,
            "^" => a ^ b,
            "<<" => self.wrap(a << b),
            ">>" => a >> b,
            "min" => a.min(b),
            "max" => a.max(b),
            "wrapping_add" => self.wrap(a + b),
            _ => self.wrap(a.wrapping_mul(b)),
        };
        self.fit(result).map(|_| result)
    }

    fn wrap(self, value: i128) -> i128 {
        value.wrapping_sub(self.least).rem_euclid(1 << self.bits) + self.least
    }

    fn fit(self, value: i128) -> Outcome {
        if self.wrap(value) == value { Ok(value as i64) } else { Err("overflow") }
    }
}

fn piece<T>(text: String, run: impl Fn(&mut State) -> Outcome<T> + 'static) -> Piece<T> {
    Piece(text, Box::new(run))
}

fn choice<T: 'static>(
    Piece(c, holds): Piece<bool>,
    Piece(a, then): Piece<T>,
    Piece(b, otherwise): Piece<T>,
) -> Piece<T> {
    piece(
        format!("(if {c} {{\n{a}\n}} else {{\n{b}\n}})"),
        move |s| if holds(s)? { then(s) } else { otherwise(s) },
    )
}
