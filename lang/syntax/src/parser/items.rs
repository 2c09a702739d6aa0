//! The grammar of a module and its declarations.

use chumsky::prelude::*;

use super::combinators::*;
use super::hints::Expected;
use super::signatures::{self, Owner};
use super::{continuation, expressions, statements, strings, types};
use crate::Span;
use crate::ast::*;
use crate::lexer::TokenKind as K;
use crate::reports::error;

pub fn module<'a>(rules @ Rules { expression, ty, .. }: &Rules<'a>) -> Rule<'a, Module> {
    let statement = statements::statement(rules);
    let block = statements::block(statement.clone());
    let kind = choice((
        function(Owner::Function, rules, &block).map(ItemKind::Function),
        constant(expression, ty).map(ItemKind::Constant),
        external(rules).map(ItemKind::Function),
        structure(expression, ty).map(ItemKind::Struct),
        enumeration(ty).map(ItemKind::Enum),
        implementation(function(Owner::Method, rules, &block), ty).map(ItemKind::Impl),
        handle(ty).map(ItemKind::Handle),
        import().map(ItemKind::Import),
        test(expression, &block).map(ItemKind::Test),
    ))
    .boxed();
    let private = kind.clone().map_with(|kind, matched| item(kind, None, matched));
    let public =
        token(K::Pub).then(kind).map_with(|(keyword, kind), matched| item(kind, Some(keyword), matched));
    let lone = token(K::Pub)
        .then(missing(Expected::Declaration))
        .map(|(keyword, _)| statements::placeholder(keyword));
    let entry = choice((private, public, statement.clone().or(lone).map(TopLevel::Statement))).boxed();
    let unreadable = |span| Some(TopLevel::Statement(statements::placeholder(span)));
    lines(entry, K::Semicolon, Expected::Statement, unreadable)
        .then_ignore(any().repeated())
        .map_with(|mut entries, matched| {
            continuation::check_module(&mut entries, matched.state());
            Module { entries }
        })
        .boxed()
}

/// Gives a declaration its `pub` and its doc comment.
fn item(mut kind: ItemKind, keyword: Option<Span>, matched: &mut Matched<'_, '_>) -> TopLevel {
    let (first, span, state) = (matched.span().start, span(matched), matched.state());
    let mut public = keyword.is_some();
    match (&mut kind, keyword) {
        (ItemKind::Function(function), _) => {
            // In the library, `pub` comes after the attributes.
            let mut head =
                state.tokens[first..].iter().take_while(|token| token.start < function.signature.start);
            public = head.any(|token| token.kind == K::Pub);
            function.span = span;
            function.doc = state.doc(span);
        }
        (
            ItemKind::Constant(Constant { doc, .. })
            | ItemKind::Struct(Struct { doc, .. })
            | ItemKind::Enum(Enum { doc, .. })
            | ItemKind::Handle(HandleDeclaration { doc, .. }),
            _,
        ) => {
            *doc = state.doc(span);
        }
        (_, Some(keyword)) => {
            let report = error("only a function, a struct, an enum or a constant can be `pub`")
                .label(keyword, "remove this");
            state.report(report);
        }
        (_, None) => {}
    }
    TopLevel::Item(Box::new(Item { kind, public, span }))
}

/// A `pub` where it has no meaning, which is reported and passed over.
fn needless_pub<'a>() -> Rule<'a, ()> {
    token(K::Pub)
        .validate(|keyword, matched, _| {
            let report = error("fields and methods need no `pub`").label(keyword, "remove this");
            matched.state().report(report.help("those of a `pub` struct come with it"));
        })
        .boxed()
}

