//! Takes modules through the stages of checking, and visits only the library bodies that they reach.

use cranelift_entity::{EntitySet, PrimaryMap};
use rustc_hash::FxHashMap;
use spmd_syntax::{Diagnostic, Span, ast};

use crate::body::BodyChecker;
use crate::dependencies::{Dependencies, Mention};
use crate::findings::Findings;
use crate::items::{Declared, Items, Scope, ScopeId};
use crate::library::Attributes;
use crate::tree::{self, ConstantId, FunctionId, Program, Test};
use crate::types::Type;
use crate::{CheckOptions, ModuleKind, SourceModule, warnings};

#[derive(Clone)]
pub(crate) struct Checker {
    pub items: Items,
    pub output: CheckOutput,
}

/// What checking a body adds to. Declarations stay as they are meanwhile.
#[derive(Clone, Default)]
pub(crate) struct CheckOutput {
    pub program: Program,
    pub findings: Findings,
    /// The functions that have been checked or are about to be.
    claimed: EntitySet<FunctionId>,
    queue: Vec<FunctionId>,
    /// The functions checked since the last [`Checker::complete`], with what each refers to.
    pub uses: Vec<(FunctionId, Vec<Mention>)>,
    /// The constants checked since then. The user's are in the order in which they are set.
    pub constants: Vec<ConstantId>,
    /// The addresses of the `extern`s declared since then.
    pub addresses: Vec<ConstantId>,
    /// For a constant that is a float only because of a `/` of integers, that division.
    pub quotients: FxHashMap<ConstantId, Span>,
}

impl Checker {
    pub fn new(options: CheckOptions) -> Checker {
        let mut output = CheckOutput::default();
        output.findings.options = options;
        output.program.main = output.add_function("main", Span::default(), false);
        Checker { items: Items::new(), output }
    }

    /// Declares the modules that are new, and checks those that someone is working on.
    pub fn load(&mut self, modules: &[SourceModule]) {
        let is_new = |module: &&SourceModule| !self.items.files.contains_key(&module.file);
        let (prelude, others): (Vec<_>, Vec<_>) =
            modules.iter().filter(is_new).partition(|module| module.kind == ModuleKind::Prelude);
        if !prelude.is_empty() {
            self.declare(ScopeId::PRELUDE, &prelude);
            self.items.find_lang_items(&mut self.output.findings);
            self.output.program.lang = self.items.lang.clone();
        }
        for module in others {
            let in_library = module.kind != ModuleKind::User;
            let scope =
                Scope { name: module.name.clone(), file: module.file, in_library, ..Scope::default() };
            let scope = self.items.add_scope(scope);
            self.declare(scope, &[module]);
        }
    }

    pub fn declare(&mut self, scope: ScopeId, modules: &[&SourceModule]) {
        for module in modules.iter().filter(|module| module.kind == ModuleKind::User) {
            self.output.findings.attend(module.file);
        }
        let Declared { functions, constants } = self.items.declare(scope, modules, &mut self.output);
        let CheckOptions { all_bodies, index, .. } = self.output.findings.options;
        for id in constants {
            // The index shows the type of every constant, used or not.
            let file = self.output.program.constants[id].span.file;
            if all_bodies || index || self.output.findings.attends(file) {
                BodyChecker::constant(&self.items, &mut self.output, id);
            }
        }
        for id in functions {
            if all_bodies || self.output.findings.attends(self.output.function(id).span.file) {
                self.output.reach(id);
            }
        }
    }

    /// Checks the statements and the tests of the main file.
    pub fn main(&mut self, module: &SourceModule) {
        let scope = self.items.files[&module.file];
        let id = self.output.program.main;
        self.output.program.functions[id].span.file = module.file;
        BodyChecker::new(&self.items, &mut self.output, scope, id).top_level(module);
        self.output.program.tests = self.tests(scope, module);
        self.warn_of_idle_main(module);
    }

    /// This warning is given even without [`CheckOptions::warnings`], since a run would otherwise do nothing without a word.
    fn warn_of_idle_main(&mut self, module: &SourceModule) {
        let mut functions = module.ast.items().filter_map(|item| item.kind.try_as_function_ref());
        if let Some(main) = functions.find(|function| function.name.text == "main")
            && module.ast.statements().next().is_none()
            && self.output.program.tests.is_empty()
        {
            let report = Diagnostic::warning("unused", "`main` is never called").at(main.name.span);
            let help = "a program is the statements at the top level of its file: add `main()` at the end";
            self.output.findings.report(report.help(help));
        }
    }

    pub fn tests(&mut self, scope: ScopeId, module: &SourceModule) -> Vec<Test> {
        let blocks = module.ast.items().filter_map(|item| item.kind.try_as_test_ref());
        let check = |test: &ast::Test| {
            let ast::Name { text, span } = &test.name;
            let function = self.output.add_function(text, *span, false);
            BodyChecker::new(&self.items, &mut self.output, scope, function).test(&test.body);
            Test { name: text.clone(), span: *span, function }
        };
        blocks.map(check).collect()
    }

    /// Checks all that has been reached, and gives the new constants in the order in which to set them.
    pub fn complete(&mut self) -> Vec<ConstantId> {
        while let Some(id) = self.output.queue.pop() {
            let scope = self.items.signature(id).origin.scope;
            BodyChecker::new(&self.items, &mut self.output, scope, id).function();
        }
        let uses = std::mem::take(&mut self.output.uses);
        let constants = std::mem::take(&mut self.output.constants);
        let mut initialisation = std::mem::take(&mut self.output.addresses);
        let CheckOutput { program, findings, .. } = &mut self.output;
        let dependencies = Dependencies::new(&self.items, program, &uses);
        dependencies.refuse_endless_expansion(findings);
        initialisation.extend(dependencies.initialisation(&constants, findings));
        if findings.options.warnings && findings.is_sound() {
            warnings::warn(&self.items, program, &dependencies.callees_first(), findings);
        }
        initialisation
    }
}

impl CheckOutput {
    pub fn function(&self, id: FunctionId) -> &tree::Function {
        &self.program.functions[id]
    }

    pub fn add_function(&mut self, name: &str, span: Span, in_library: bool) -> FunctionId {
        self.program.functions.push(tree::Function {
            name: name.into(),
            span,
            in_library,
            fingerprint: 0,
            attributes: Attributes::default(),
            parameters: Vec::new(),
            result: Type::Unit,
            locals: PrimaryMap::new(),
            body: tree::Body::Unchecked,
        })
    }

    /// Gives true the first time: it is then up to the caller to check the function.
    pub fn claim(&mut self, id: FunctionId) -> bool {
        self.claimed.insert(id)
    }

    /// Sees to it that a named function is checked.
    pub fn reach(&mut self, id: FunctionId) {
        if self.claim(id) {
            self.queue.push(id);
        }
    }
}
