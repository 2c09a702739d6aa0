//! What an operation asks of a type. It is judged at once, and again at the end if the type was not yet known.

use spmd_abi::Format;
use spmd_syntax::{Diagnostic, Span, error};

use super::BodyChecker;
use super::mismatch::OPTIONAL_HELP;
use crate::bounds::Bound;
use crate::library::LangItem;
use crate::types::Type;
use crate::unify::UnknownKind;

pub(super) struct Requirement {
    ty: Type,
    need: Need,
    span: Span,
}

pub(super) enum Need {
    /// The bound of a type parameter of what is named.
    Bound(Bound, String),
    /// Of the operands of the named operator or math function.
    Operand(OperandClass, &'static str),
    Printable,
    Format(Format),
    /// By the conversion to the named number type, which may have been taken to give a single one.
    Convertible {
        name: &'static str,
        single: bool,
    },
    /// As the value of a statement, with what to do about it otherwise.
    Droppable(Option<String>),
}

/// The operands that an operation takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OperandClass {
    /// This, or an array of it.
    Elements(Bound),
    /// Only this.
    Whole(Bound),
    /// As for `+`: what is `Additive`, arrays of that, and strings.
    Addable,
    /// As for `/`: what is `Real` or `complex`, and arrays of that.
    Fractional,
    /// As for `min`: what is `Ordered`, and arrays of numbers.
    Extreme,
}

