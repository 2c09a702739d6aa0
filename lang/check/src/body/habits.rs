//! Catches habits from C and Python that would otherwise compile, or get advice that makes them compile, and then do
//! something else than was meant.

use spmd_syntax::{Diagnostic, Span, ast, error};

use super::BodyChecker;
use super::arguments::CallSyntax;
use crate::display::brief;
use crate::foreign;
use crate::tree::{Expr, ExprKind, FunctionId};
use crate::types::Type;

/// A conversion of `printf`, such as `%5.2f`.
struct Placeholder {
    /// In bytes, after the `%`.
    length: usize,
    /// What stands for it after the value in `{value:spec}`.
    spec: String,
}

impl BodyChecker<'_> {
    /// The report on an array's method that is called as its namesake in Python or NumPy is.
    pub(super) fn called_as_in_python(&self, id: FunctionId, site: CallSyntax) -> Option<Diagnostic> {
        let signature = self.items.signature(id);
        let Some(Type::Array(..)) = signature.owner() else { return None };
        let name = signature.name();
        let is_literal = |value: &ast::Expr| {
            matches!(value.kind, ast::ExprKind::Bool(_) | ast::ExprKind::Integer(_) | ast::ExprKind::Text(_))
        };
        let (message, help) = match (name, site.arguments) {
            ("sum" | "mean" | "min" | "max", [_]) => {
                ("takes no arguments", format!("along an axis of a matrix, write `.{name}_axis(axis)`"))
            }
            ("any" | "all", []) => {
                ("takes a test", format!("of an array of `bool`, write `.{name}(fn(x) {{ x }})`"))
            }
            ("count", []) => ("takes a test", "the number of items is `.len`".into()),
            ("count", [only]) if is_literal(&only.value) => {
                ("takes a test", format!("write `.count(fn(x) {{ x == {} }})`", brief(&only.value)))
            }
            _ => return None,
        };
        Some(error!("type", "`{name}` {message}").at(site.brackets).help(help))
    }

    /// The report on a call such as `irecv(&buffer, source)`. Without its `&`, the buffer would become the source.
    pub(super) fn buffer_given(&self, id: FunctionId, site: CallSyntax) -> Option<Diagnostic> {
        let signature = self.items.signature(id);
        let starts_with_source =
            signature.syntax().parameters.get(1).is_some_and(|first| first.name.text == "source");
        let is_no_rank = |first: &ast::Argument| {
            let ast::ExprKind::Name(name) = &first.value.kind else { return false };
            let Some(ty) = self.locals.type_of(name) else {
                return false;
            };
            match self.types.head(&ty) {
                Type::Array(..) | Type::Str | Type::Complex | Type::Tuple(_) | Type::Named(..) => true,
                // Alone, a float is more likely a rank that has been worked out.
                Type::FLOAT => site.arguments.len() > 1 && !self.locals.is_quotient(name),
                _ => false,
            }
        };
        // Where C has two buffers, the one that it fills is the second.
        let buffer = site.arguments.iter().rfind(|argument| argument.inout).or(site
            .arguments
            .first()
            .filter(|first| starts_with_source && first.name.is_none() && is_no_rank(first)))?;
        let help = foreign::without_buffer(self.items, id, &brief(&buffer.value))?;
        let code = if buffer.inout { "mutability" } else { "type" };
        let diagnostic = error!(code, "`{}` takes no buffer to fill", signature.name());
        Some(diagnostic.at(buffer.span).help(help))
    }

    /// Reports `[x] * n`, which repeats in Python. Gives true if it is an error, since `x` cannot be multiplied.
    pub(super) fn refuse_repetition(&mut self, operands: &[Expr; 2], span: Span) -> bool {
        let (item, count) = match operands {
            [Expr { kind: ExprKind::Array(items), .. }, count]
            | [count, Expr { kind: ExprKind::Array(items), .. }]
                if items.len() == 1 =>
            {
                (&items[0], count)
            }
            _ => return false,
        };
        if !self.is_integer(&count.ty) || self.dimensions(count).is_some() {
            return false;
        }
        let help = match item.kind {
            ExprKind::Integer(value) => format!("to repeat it `n` times, write `fill({value}, n)`"),
            ExprKind::Float(value) => format!("to repeat it `n` times, write `fill({value:?}, n)`"),
            _ => "to repeat `x`, write `fill(x, n)`".into(),
        };
        let message = "`*` multiplies the elements of an array, and does not repeat them";
        match self.types.head(&item.ty) {
            Type::Bool
            | Type::Str
            | Type::Optional(_)
            | Type::Array(..)
            | Type::Tuple(_)
            | Type::Named(..)
                if self.dimensions(item).is_some() || !self.has_parts(item) =>
            {
                let label = format!("a `{}` cannot be multiplied", self.text(&item.ty));
                self.report(Diagnostic::error("type", message).label(span, label).help(help));
                true
            }
            _ => {
                self.warn(
                    Diagnostic::warning("habit", message).label(span, "this has one element").help(help),
                );
                false
            }
        }
    }

    /// Warns of `print("%d", x)`.
    pub(super) fn warn_of_placeholders(&mut self, id: FunctionId, site: CallSyntax) {
        let signature = self.items.signature(id);
        let prints = signature.syntax().parameters.last().is_some_and(|last| last.rest)
            && signature.parameters.last() == Some(&Type::Str);
        let [ast::Argument { value: ast::Expr { kind: ast::ExprKind::Text(parts), span }, .. }, values @ ..] =
            site.arguments
        else {
            return;
        };
        let ([ast::TextPart::Literal(text)], true) = (&parts[..], prints && !values.is_empty()) else {
            return;
        };
        let Some(inserting) = with_insertions(text, values) else { return };
        let name = signature.name();
        let warning = Diagnostic::warning("habit", format!("`{name}` does not fill in `%` placeholders"))
            .label(*span, "this is printed as it stands, and the values after it")
            .help(format!("a string inserts what stands in braces: `{inserting}`"));
        self.warn(warning);
    }

    fn warn(&mut self, warning: Diagnostic) {
        if self.output.findings.warns(warning.labels[0].span.file) {
            self.output.findings.report(warning);
        }
    }
}

