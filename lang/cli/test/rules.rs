//! `--forbid` and `--require`: which parts of the library a program's own code names.

use std::fmt;

use spmd_check::index::Symbol;
use spmd_check::{ModuleKind, SourceModule};
use spmd_manual::Manual;
use spmd_project::{Analysis, on_large_stack};
use spmd_syntax::ast::{Body, Function, ItemKind};
use spmd_syntax::{Diagnostic, Span, error};

/// How many uses of a forbidden name a report points at.
const MOST_LABELS: usize = 4;

pub struct UsageRule {
    name: String,
    is_required: bool,
    target: RuleTarget,
}

enum RuleTarget {
    Extern,
    /// The items and modules that the name stands for, by their declarations.
    Library(Vec<String>),
}

impl UsageRule {
    /// A name that means nothing is refused, since forbidding it would pass every file.
    pub fn all(forbidden: &[String], required: &[String]) -> Result<Vec<UsageRule>, Box<Diagnostic>> {
        if forbidden.is_empty() && required.is_empty() {
            return Ok(Vec::new());
        }
        on_large_stack(|| {
            let manual = Manual::default();
            let rule = |name: &String, is_required| {
                let target = match name.trim() {
                    "extern" => RuleTarget::Extern,
                    name => RuleTarget::Library(manual.declarations(name)?),
                };
                Ok(UsageRule { name: name.trim().into(), is_required, target })
            };
            let forbidden = forbidden.iter().map(|name| rule(name, false));
            forbidden.chain(required.iter().map(|name| rule(name, true))).collect()
        })?
    }

    /// If the program breaks the rule: how, in a few words, and the report.
    pub fn breach(&self, analysis: &Analysis) -> Option<(String, Diagnostic)> {
        let UsageRule { name, is_required, .. } = self;
        let own = analysis.modules.iter().rev().filter(|module| module.kind == ModuleKind::User);
        let uses = Vec::from_iter(own.flat_map(|module| self.uses(analysis, module)));
        match (uses.first(), is_required) {
            (None, true) => {
                let main = &analysis.sources[analysis.modules.last()?.file].name;
                let report = error!("required", "`{main}` has to use `{name}`, and does not");
                Some((format!("does not use `{name}`"), report))
            }
            (Some(_), false) => {
                let report = error!("forbidden", "`{name}` may not be used here");
                let report = uses
                    .iter()
                    .take(MOST_LABELS)
                    .fold(report, |report, span| report.label(*span, "it is used here"));
                Some((format!("uses `{name}`"), report))
            }
            _ => None,
        }
    }

    fn uses(&self, analysis: &Analysis, module: &SourceModule) -> Vec<Span> {
        let RuleTarget::Library(declarations) = &self.target else {
            let functions = module.ast.items().filter_map(|item| match &item.kind {
                ItemKind::Function(Function { body: Body::Extern(_), name, .. }) => Some(name.span),
                _ => None,
            });
            return functions.collect();
        };
        let index = analysis.checked.as_ref().expect("the program has been checked").index();
        let is_meant = |symbol: Symbol| {
            !matches!(symbol, Symbol::Local(_))
                && index
                    .describe(symbol)
                    .is_some_and(|found| found.in_library && declarations.contains(&found.declaration))
        };
        index
            .mentions(module.file)
            .into_iter()
            .filter(|(_, symbol)| is_meant(*symbol))
            .map(|(span, _)| span)
            .collect()
    }
}

impl fmt::Display for UsageRule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", if self.is_required { "uses" } else { "does not use" }, self.name)
    }
}
