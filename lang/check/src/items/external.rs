//! `extern` functions: the types that can go to C, and the constants that hold their addresses.

use spmd_abi::Number;
use spmd_syntax::{ast, error};

use super::ItemSyntax;
use super::declare::Declarer;
use crate::bounds::{Bound, TypeParameter};
use crate::tree::{Body, Constant, ConstantId};
use crate::types::Type;

impl Declarer<'_> {
    /// A constant that no name refers to. Setting it loads the library, so nothing is loaded until the program runs.
    pub fn address(&mut self, origin: &ItemSyntax, name: &ast::Name, library: &ast::Name) -> ConstantId {
        if library.text.is_empty() && !library.span.range().is_empty() {
            self.report(
                error!("name", "this names no library").at(library.span).help("C's own library is `\"c\"`"),
            );
        }
        let value = self.output.add_function(&name.text, library.span.to(name.span), self.in_library());
        let function = &mut self.output.program.functions[value];
        function.result = Type::Number(Number::U64);
        function.body =
            Body::Link { library: library.text.clone(), folder: origin.folder.display().to_string() };
        self.items.constants.push(origin.clone());
        let id =
            self.output.program.constants.push(Constant { name: name.text.clone(), span: name.span, value });
        self.output.addresses.push(id);
        id
    }

    pub fn refuse_foreign_types(
        &mut self,
        syntax: &ast::Function,
        generics: &[TypeParameter],
        parameters: &[Type],
        result: &Type,
    ) {
        if let Some(first) = generics.first() {
            let diagnostic = error!("type", "an `extern` function cannot be generic").at(first.span);
            return self.report(
                diagnostic.help("declare the types that C takes; `u64` serves for an opaque pointer"),
            );
        }
        for (parameter, ty) in syntax.parameters.iter().zip(parameters) {
            if let Some(help) = self.objection(parameter.mode, ty) {
                let diagnostic =
                    error!("type", "`{}` cannot be passed to C like this", self.items.type_text(ty, &[]));
                self.report(diagnostic.at(parameter.span).help(help));
            }
        }
        if let Some(written) = &syntax.result
            && !matches!(result, Type::Unit | Type::Bool | Type::Number(_) | Type::Error)
        {
            let diagnostic =
                error!("type", "C cannot give `{}` as a result", self.items.type_text(result, &[]));
            self.report(
                diagnostic
                    .at(written.span)
                    .help("a result is a number or a `bool`, and `u64` serves for an opaque pointer"),
            );
        }
    }

    fn objection(&self, mode: ast::PassingMode, ty: &Type) -> Option<&'static str> {
        let is_plain = |ty| self.items.meets(ty, Bound::Plain, &[]);
        Some(match (mode, ty) {
            (ast::PassingMode::Lazy, _) => "C takes every argument evaluated: leave out `lazy`",
            (_, Type::Bool | Type::Number(_) | Type::Error) | (ast::PassingMode::Value, Type::Str) => {
                return None;
            }
            (_, Type::Str) => "C cannot change a string: give it an `inout u8[]` to fill",
            (_, Type::Array(element, _)) if is_plain(element) => return None,
            (_, Type::Array(..)) => {
                "an array's elements have to be numbers, `complex`, `bool`, or tuples or structs of those"
            }
            (ast::PassingMode::Inout, _) if is_plain(ty) => return None,
            _ if is_plain(ty) => {
                "only a number or a `bool` goes by value; to pass its address, make it `inout` or an array"
            }
            (_, Type::Function(..)) => "C cannot call back into the program",
            _ => "C takes numbers, `bool`, strings and arrays of plain data",
        })
    }
}
