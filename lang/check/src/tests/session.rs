//! Entries at a prompt.

use spmd_syntax::FileId;

use super::{LIBRARY, parse};
use crate::tree::PassingMode;
use crate::{CheckOptions, CheckedEntry, ModuleKind, Session, SourceModule, Variable};

struct Prompt {
    session: Session,
    modules: Vec<SourceModule>,
    next_file: u32,
}

impl Prompt {
    fn new() -> Prompt {
        let prelude: Vec<_> =
            LIBRARY.iter().filter(|module| module.kind == ModuleKind::Prelude).cloned().collect();
        Prompt {
            session: Session::new(&prelude, CheckOptions::default()),
            modules: LIBRARY.clone(),
            next_file: LIBRARY.len() as u32,
        }
    }

    fn parse(&mut self, name: &str, text: &str) -> SourceModule {
        let (module, errors) = parse(name, FileId(self.next_file), text, ModuleKind::User, &self.modules);
        assert_eq!(errors, []);
        self.next_file += 1;
        module
    }

    fn enter(&mut self, text: &str) -> CheckedEntry {
        let entry = self.parse("entry", text);
        let imported: Vec<_> = self
            .modules
            .iter()
            .filter(|module| entry.imports.contains(&Some(module.file)))
            .cloned()
            .collect();
        self.session.enter(&imported, &entry)
    }

    /// The type of the entry's value, or else its errors.
    fn show(&mut self, text: &str) -> String {
        let entry = self.enter(text);
        let messages: Vec<_> = entry.diagnostics.iter().map(|each| each.message.as_str()).collect();
        if messages.is_empty() { self.session.index().type_text(&entry.value) } else { messages.join("; ") }
    }

    fn constants(&mut self, text: &str) -> Vec<String> {
        let ids = self.enter(text).initialisation;
        ids.iter().map(|id| self.session.program().constants[*id].name.clone()).collect()
    }
}

fn names(variables: &[Variable]) -> Vec<&str> {
    variables.iter().map(|variable| variable.name.as_str()).collect()
}

#[test]
fn an_entry_takes_the_variables_it_mentions_and_gives_those_it_declares() {
    let mut prompt = Prompt::new();
    let first = prompt.enter("let a = 1; var b = [0.5]; let unused = 0");
    assert_eq!(names(&first.outputs), ["a", "b", "unused"]);

    let second =
        prompt.enter("if a > 0 { b.push(a) }; let a = \"one\"; let c = 1; let c = fn() { b }; b.len");
    assert_eq!(
        [names(&second.inputs), names(&second.outputs), names(&second.shadowed)],
        [&["a", "b"][..], &["a", "c"], &["a"]]
    );
    assert_eq!(second.inputs[0].id, first.outputs[0].id);
    assert_ne!(second.outputs[0].id, first.outputs[0].id);
    let function = &prompt.session.program().functions[second.function];
    assert!(
        function
            .parameters
            .iter()
            .map(|parameter| parameter.mode)
            .eq([PassingMode::Value, PassingMode::Inout])
    );
    assert_eq!(prompt.session.index().type_text(&function.result), "(int, str, fn() -> float[])");
    super::invariants::verify(prompt.session.program());
    assert!(prompt.session.variables().iter().map(|variable| &variable.name).eq(["b", "unused", "a", "c"]));
}

#[test]
fn any_name_can_be_declared_again() {
    let mut prompt = Prompt::new();
    for (entry, shown) in [
        ("fn f() -> int { 1 }; fn g() -> int { f() }", "()"),
        ("fn f() -> str { \"a\" }; (f(), g())", "(str, int)"),
        ("let f = 0.5; f", "float"),
        ("const f = true", "()"),
        ("f", "bool"),
        ("struct P { x: int }; let old = P(1)", "()"),
        ("impl P { fn get(self) -> int { self.x } }; old.get()", "int"),
        ("impl P { fn get(self) -> str { \"x\" } }; old.get()", "str"),
        ("struct P { y: int }; (old.x, P(2).y)", "(int, int)"),
        ("[old, P(2)]", "the items of this array have different types"),
        ("fn h() -> P { old }", "`old` is a variable of the top level, which `h` cannot see"),
        ("fn twice() { }; fn twice() { }", "`twice` is declared twice"),
        ("var empty = []", "cannot tell the type of `empty`"),
        ("return", "`return` cannot leave an entry at the prompt"),
    ] {
        assert_eq!(prompt.show(entry), shown, "{entry}");
    }
}

#[test]
fn an_entry_that_fails_leaves_nothing_behind() {
    let mut prompt = Prompt::new();
    prompt.enter("let a = 1; fn f() -> int { 1 }; struct P { x: int }");
    let changes = "let a = \"a\"; let b = 2; fn f() { }; impl P { fn get(self) { } }; import std.linalg";
    for fails_to_check in [true, false] {
        assert_eq!(
            prompt
                .enter(&format!("{changes}; {}", if fails_to_check { "typo" } else { "" }))
                .diagnostics
                .len(),
            fails_to_check.into()
        );
        prompt.session.undo();
        assert_eq!(prompt.show("(a, f())"), "(int, int)");
        assert_eq!(
            prompt.show("b; P(1).get(); linalg"),
            "`b` is not defined; `P` has no member `get`; `linalg` is not defined"
        );
    }
}

#[test]
fn each_constant_is_set_once_by_an_entry_that_lasts() {
    let mut prompt = Prompt::new();
    let module = prompt.parse("shapes", "pub const SIDES = 4");
    prompt.modules.push(module);
    assert_eq!(prompt.constants("import shapes; const TAU = 2 * PI"), ["PI", "SIDES", "TAU"]);
    prompt.session.undo();
    assert_eq!(prompt.constants("import shapes"), ["PI", "SIDES"]);
    assert_eq!(prompt.constants("import shapes; PI * shapes.SIDES"), [""; 0]);
}
