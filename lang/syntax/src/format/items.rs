//! Formats a module and its declarations.

use pretty::DocAllocator;

use super::layout::{ItemSeparator, PrettyDoc, TreePrinter};
use crate::ast::*;
use crate::display::Angled;

impl<'a> TreePrinter<'a> {
    pub fn module(&mut self, module: &'a Module) -> PrettyDoc<'a> {
        let start = |entry: &TopLevel| match entry {
            TopLevel::Item(item) => item.span.start,
            TopLevel::Statement(statement) => statement.span.start,
        };
        self.top_level(&module.entries, start, |printer, entry| match entry {
            TopLevel::Item(item) => printer.item(item),
            TopLevel::Statement(statement) => printer.statement(statement),
        })
    }

    /// `(parameters) -> result`. The comments up to `end` belong to the parameters.
    pub fn signature(
        &mut self,
        parameters: &'a [Parameter],
        result: Option<&Type>,
        end: u32,
    ) -> PrettyDoc<'a> {
        let list = self.list(parameters, end, |parameter| parameter.span.start, Self::parameter);
        list.parens() + result.map(|result| format!(" -> {result}"))
    }

    fn item(&mut self, item: &'a Item) -> PrettyDoc<'a> {
        let visibility = if item.public { "pub " } else { "" };
        let declaration = match &item.kind {
            ItemKind::Function(function) => return self.function(function, visibility),
            ItemKind::Import(Import { standard, name }) => {
                self.text(format!("import {}{name}", if *standard { "std." } else { "" }))
            }
            ItemKind::Constant(Constant { name, ty, value, .. }) => {
                self.binding("const", name, ty.as_ref(), value)
            }
            ItemKind::Struct(Struct { name, generics, fields, braces, .. }) => {
                let (separator, broken) = (ItemSeparator::Line(", "), !self.is_one_line(*braces));
                let start = |field: &Field| field.name.span.start;
                let fields = self.sequence(fields, braces.end, separator, broken, start, |printer, field| {
                    printer.text(format!("{}: {}", field.name, field.ty))
                        + field
                            .default
                            .as_ref()
                            .map(|default| printer.text(" = ") + printer.expression(default))
                });
                self.text(format!("struct {name}{} ", Angled(generics))) + fields.braces().group()
            }
            ItemKind::Enum(Enum { name, generics, variants, braces, .. }) => {
                let (separator, broken) = (ItemSeparator::Line(", "), !self.is_one_line(*braces));
                let start = |variant: &Variant| variant.span.start;
                let variants =
                    self.sequence(variants, braces.end, separator, broken, start, |printer, variant| {
                        printer.text(variant.to_string())
                    });
                self.text(format!("enum {name}{} ", Angled(generics))) + variants.braces().group()
            }
            ItemKind::Handle(HandleDeclaration { name, generics, parent, .. }) => {
                self.text(format!("handle {name}{}", Angled(generics)))
                    + parent.as_ref().map(|parent| format!(": {parent}"))
            }
            ItemKind::Impl(Impl { generics, target, methods, braces }) => {
                let (separator, broken) = (ItemSeparator::Line("; "), !self.is_one_line(*braces));
                let start = |method: &Function| method.span.start;
                let methods =
                    self.sequence(methods, braces.end, separator, broken, start, |printer, method| {
                        printer.function(method, "")
                    });
                self.text(format!("impl{} {target} ", Angled(generics))) + methods.braces().group()
            }
            ItemKind::Test(Test { name, body }) => {
                self.text("test ") + self.verbatim(name.span) + " " + self.block(body)
            }
        };
        self.text(visibility) + declaration
    }

    fn function(&mut self, function: &'a Function, visibility: &str) -> PrettyDoc<'a> {
        let Function { attributes, name, generics, parameters, result, signature, .. } = function;
        let mut lines = self.arena.nil();
        for (index, attribute) in attributes.iter().enumerate() {
            lines += format!("@{}", attribute.name);
            if !attribute.arguments.is_empty() {
                let names = self.list(
                    &attribute.arguments,
                    attribute.span.end,
                    |name| name.span.start,
                    |printer, name| printer.verbatim(name.span),
                );
                lines += names.parens();
            }
            let next = attributes.get(index + 1).map_or(signature.start, |next| next.span.start);
            lines += self.break_before(next, self.arena.hardline());
        }
        let origin = match &function.body {
            Body::Block(_) | Body::Deferred(_) => "",
            Body::Extern(library) => &format!("extern {} ", &self.source[library.span.range()]),
            Body::Native => "native ",
            Body::Intrinsic => "intrinsic ",
        };
        let getter = if function.getter { "get " } else { "" };
        lines += format!("{visibility}{origin}{getter}fn {name}{}", Angled(generics));
        lines += self.signature(parameters, result.as_ref(), signature.end);
        match &function.body {
            Body::Block(body) => lines + " " + self.block(body),
            Body::Deferred(_) => unreachable!("the formatter parses all of a text"),
            Body::Extern(_) | Body::Native | Body::Intrinsic => lines,
        }
    }

    fn parameter(&mut self, parameter: &'a Parameter) -> PrettyDoc<'a> {
        let mode = match parameter.mode {
            PassingMode::Value => "",
            PassingMode::Inout => "inout ",
            PassingMode::Lazy => "lazy ",
            PassingMode::Owned => "owned ",
        };
        let rest = if parameter.rest { "..." } else { "" };
        self.text(format!("{mode}{}", parameter.name))
            + parameter.ty.as_ref().map(|ty| format!(": {rest}{ty}"))
            + parameter.default.as_ref().map(|default| self.text(" = ") + self.expression(default))
    }
}
