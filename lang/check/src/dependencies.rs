//! The rules about how functions and constants refer to one another.

use std::collections::VecDeque;

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;
use spmd_syntax::{Diagnostic, Span, error, wording};

use crate::findings::Findings;
use crate::graph::Components;
use crate::items::Items;
use crate::tree::{ConstantId, Function, FunctionId, Instance, PassingMode, Program};
use crate::types::Type;

/// A mention of a function, or of a constant and so of the function that is its value.
#[derive(Clone)]
pub(crate) struct Mention {
    pub instance: Instance,
    pub span: Span,
    /// Whether it is a call, in a parameter's default, that relies on defaults itself.
    pub default_in_default: bool,
}

/// One generic item giving type arguments to another. Items are numbered in any way.
pub(crate) struct Instantiation {
    pub from: usize,
    pub to: usize,
    pub arguments: Vec<Type>,
    pub span: Span,
}

/// The graph of the functions that were checked together. Earlier ones cannot lead back to these.
pub(crate) struct Dependencies<'a> {
    items: &'a Items,
    program: &'a Program,
    /// The nodes.
    functions: IndexSet<FunctionId, FxBuildHasher>,
    successors: Vec<Vec<(usize, &'a Mention)>>,
    components: Components,
}

/// An application on a cycle that wraps a type parameter each time round, and so needs endlessly many instances.
pub(crate) fn first_growing(applications: &[Instantiation]) -> Option<&Instantiation> {
    let mut nodes = IndexSet::new();
    let mut node = |item: usize, parameter: usize| nodes.insert_full((item, parameter)).0;
    let mut edges = Vec::new();
    for application in applications {
        for (position, argument) in application.arguments.iter().enumerate() {
            argument.visit(&mut |part| {
                if let Type::Parameter(source) = part {
                    let (from, to) =
                        (node(application.from, *source as usize), node(application.to, position));
                    edges.push((from, to, part != argument, application));
                }
            });
        }
    }
    let components = Components::new(nodes.len(), edges.iter().map(|&(from, to, ..)| (from, to)));
    edges.into_iter().find(|&(from, to, wraps, _)| wraps && components.on_cycle(from, to)).map(|edge| edge.3)
}

