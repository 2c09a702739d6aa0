//! Builds strings: interpolation, and appending.

use spmd_abi::{Site, Support};
use spmd_check::tree::{Spec, TextPart};
use spmd_check::types::Type;
use spmd_syntax::Span;

use super::emit::Passed;
use super::{Lowered, Lowerer};
use crate::value::Var;

/// A part of a string literal that has been evaluated: a value, and its format if it has one.
pub type Insertion = (Passed, Option<Passed>);

impl<'p> Lowerer<'_, 'p> {
    pub(super) fn interpolate(&mut self, parts: &'p [TextPart], span: Span) -> Lowered {
        let site = self.site(span);
        let (start, rest) = match parts {
            [TextPart::Literal(text), rest @ ..] => (self.text(text)?, rest),
            [TextPart::Value(value, None), rest @ ..] if self.concrete(&value.ty) == Type::Str => {
                (self.scalar(value)?, rest)
            }
            _ => (self.text("")?, parts),
        };
        if rest.is_empty() {
            return Ok(vec![start]);
        }
        let text = self.copies(&[start])[0];
        for part in rest {
            let insertion = self.insertion(part, site)?;
            self.insert(text, insertion, site)?;
        }
        Ok(vec![text.into()])
    }

    pub(super) fn insertion(&mut self, part: &'p TextPart, site: Site) -> Lowered<Insertion> {
        Ok(match part {
            TextPart::Literal(literal) => (Passed::Borrowed(Type::Str, vec![self.text(literal)?]), None),
            TextPart::Value(value, spec) => {
                (self.borrowed(value)?, spec.as_ref().map(|spec| self.format(spec, site)).transpose()?)
            }
        })
    }

    pub(super) fn insert(&mut self, text: Var, (value, format): Insertion, site: Site) -> Lowered {
        let support = match (&value, &format) {
            (_, Some(_)) => Support::AppendFormatted,
            (Passed::Borrowed(Type::Str, _), _) => Support::AppendStr,
            (Passed::Borrowed(ty, _), _) if *ty == Type::INT => Support::AppendInt,
            _ => Support::Append,
        };
        let passed: Vec<_> =
            [Passed::Inout(Type::Str, vec![text]), value].into_iter().chain(format).collect();
        self.support(support, &passed, &Type::Unit, site)
    }

    fn format(&mut self, Spec { format, width, precision }: &'p Spec, site: Site) -> Lowered<Passed> {
        let mut passed = vec![Passed::int(format.pack())];
        if width.is_none() && precision.is_none() {
            return Ok(passed.remove(0));
        }
        for (inserted, written) in [(width, format.width), (precision, format.precision.unwrap_or(0))] {
            passed.push(
                inserted
                    .as_ref()
                    .map_or(Ok(Passed::int(i64::from(written))), |count| self.borrowed(count))?,
            );
        }
        Ok(Passed::int(self.support(Support::SizeFormat, &passed, &Type::INT, site)?[0]))
    }
}