/// The string literal that shows `values` as `printf` would with this format, if that has any placeholder.
fn with_insertions(format: &str, values: &[ast::Argument]) -> Option<String> {
    let literal = |text: &str| {
        text.replace('{', "{{").replace('}', "}}").escape_debug().to_string().replace("\\'", "'")
    };
    let mut values = values.iter().map(|argument| brief(&argument.value));
    let (mut written, mut rest, mut found) =
        (String::new(), format.strip_suffix('\n').unwrap_or(format), false);
    while let Some((before, after)) = rest.split_once('%') {
        written += &literal(before);
        // The `%` of `50%done` is a unit.
        match Placeholder::read(after) {
            Some(Placeholder { length, spec }) if !before.ends_with(|last: char| last.is_ascii_digit()) => {
                written += &format!("{{{}{spec}}}", values.next().unwrap_or("…".into()));
                (rest, found) = (&after[length..], true);
            }
            _ => {
                written.push('%');
                rest = after.strip_prefix('%').unwrap_or(after);
            }
        }
    }
    found.then(|| format!("\"{written}{}\"", literal(rest)))
}

impl Placeholder {
    /// Reads what follows a `%`.
    fn read(text: &str) -> Option<Placeholder> {
        let after_size = text.trim_start_matches(|each: char| each.is_ascii_digit() || "+-.".contains(each));
        let size = &text[..text.len() - after_size.len()];
        let conversion = after_size.trim_start_matches(['l', 'h', 'z', 'L']);
        let kind = match conversion.chars().next()? {
            'd' | 'i' | 'u' | 'c' => "",
            's' if size.starts_with(|first: char| first.is_ascii_digit()) => ">",
            's' => "",
            'f' | 'F' => "f",
            'e' | 'E' => "e",
            'g' | 'G' => "g",
            'x' | 'X' => "x",
            _ => return None,
        };
        let spec = if kind == ">" { format!(">{size}") } else { size.replace('-', "<") + kind };
        let spec = if spec.is_empty() { spec } else { format!(":{spec}") };
        Some(Placeholder { length: text.len() - conversion.len() + 1, spec })
    }
}
