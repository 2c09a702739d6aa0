//! Reads what a run was started with: the options among its arguments, and its environment.

use spmd_abi::{ErrorCode, Kind, Primitive};
use spmd_value::{Error, Result, Value, ValueRef, quote_text};

use super::text::parse_number;
use crate::bind::ResultType;
use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![option, env];

fn option(rank: &Rank, name: &str, default: ValueRef<'_>) -> Result<Value> {
    if name.is_empty() || name.starts_with('-') || name.contains('=') {
        let message = format!("{} cannot be the name of an option", quote_text(name));
        return Err(Error::new(ErrorCode::InvalidArgument, message)
            .with_help(r#"`option("steps", 10)` reads `--steps`"#));
    }
    let (ty, mut arguments) = (default.ty(), rank.args().iter());
    let is_flag = matches!(ty.kind, Kind::Bool);
    let refusal =
        |problem: &str| Error::new(ErrorCode::Conversion, format!("the option `--{name}` {problem}"));
    let mut given = None;
    while let Some(argument) = arguments.next() {
        let Some(rest) = argument.strip_prefix("--").and_then(|rest| rest.strip_prefix(name)) else {
            continue;
        };
        given = match rest.strip_prefix('=') {
            Some(_) if is_flag => {
                return Err(refusal("takes no value").with_help("give it alone, or leave it out"));
            }
            Some(value) => Some(value),
            None if !rest.is_empty() => continue,
            None if is_flag => Some(""),
            None => Some(arguments.next().ok_or_else(|| refusal("has no value after it"))?.as_str()),
        };
    }
    match (&ty.kind, given) {
        (Kind::Bool, _) => Value::new(ty, given.is_some()),
        (_, None) => Ok(default.to_owned()),
        (Kind::Str, Some(text)) => Value::new(ty, text),
        (_, Some(text)) => parse_number(ResultType(ty), text).map_err(|error| {
            refusal(&format!("has a bad value: {error}"))
                .with_help(format!("it takes a value of type `{}`, as its default of {default} is", ty.name))
        }),
    }
}

fn env(name: &str) -> Result<Option<String>> {
    let refusal = |_| {
        let message = format!("the environment variable {} is not UTF-8 text", quote_text(name));
        Error::new(ErrorCode::Conversion, message)
    };
    std::env::var_os(name).map(|value| value.into_string().map_err(refusal)).transpose()
}
