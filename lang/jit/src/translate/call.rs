//! Calls of compiled functions, function values, primitives and hooks.

use std::mem::offset_of;

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self, SourceLoc};
use spmd_abi::{ClosureHeader, Context, Site};
use spmd_ir::program::{Argument, Call, Callee, PrimitiveId};
use spmd_ir::value::{Operand, Var};

use super::{Translator, register};

impl Translator<'_> {
    pub(super) fn call(&mut self, call: &Call) {
        self.set_site(call.site);
        let results = match call.callee {
            Callee::Primitive(id) | Callee::Announcement(id) => return self.call_primitive(id, call),
            Callee::Function(id) => {
                let arguments = self.arguments(None, call);
                self.at(call.site, |this| this.b.call(this.linked.functions[&id], &arguments))
            }
            Callee::Value(callee) => self.call_value(callee, call),
        };
        for (var, value) in call.results.iter().copied().chain(inouts(call)).zip(results) {
            self.variables.set(var, value);
        }
    }

    /// Calls a hook that takes the context first, may fail, and gives an object.
    pub(super) fn call_hook(&mut self, hook: *const (), arguments: &[ir::Value], site: Site) -> ir::Value {
        self.set_site(site);
        let context = self.b.set_frame();
        self.b.call_rust(hook, &[&[context], arguments].concat(), &[I64])[0]
    }

    /// The address of the shared frame, which grows to at least this size.
    pub(super) fn frame(&mut self, size: usize) -> ir::Value {
        self.b.reserve(&mut self.frame, size)
    }

    fn call_value(&mut self, callee: Operand, call: &Call) -> Vec<ir::Value> {
        // The callee may be the user's and set the site, which library code needs to stay as it was.
        let saved = self.function.is_library().then(|| self.b.load_context(I32, offset_of!(Context, site)));
        let arguments = self.arguments(Some(callee), call);
        let code = self.b.load(I64, arguments[0], offset_of!(ClosureHeader, code));
        let types: Vec<ir::Type> =
            call.results.iter().map(|&var| register(self.function.class(var))).collect();
        let convention = crate::convention(arguments.len());
        let results = self.at(call.site, |this| this.b.call_address(convention, code, &arguments, &types));
        saved.into_iter().for_each(|site| self.b.set_site(site));
        results
    }

    fn call_primitive(&mut self, id: PrimitiveId, call: &Call) {
        let (primitive, found) = self.linked.primitives[id];
        let frame = self.frame(primitive.signature.frame_size);
        for (argument, &leaf) in call.arguments.iter().zip(&primitive.arguments) {
            self.store_leaf(frame, leaf, argument.operand());
        }
        let (context, signature) = (self.b.set_frame(), self.b.address_of(primitive.signature));
        self.b.call_rust(found.call as *const (), &[context, frame, signature], &[]);
        let returned =
            call.arguments.iter().zip(&primitive.arguments).filter_map(|(argument, leaf)| match argument {
                Argument::Inout(var) => Some((var, leaf)),
                _ => None,
            });
        for (&var, &leaf) in call.results.iter().zip(&primitive.results).chain(returned) {
            let value = self.load_leaf(frame, leaf);
            self.variables.set(var, value);
        }
    }

    fn arguments(&mut self, first: Option<Operand>, call: &Call) -> Vec<ir::Value> {
        let operands = first.into_iter().chain(call.arguments.iter().map(|argument| argument.operand()));
        operands.map(|operand| self.operand(operand)).collect()
    }

    fn set_site(&mut self, site: Site) {
        if site != Site::INHERITED {
            let site = self.b.site(site);
            self.b.set_site(site);
        }
    }

    /// Marks a call with its site, by which its return address is understood later.
    fn at<T>(&mut self, site: Site, call: impl FnOnce(&mut Self) -> T) -> T {
        self.b.location = SourceLoc::new(site.0);
        let results = call(self);
        self.b.location = SourceLoc::default();
        results
    }
}

fn inouts(call: &Call) -> impl Iterator<Item = Var> {
    call.arguments.iter().filter_map(|argument| match *argument {
        Argument::Inout(var) => Some(var),
        _ => None,
    })
}