fn function<'a>(owner: Owner, rules: &Rules<'a>, block: &Rule<'a, Block>) -> Rule<'a, Function> {
    let modifier_word = pick(|kind, _| matches!(kind, K::Native | K::Intrinsic | K::Get).then_some(kind));
    let modifier = modifier_word.clone().map_with(|(kind, span), matched| {
        let form = format!("`{} fn`", &matched.state().text[span.range()]);
        matched.state().library_only(&form, span, "write a plain `fn`, with a body");
        kind
    });
    let modifiers = modifier.repeated().collect::<Vec<_>>().boxed();
    let attributes =
        attribute().repeated().at_least(1).collect::<Vec<_>>().then_ignore(token(K::Pub).or_not());
    // At top level, `fn(` starts a closure.
    let keyword = match owner {
        Owner::Method => token(K::Fn).boxed(),
        _ => pick(|kind, after| (kind == K::Fn && after != K::OpenRound).then_some(()))
            .map(|(_, span)| span)
            .boxed(),
    };
    let head = choice((
        keyword.map(|keyword| ((Vec::new(), Vec::new()), keyword)),
        attributes
            .or(modifier_word.rewind().map(|_| Vec::new()))
            .then(modifiers)
            .then(required_token(K::Fn, Expected::Fn)),
    ));
    let signature = group((
        head.boxed(),
        required_name(Expected::Name),
        signatures::generics(),
        signatures::parameters(owner, rules),
        types::result(&rules.ty),
    ))
    .map_with(|(((attributes, modifiers), keyword), name, generics, parameters, result), matched| {
        let span = span(matched);
        let body = match (modifiers.contains(&K::Native), modifiers.contains(&K::Intrinsic)) {
            (true, _) => Body::Native,
            (_, true) => Body::Intrinsic,
            _ => Body::Block(Block { statements: Vec::new(), span }),
        };
        let (getter, signature) = (modifiers.contains(&K::Get), keyword.to(span));
        Function {
            doc: None,
            attributes,
            getter,
            name,
            generics,
            parameters,
            result,
            body,
            signature,
            span,
            fingerprint: 0,
        }
    });
    followed_by(signature.boxed(), block.clone(), |function| match &mut function.body {
        Body::Block(body) => Some(body),
        _ => None,
    })
    .map_with(|function, matched| {
        let (tokens, span, state) = (matched.span(), span(matched), matched.state());
        let fingerprint =
            if state.is_library() { 0 } else { state.fingerprint(tokens, &function.parameters) };
        Function { span, fingerprint, ..function }
    })
    .boxed()
}

/// `extern "library" fn name(…) -> result`.
fn external<'a>(rules: &Rules<'a>) -> Rule<'a, Function> {
    let absent = missing(Expected::Library).map(|span| Name { text: String::new(), span });
    token(K::Extern)
        .ignore_then(group((
            title(&rules.expression, "a library").or(absent),
            required_token(K::Fn, Expected::Fn),
            required_name(Expected::Name),
            signatures::generics(),
            signatures::parameters(Owner::Function, rules),
            types::result(&rules.ty),
        )))
        .map_with(|(library, keyword, name, generics, parameters, result), matched| {
            let (span, body) = (span(matched), Body::Extern(library));
            Function {
                doc: None,
                attributes: Vec::new(),
                getter: false,
                name,
                generics,
                parameters,
                result,
                body,
                signature: keyword.to(span),
                span,
                fingerprint: 0,
            }
        })
        .boxed()
}

fn attribute<'a>() -> Rule<'a, Attribute> {
    let arguments = token(K::OpenRound).ignore_then(listed(name(), Expected::CloseRound));
    token(K::AT)
        .ignore_then(name())
        .then(arguments.or_not())
        .map_with(|(name, arguments), matched| {
            let span = span(matched);
            matched.state().library_only("an attribute", span, "remove it");
            Attribute { name, arguments: arguments.unwrap_or_default(), span }
        })
        .then_ignore(token(K::Newline).or_not())
        .boxed()
}

fn constant<'a>(expression: &Rule<'a, Expr>, ty: &Rule<'a, Type>) -> Rule<'a, Constant> {
    token(K::Const)
        .ignore_then(group((
            required_name(Expected::Name),
            types::annotation(ty),
            statements::value(expression),
        )))
        .map_with(|(name, ty, value), matched| {
            let (tokens, state) = (matched.span(), matched.state());
            let fingerprint = if state.is_library() { 0 } else { state.fingerprint(tokens, &[]) };
            Constant { doc: None, name, ty, value, fingerprint }
        })
        .boxed()
}

fn structure<'a>(expression: &Rule<'a, Expr>, ty: &Rule<'a, Type>) -> Rule<'a, Struct> {
    let declared = token(K::Colon)
        .ignore_then(types::required(ty))
        .or(missing(Expected::FieldType).map(types::placeholder));
    let field = name()
        .or(needless_pub().ignore_then(required_name(Expected::Name)))
        .then(declared)
        .then(token(K::Assign).ignore_then(expressions::operand_of(expression)).or_not())
        .map_with(|((name, ty), default), matched| Field {
            doc: matched.state().doc(name.span),
            name,
            ty,
            default,
        });
    let fields = members(lines(field.boxed(), K::Comma, Expected::Field, |_| None));
    token(K::Struct)
        .ignore_then(group((required_name(Expected::Name), signatures::generics(), fields)))
        .map(|(name, generics, (fields, braces))| Struct { doc: None, name, generics, fields, braces })
        .boxed()
}

