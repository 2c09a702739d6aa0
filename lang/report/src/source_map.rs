//! Turns the runtime's sites and contexts into places and names in the user's source.

use spmd_abi::Site;
use spmd_check::tree::Program;
use spmd_ir::{Location, Sites};
use spmd_jit::CodeMap;
use spmd_project::Sources;
use spmd_run::Position;
use spmd_run::report::{CollectiveCall, CommLabel};
use spmd_syntax::Span;

use super::expressions::{Expressions, callee};
use super::{SpawnedPrograms, words};

/// What the sites and return addresses in the code of a run's programs stand for.
#[derive(Clone, Copy)]
pub struct SourceMap<'a> {
    pub program: &'a Program,
    pub sources: &'a Sources,
    pub sites: &'a Sites,
    pub code_map: &'a CodeMap,
    pub spawned: &'a SpawnedPrograms,
}

/// Where a rank is, as far as a report on many ranks tells places apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct RankPlace {
    pub span: Option<Span>,
    /// The outermost call, if `span` is in a function.
    pub caller: Option<Span>,
}

/// All that a report says of a communicator. Those that one `split` makes are alike in it, and so they fold.
pub(crate) type CommKey<'a> = (Site, Option<&'a str>);

pub(crate) fn comm_key(label: &CommLabel) -> CommKey<'_> {
    (label.context.site, label.name.as_deref())
}

impl<'a> SourceMap<'a> {
    /// Innermost first.
    pub(crate) fn calls(self, position: &Position) -> Vec<&'a Location> {
        let outside = position.reduction.map_or(0, |(_, outside)| outside);
        let (inner, outer) = position.calls.split_at(position.calls.len() - outside);
        let is_own = |calls: &&CodeMap| position.calls.iter().any(|&address| calls.contains(address));
        let code_map = self.code_maps().find(is_own).unwrap_or(self.code_map);
        let mut sites = code_map.chain(position.site, inner);
        sites.extend(position.reduction.into_iter().flat_map(|(site, _)| code_map.chain(site, outer)));
        sites.into_iter().flat_map(|site| self.chain(site)).collect()
    }

    pub(crate) fn chain(self, site: Site) -> impl Iterator<Item = &'a Location> {
        self.sites.chain(site).chain(self.spawned.iter().flat_map(move |each| each.sites.chain(site)))
    }

    /// Those of all the run's programs.
    pub fn code_maps(self) -> impl Iterator<Item = &'a CodeMap> {
        std::iter::once(self.code_map).chain(self.spawned.iter().map(|each| &each.code_map))
    }

    /// The one that a span of the user's lies in.
    pub(crate) fn program_at(self, span: Span) -> &'a Program {
        self.spawned
            .iter()
            .find(|each| each.files.contains(&span.file))
            .map_or(self.program, |each| &each.program)
    }

    pub(crate) fn place(self, position: &Position) -> RankPlace {
        let calls = self.calls(position);
        let caller = calls.iter().skip(1).next_back().map(|call| call.span);
        RankPlace { span: calls.first().map(|call| call.span), caller }
    }

    pub(crate) fn span(self, site: Site) -> Option<Span> {
        self.chain(site).next().map(|call| call.span)
    }

    pub(crate) fn text(self, span: Span) -> &'a str {
        &self.sources[span.file].text[span.range()]
    }

    /// The function that the program called, in backquotes. The collective may be only a step of it.
    pub(crate) fn operation(self, call: &CollectiveCall) -> String {
        let written = self.span(call.site).and_then(|span| {
            let program = self.program_at(span);
            Some(&program.functions[Expressions::around(program, span).at(span).find_map(callee)?].name)
        });
        written.map_or_else(|| words::operation(&call.signature), |name| format!("`{name}`"))
    }

    /// `line 3`, with the file's name if that is not the one that `from` is in.
    pub(crate) fn line(self, span: Span, from: Option<Span>) -> String {
        let line = self.sources.line(span);
        match from {
            Some(from) if from.file != span.file => {
                format!("line {line} of {}", self.sources[span.file].name)
            }
            _ => format!("line {line}"),
        }
    }

    /// What follows a sentence on a place inside a function.
    pub(crate) fn called_from(self, place: RankPlace) -> String {
        let phrase = |caller| format!(" (called from {})", self.line(caller, place.span));
        place.caller.map(phrase).unwrap_or_default()
    }

    /// The name of a communicator or, with that `noun`, a window, for a sentence at `from`.
    pub(crate) fn name(self, label: &CommLabel, noun: &str, from: Option<Span>) -> String {
        match (&label.name, self.span(label.context.site)) {
            (Some(name), _) if !name.is_empty() => format!("`{name}`"),
            (_, Some(span)) => format!("the {noun} made on {}", self.line(span, from)),
            (_, None) => format!("the {noun}"),
        }
    }

    /// The end of a sentence, such as ``, on `rows` ``, or nothing for `world`, which goes without saying.
    pub(crate) fn on(self, label: &CommLabel, noun: &str, from: Option<Span>) -> String {
        if label.context.is_world() {
            String::new()
        } else {
            format!(", on {}", self.name(label, noun, from))
        }
    }
}