impl<'a> Dependencies<'a> {
    pub fn new(
        items: &'a Items,
        program: &'a Program,
        uses: &'a [(FunctionId, Vec<Mention>)],
    ) -> Dependencies<'a> {
        let functions: IndexSet<_, _> = uses.iter().map(|(id, _)| *id).collect();
        let edge = |each: &'a Mention| Some((functions.get_index_of(&each.instance.function)?, each));
        let successors: Vec<Vec<_>> =
            uses.iter().map(|(_, all)| all.iter().filter_map(edge).collect()).collect();
        let components = Components::new(functions.len(), edges(&successors).map(|(from, to, _)| (from, to)));
        Dependencies { items, program, functions, successors, components }
    }

    /// Each after those that it refers to, cycles apart.
    pub fn callees_first(&self) -> Vec<FunctionId> {
        let nodes = (0..self.functions.len()).sorted_by_key(|&node| self.components.number(node));
        nodes.map(|node| self.functions[node]).collect()
    }

    /// Lowering copies lazy functions, defaults and generic functions to where they are used, which has to end.
    pub fn refuse_endless_expansion(&self, findings: &mut Findings) {
        let mut reported = vec![false; self.functions.len()];
        for (from, to, mention) in edges(&self.successors) {
            let function = self.function(to);
            let is_lazy = || function.parameters.iter().any(|parameter| parameter.mode == PassingMode::Lazy);
            if self.components.on_cycle(from, to) && is_lazy() && !std::mem::replace(&mut reported[to], true)
            {
                let message =
                    format!("`{}` has a `lazy` parameter, so it cannot be recursive", function.name);
                let help = "take a function in its place, as in `value: fn() -> int`";
                let diagnostic =
                    Diagnostic::error("type", message).label(mention.span, "this call leads back here");
                findings.report(diagnostic.help(help));
            }
        }

        let defaults = || edges(&self.successors).filter(|(.., mention)| mention.default_in_default);
        let components = Components::new(self.functions.len(), defaults().map(|(from, to, _)| (from, to)));
        if let Some((.., mention)) = defaults().find(|&(from, to, _)| components.on_cycle(from, to)) {
            let diagnostic = error!("name", "this default needs itself");
            findings.report(diagnostic.at(mention.span).help("give this call all of its arguments"));
        }

        let cyclic = edges(&self.successors).filter(|&(from, to, _)| self.components.on_cycle(from, to));
        let application = |(from, to, mention): (usize, usize, &Mention)| Instantiation {
            from,
            to,
            arguments: mention.instance.types.clone(),
            span: mention.span,
        };
        if let Some(growing) = first_growing(&cyclic.map(application).collect::<Vec<_>>()) {
            let generics = self.items.generics(self.functions[growing.from]);
            let types: Vec<_> =
                growing.arguments.iter().map(|ty| self.items.type_text(ty, generics)).collect();
            let diagnostic = error!("type", "`{}` calls itself with ever larger types", self.function(growing.to).name)
                .label(growing.span, format!("here it is used with {}", wording::names(types.iter().map(String::as_str))))
                .help("a generic function is compiled once for each type, so a recursive call has to keep to the same ones");
            findings.report(diagnostic);
        }
    }

    /// The order in which to set the constants: the library's after what they need, then the user's as written.
    pub fn initialisation(&self, constants: &[ConstantId], findings: &mut Findings) -> Vec<ConstantId> {
        let node = |id: ConstantId| {
            self.functions.get_index_of(&self.program.constants[id].value).expect("it was checked")
        };
        let (mut order, own): (Vec<_>, Vec<_>) =
            constants.iter().partition(|&&id| self.function(node(id)).in_library);
        order.sort_by_key(|&id| self.components.number(node(id)));
        order.extend(own);

        let mut unset = vec![false; self.functions.len()];
        order.iter().for_each(|&id| unset[node(id)] = true);
        // A function that one constant has been through reads only earlier ones, or has been reported.
        let mut reached_from = vec![None; self.functions.len()];
        for &id in &order {
            let start = node(id);
            let mut pending = VecDeque::from([start]);
            while let Some(from) = pending.pop_front() {
                for &(to, mention) in &self.successors[from] {
                    if unset[to] {
                        findings.report(self.too_early(start, (from, to, mention), &reached_from));
                    } else if reached_from[to].is_none() {
                        reached_from[to] = Some((from, mention.span));
                        pending.push_back(to);
                    }
                }
            }
            unset[start] = false;
            reached_from[start] = Some((start, self.function(start).span));
        }
        order
    }

    fn too_early(
        &self,
        start: usize,
        edge: (usize, usize, &Mention),
        reached_from: &[Option<(usize, Span)>],
    ) -> Diagnostic {
        let (mut node, constant, mention) = edge;
        let diagnostic = used_before_set(self.function(constant), self.function(start), mention.span);
        // A long chain is cut short, since following each to its end would be quadratic.
        for _ in 0..20 {
            match reached_from[node] {
                Some((caller, span)) if caller == start => {
                    let label = format!("setting `{}` leads there from here", self.function(start).name);
                    return diagnostic.label(span, label);
                }
                Some((caller, _)) => node = caller,
                None => break,
            }
        }
        diagnostic
    }

    fn function(&self, node: usize) -> &'a Function {
        &self.program.functions[self.functions[node]]
    }
}

/// The report for reading `constant` at `span` while `reader` is being set. Both are given by their values.
pub(crate) fn used_before_set(constant: &Function, reader: &Function, span: Span) -> Diagnostic {
    let diagnostic = error!("name", "the constant `{}` is used before it is set", constant.name);
    if constant.span == reader.span {
        return diagnostic.label(span, "its own value needs it here");
    }
    let (name, reader) = (&constant.name, &reader.name);
    diagnostic
        .label(span, format!("read here, for the value of `{reader}`"))
        .label(constant.span, "set only here")
        .help(format!("constants are set in the order written: move `{name}` above `{reader}`"))
}

fn edges<'s, 'a>(
    successors: &'s [Vec<(usize, &'a Mention)>],
) -> impl Iterator<Item = (usize, usize, &'a Mention)> + 's {
    let numbered = successors.iter().enumerate();
    numbered.flat_map(|(from, all)| all.iter().map(move |&(to, mention)| (from, to, mention)))
}