fn enumeration<'a>(ty: &Rule<'a, Type>) -> Rule<'a, Enum> {
    let fields = token(K::OpenRound).ignore_then(listed(ty.clone(), Expected::CloseRound));
    let variant = name().then(fields.or_not()).map_with(|(name, fields), matched| {
        let (span, state) = (span(matched), matched.state());
        if fields.as_ref().is_some_and(Vec::is_empty) {
            let brackets = Span { start: name.span.end, ..span };
            state.report(
                error("a variant without fields has no brackets")
                    .label(brackets, "remove these")
                    .fix(brackets, ""),
            );
        }
        Variant { doc: state.doc(span), name, fields: fields.unwrap_or_default(), span }
    });
    let variants = members(lines(variant.boxed(), K::Comma, Expected::Variant, |_| None));
    token(K::Enum)
        .ignore_then(group((required_name(Expected::Name), signatures::generics(), variants)))
        .map(|(name, generics, (variants, braces))| Enum { doc: None, name, generics, variants, braces })
        .boxed()
}

fn implementation<'a>(method: Rule<'a, Function>, ty: &Rule<'a, Type>) -> Rule<'a, Impl> {
    let method = needless_pub()
        .or_not()
        .ignore_then(method)
        .map_with(|method, matched| Function { doc: matched.state().doc(method.span), ..method });
    let methods = members(lines(method.boxed(), K::Semicolon, Expected::Method, |_| None));
    token(K::Impl)
        .ignore_then(group((signatures::generics(), types::required(ty), methods)))
        .map(|(generics, target, (methods, braces))| Impl { generics, target, methods, braces })
        .boxed()
}

/// The braces of a struct or an `impl`, which have to be there.
fn members<'a, O: 'a>(inside: Rule<'a, Vec<O>>) -> Rule<'a, (Vec<O>, Span)> {
    statements::braced(inside, Expected::Members)
        .or(missing(Expected::Members).map(|span| (Vec::new(), span)))
        .boxed()
}

fn handle<'a>(ty: &Rule<'a, Type>) -> Rule<'a, HandleDeclaration> {
    group((token(K::Handle), required_name(Expected::Name), signatures::generics(), types::annotation(ty)))
        .map_with(|(keyword, name, generics, parent), matched| {
            matched.state().library_only("`handle`", keyword, "declare a `struct`");
            HandleDeclaration { doc: None, name, generics, parent }
        })
        .boxed()
}

fn import<'a>() -> Rule<'a, Import> {
    token(K::Import)
        .ignore_then(required_name(Expected::Name))
        .then(token(K::Dot).ignore_then(required_name(Expected::Name)).or_not())
        .map_with(|(first, second), matched| match second {
            Some(name) if first.text == "std" => Import { standard: true, name },
            Some(second) => {
                let report = error("only a standard module has a `.` in its name")
                    .label(first.span.to(second.span), "this does not start with `std.`")
                    .help("`import grid` reads `grid.spmd` beside this file");
                matched.state().report(report);
                Import { standard: false, name: first }
            }
            None => Import { standard: false, name: first },
        })
        .boxed()
}

fn test<'a>(expression: &Rule<'a, Expr>, block: &Rule<'a, Block>) -> Rule<'a, Test> {
    token(K::Test)
        .ignore_then(title(expression, "a test"))
        .then(block.clone())
        .map(|(name, body)| Test { name, body })
        .boxed()
}

/// A string that names `what`.
fn title<'a>(expression: &Rule<'a, Expr>, what: &'static str) -> Rule<'a, Name> {
    strings::string(expression)
        .map_with(move |parts, matched| {
            let mut text = String::new();
            for part in parts {
                match part {
                    TextPart::Literal(literal) => text += &literal,
                    TextPart::Value(value, _) => matched.state().report(
                        error(format!("the name of {what} cannot insert a value"))
                            .label(value.span, "the name is needed before anything runs")
                            .help("a brace itself is written `{{` or `}}`"),
                    ),
                }
            }
            Name { text, span: span(matched) }
        })
        .boxed()
}