impl BodyChecker<'_> {
    /// Gives false if the type is already known to fall short, which is then reported.
    pub(super) fn require(&mut self, ty: &Type, need: Need, span: Span) -> bool {
        // A literal that has to be an integer stays one, even if its statement goes on to ask for a float.
        match need {
            Need::Bound(bound, _)
            | Need::Operand(OperandClass::Elements(bound) | OperandClass::Whole(bound), _)
                if bound.implies(Bound::Key) =>
            {
                self.types.narrow(ty, UnknownKind::Whole);
            }
            Need::Bound(Bound::Real, _) => self.types.narrow(ty, UnknownKind::Fraction),
            _ => {}
        }
        let resolved = self.types.resolve(ty);
        if !self.fulfils(&resolved, &need) {
            self.report(self.shortfall(ty, &need, span));
            return false;
        }
        if resolved.contains(&|part| matches!(part, Type::Unknown(_))) {
            self.requirements.push(Requirement { ty: resolved, need, span });
        }
        true
    }

    /// Judges what was left open, now that nothing more will be learnt.
    pub(super) fn review_requirements(&mut self) {
        for Requirement { ty, need, span } in std::mem::take(&mut self.requirements) {
            let drops_unknown =
                matches!(need, Need::Droppable(_)) && self.types.is_open(&ty) && !self.incomplete;
            if drops_unknown || !self.fulfils(&self.types.resolve(&ty), &need) {
                self.report(self.shortfall(&ty, &need, span));
                self.types.poison(&ty);
            }
        }
    }

    fn fulfils(&self, ty: &Type, need: &Need) -> bool {
        let meets = |ty: &Type, bound| self.items.meets(ty, bound, self.types.generics());
        let element = element_of(ty);
        match need {
            _ if matches!(ty, Type::Unknown(_) | Type::Error) => true,
            Need::Bound(bound, _) | Need::Operand(OperandClass::Whole(bound), _) => meets(ty, *bound),
            Need::Operand(OperandClass::Elements(bound), _) => meets(element, *bound),
            Need::Operand(OperandClass::Addable, _) => *ty == Type::Str || meets(element, Bound::Additive),
            Need::Operand(OperandClass::Fractional, _) => {
                *element == Type::Complex || meets(element, Bound::Real)
            }
            Need::Operand(OperandClass::Extreme, _) => {
                meets(ty, Bound::Ordered) || meets(element, Bound::Number)
            }
            Need::Printable => meets(ty, Bound::Data),
            Need::Format(format) => match (ty, format.kind) {
                (_, None) => true,
                (Type::Array(inner, _) | Type::Optional(inner), _) => self.fulfils(inner, need),
                (Type::Tuple(parts), _) => parts.iter().all(|part| self.fulfils(part, need)),
                (_, Some(b's')) => matches!(ty, Type::Str),
                (Type::Named(..), Some(kind)) => {
                    meets(ty, Bound::Numbers) && (!b"dxb".contains(&kind) || meets(ty, Bound::Key))
                }
                (_, Some(b'd' | b'x' | b'b')) => meets(ty, Bound::Integer),
                _ => meets(ty, Bound::Arithmetic),
            },
            Need::Convertible { single: true, .. } if ty != element => false,
            Need::Convertible { .. } => {
                matches!(element, Type::Bool | Type::Str) || meets(element, Bound::Number)
            }
            Need::Droppable(_) => match ty {
                Type::Unit | Type::Optional(_) => true,
                Type::Array(inner, _) => matches!(**inner, Type::Unit | Type::Unknown(_) | Type::Error),
                _ => matches!(
                    self.items.lang.arguments(ty, LangItem::Request),
                    Some([Type::Unit | Type::Unknown(_) | Type::Error])
                ),
            },
        }
    }

    fn shortfall(&self, ty: &Type, need: &Need, span: Span) -> Diagnostic {
        let ty = self.types.presume(ty);
        let text = self.text(&ty);
        let (message, bound) = match need {
            Need::Droppable(help) => {
                let label = if text == "_" { String::new() } else { format!("this gives `{text}`") };
                let is_open = ty.contains(&|part| matches!(part, Type::Unknown(_)));
                let annotation = if is_open { format!(": {}", self.example(&ty)) } else { String::new() };
                let diagnostic = error!("type", "this value is not used").label(span, label);
                let on_purpose = format!("`let _{annotation} = …` drops a value on purpose");
                return diagnostic
                    .note(on_purpose)
                    .help(help.clone().unwrap_or(format!("give it a name with `let x{annotation} = …`")));
            }
            Need::Format(format) => {
                let kind = char::from(format.kind.unwrap_or(b'?'));
                let (takes, bound) = match kind {
                    'd' | 'x' | 'b' => ("integers", None),
                    's' => ("strings", None),
                    _ => ("numbers", Some(Bound::Number)),
                };
                (format!("the format `{kind}` is for {takes}, not `{text}`"), bound)
            }
            Need::Printable => (format!("`{text}` cannot be printed"), Some(Bound::Data)),
            Need::Convertible { name, single: true } if matches!(ty, Type::Array(..)) => {
                return error!("type", "`{name}` has to know here that this is an array")
                    .label(span, format!("this only turns out to be `{text}` later"))
                    .help("write its type where it is declared");
            }
            Need::Convertible { name, .. } => (
                format!("`{name}` takes a number, a `bool`, a string or an array of those, not `{text}`"),
                Some(Bound::Number),
            ),
            Need::Bound(Bound::Key, _)
                if self.bound_help(&ty, Bound::Key).is_none()
                    && self.items.meets(&ty, Bound::Data, self.types.generics()) =>
            {
                return error!("type", "the keys of a map or set cannot be `{text}`")
                    .at(span)
                    .help("a key holds no floats, since they are rounded: make it an `int`, as in `int(round(x * 1000))`");
            }
            Need::Bound(bound, name) => {
                (format!("`{name}` needs {}, not `{text}`", bound.meaning()), Some(*bound))
            }
            Need::Operand(operand, name) => {
                let bound = match operand {
                    OperandClass::Elements(bound) | OperandClass::Whole(bound) => *bound,
                    OperandClass::Extreme => Bound::Ordered,
                    OperandClass::Addable | OperandClass::Fractional => Bound::Number,
                };
                (format!("`{name}` does not work on `{text}`"), Some(bound))
            }
        };
        let mut diagnostic = Diagnostic::error("type", message).at(span);
        diagnostic.help = self.operand_help(&ty, need).or_else(|| self.bound_help(&ty, bound?));
        diagnostic
    }

    fn operand_help(&self, ty: &Type, need: &Need) -> Option<String> {
        if let (Need::Convertible { .. }, Type::Optional(payload)) = (need, ty) {
            return matches!(element_of(payload), Type::Str | Type::Bool).then(|| OPTIONAL_HELP.into());
        }
        let Need::Operand(operand, name) = need else { return None };
        let element = element_of(ty);
        let help = match (element, operand, *name) {
            (Type::Parameter(_), OperandClass::Fractional | OperandClass::Elements(Bound::Real), _)
                if self.items.meets(element, Bound::Number, self.types.generics()) =>
            {
                return Some(format!(
                    "`{}` may be an integer or a float, which differ here: write `float(x)`",
                    self.text(element)
                ));
            }
            (Type::Bool, _, "&" | "|" | "^" | "~") => "on `bool`, write `and`, `or`, `!=` or `not`",
            (Type::Bool, OperandClass::Addable | OperandClass::Elements(_), _) => {
                "count with `int(…)`, which gives 0 or 1"
            }
            (Type::Tuple(_) | Type::Named(..), OperandClass::Elements(Bound::Floats), _) => {
                "a tuple or a struct has `/` only if all its parts are floats"
            }
            (Type::Tuple(_) | Type::Named(..), _, "+" | "-" | "*" | "/")
                if ty == element
                    && self.held_by(ty).is_none()
                    && !self.items.lang.is(ty, LangItem::Range)
                    && self.items.meets(ty, Bound::Data, self.types.generics()) =>
            {
                "a tuple, or a struct of your own, has arithmetic only if all its parts are numbers"
            }
            (Type::Str, _, "*") => "repeat a string with `.repeat(n)`",
            (Type::Str, _, "%") => "a string inserts what stands in braces: `\"x is {x:.2f}\"`",
            (_, _, "^") if ty == element => "`^` is exclusive or, on integers; a power is `**`",
            (_, OperandClass::Addable, _) if ty != element => {
                "`+` adds numbers element by element; `concat([a, b])` joins arrays"
            }
            (_, OperandClass::Whole(Bound::Ordered | Bound::Integer), _) if ty != element => {
                "it takes single values: go through the array with `.map(f)` or a comprehension"
            }
            _ => return None,
        };
        Some(help.into())
    }

    /// Names the part of `ty` that keeps it from meeting the bound, where that helps.
    fn bound_help(&self, ty: &Type, bound: Bound) -> Option<String> {
        let generics = self.types.generics();
        if let Type::Optional(payload) = ty
            && self.items.meets(element_of(payload), bound, generics)
        {
            return Some(OPTIONAL_HELP.into());
        }
        let mut culprit = None;
        ty.visit(&mut |part| {
            let at_fault = match part {
                Type::Parameter(_) => {
                    !self.items.meets(part, bound, generics)
                        && !self.items.meets(part, Bound::Dimensions, generics)
                }
                Type::Function(..) => bound == Bound::Data,
                Type::Named(id, _) => {
                    bound == Bound::Data && !self.items.definition(*id).bounds.contains(&bound)
                }
                _ => false,
            };
            culprit = culprit.take().or(at_fault.then(|| part.clone()));
        });
        let culprit = culprit?;
        let text = self.text(&culprit);
        Some(match culprit {
            Type::Parameter(_) => {
                let usual = [Bound::Data, Bound::Ordered, Bound::Number]
                    .into_iter()
                    .find(|usual| usual.implies(bound));
                format!(
                    "say what `{text}` can be where it is declared: `<{text}: {}>`",
                    usual.unwrap_or(bound).name()
                )
            }
            Type::Named(id, ref arguments) => {
                let fields = self.items.visible_fields(id, false);
                let mut fields = fields.map(|(_, field)| (&field.name, field.ty.substitute(arguments)));
                match fields.find(|(_, ty)| !self.items.meets(ty, bound, generics)) {
                    Some((name, ty)) => {
                        format!("the field `{name}` of `{text}` is `{}`, which is not data", self.text(&ty))
                    }
                    None if self.items.definition(id).is_enum => {
                        format!("a variant of `{text}` holds something that is not data")
                    }
                    None if let Some((_, advice)) = self.held_by(&culprit) => advice.into(),
                    None => format!("`{text}` is a handle: it names something that only this rank has"),
                }
            }
            _ => "a function is not data; to call it, add brackets".into(),
        })
    }
}

/// The type of an array's elements, and any other type itself.
pub(super) fn element_of(ty: &Type) -> &Type {
    match ty {
        Type::Array(element, _) => element,
        _ => ty,
    }
}
