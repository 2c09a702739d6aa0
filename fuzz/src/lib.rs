//! Mutates programs by their syntax trees, since few changes to bytes get past the parser.

mod nodes;

use std::ops::Range;

use fastrand::Rng;

use crate::nodes::{SyntaxKind, SyntaxNode};

/// Makes libFuzzer use [`mutate`] and [`cross`].
#[macro_export]
macro_rules! mutate_trees {
    () => {
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, room: usize, seed: u32| {
            $crate::mutate(&data[..size], seed)
                .and_then(|text| $crate::write(&text, data.get_mut(..room)?))
                .unwrap_or_else(|| libfuzzer_sys::fuzzer_mutate(data, size, room))
        });
        libfuzzer_sys::fuzz_crossover!(|host: &[u8], donor: &[u8], out: &mut [u8], seed: u32| {
            $crate::cross(host, donor, seed).and_then(|text| $crate::write(&text, out)).unwrap_or(0)
        });
    };
}

/// Changes one node. `None` leaves the turn to libFuzzer's own mutations of bytes.
pub fn mutate(data: &[u8], seed: u32) -> Option<String> {
    let (mut rng, text) = (Rng::with_seed(seed.into()), str::from_utf8(data).ok()?);
    let nodes = nodes::of(text);
    let node = rng.choice(&nodes)?;
    let new = match rng.u32(..16) {
        0 => return None,
        1 => {
            let at = rng.choice([node.range.start, node.range.end])?;
            return Some(replace(text, at..at, rng.choice(LAYOUT)?));
        }
        2..=6 => text[pick(&mut rng, &nodes, node.kind)?].to_owned(),
        _ => {
            let template = rng.choice(templates(node.kind).split('¦').collect::<Vec<_>>())?;
            fill(&mut rng, template, text, &nodes, node)
        }
    };
    Some(replace(text, node.range.clone(), &new))
}

/// Puts a node of the donor in the place of one of the host's, or before it. It may take on the host's names.
pub fn cross(host: &[u8], donor: &[u8], seed: u32) -> Option<String> {
    let (host, donor) = (str::from_utf8(host).ok()?, str::from_utf8(donor).ok()?);
    let (mut rng, ours, theirs) = (Rng::with_seed(seed.into()), nodes::of(host), nodes::of(donor));
    let SyntaxNode { kind, range } = rng.choice(&theirs)?;
    let mut graft = donor[range.clone()].to_owned();
    if rng.bool() {
        let is_inside = |node: &&SyntaxNode| range.start <= node.range.start && node.range.end <= range.end;
        let mut names: Vec<_> =
            theirs.iter().filter(is_inside).filter(|node| node.kind == SyntaxKind::Name).collect();
        names.sort_by_key(|name| name.range.start);
        for name in names.into_iter().rev() {
            let inside = name.range.start - range.start..name.range.end - range.start;
            graft.replace_range(inside, &host[pick(&mut rng, &ours, SyntaxKind::Name)?]);
        }
    }
    let mut place = pick(&mut rng, &ours, *kind)?;
    if matches!(kind, SyntaxKind::Statement | SyntaxKind::Item) && rng.bool() {
        graft.push('\n');
        place.end = place.start;
    }
    Some(replace(host, place, &graft))
}

/// Gives the length, if the text fits.
pub fn write(text: &str, out: &mut [u8]) -> Option<usize> {
    out.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
    Some(text.len())
}

const LAYOUT: [&str; 7] = ["\n", "\n\n", " # note\n", "\n# note\n", "\n## doc\n", ",", "\r\n"];

/// What may take a node's place, between `¦`. `$$` is the node itself, and `$` with a letter is another of the program's.
fn templates(kind: SyntaxKind) -> &'static str {
    match kind {
        SyntaxKind::Expression | SyntaxKind::Name => {
            "0¦-1¦0.5¦9223372036854775807¦-9223372036854775808¦true¦none¦()¦[]¦\"a\"¦Map()¦rank¦world¦sqrt¦max¦SUM¦\
             zeros(2, 2)¦fail(\"x\")¦(return)¦(return $$)¦(break)¦(continue)¦world.recv(0)¦$n¦$n¦$e¦($$)¦-$$¦~$$¦\
             (not $$)¦$$!¦$$.0¦$$.len¦$$.$m¦$$.$m($e)¦$$()¦$$($e)¦$n($$)¦$n(&$$)¦$$[$e]¦$$[..]¦$$[$e..]¦$$[.., $e]¦\
             $e[$$]¦[$$]¦[$$][0]¦[$$, $e]¦($$, $e)¦($$, $e).0¦($$ $o $e)¦($e $o $$)¦($$ $o $$)¦(none ?? $$)¦\
             ($$..$e)¦\"{$$}\"¦\"{$$:>8.2f}\"¦int($$)¦float($$)¦u8($$)¦f32($$)¦complex($$, 1)¦abs($$)¦min($$, $e)¦\
             fill($$, 2, 2)¦world.bcast($$)¦world.allreduce($$, $e)¦fn() { $$ }¦fn() { $$ }()¦fn(x) { x }($$)¦\
             fn($n: $t) -> $t { $$ }¦[$$ for $p in $e]¦[$$ for _ in 0..2 if $e]¦[$$ for i in 0..2, j in 0..2]¦\
             (if rank > 0 { $$ } else { $e })¦(if rank > 0 { $$ } else { fail(\"x\") })¦\
             (if true { $s\n$$ } else { $$ })¦(if let $p = $e { $$ } else { $$ })¦(with $e { $$ })"
        }
        SyntaxKind::Statement => {
            "¦$$\n$s¦$$\n$$¦let _ = $e\n$$¦let $p = $e\n$$¦var $n = $n\n$$¦var $n: $t = $e\n$$¦$n = $e\n$$¦\
             $n += $e\n$$¦$e = $e¦($n, $n) = ($e, $e)¦print($e)\n$$¦return¦break¦continue¦if rank > 0 { $$ }¦\
             if $e { $$ } else { $s }¦for i in 0..size { $$ }¦for $p in $e { $$ }¦while $e { $$ }¦\
             while true { $$\nbreak }¦while let $p = $e { $$ }¦fn() { $$ }()"
        }
        SyntaxKind::Item => {
            "¦pub $$¦$$\n$$¦$$\nconst $n = $e¦$$\nstruct $n<T> { $m: $t, $m: T }¦$$\ntest \"t\" { $s }¦\
             $$\nfn $n<T: Number>($n: T, lazy $n: $t) -> $t { $e }¦$$\nfn $n(inout $n: $t, $n: $t = $e) { $s }¦\
             $$\nimpl $t { fn $m(inout self) { $s } }¦import std.linalg\n$$"
        }
        SyntaxKind::Type => {
            "int¦float¦u8¦i32¦f32¦complex¦bool¦str¦()¦T¦Self¦Range¦Comm¦$$[]¦$$[,]¦$$?¦($$, $t)¦fn($$) -> $t¦\
             Map<$t, $$>¦Request<$$>¦Window<$$>¦$n<$$>"
        }
        SyntaxKind::Pattern => "_¦$n¦()¦[]¦($$, $p)¦[$$, $p]¦[$$]",
        SyntaxKind::Member => {
            "len¦shape¦sum¦push¦pop¦map¦get¦sorted¦reshape¦by¦send¦recv¦isend¦bcast¦gather¦wait¦re"
        }
        SyntaxKind::Operator => "+¦-¦*¦/¦//¦%¦**¦@¦&¦|¦^¦<<¦>>¦==¦!=¦<¦>=¦and¦or¦??¦..¦..=",
    }
}

fn fill(rng: &mut Rng, template: &str, text: &str, nodes: &[SyntaxNode], itself: &SyntaxNode) -> String {
    let (mut filled, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('$') {
        let mut any = |kind, fallback| pick(rng, nodes, kind).map_or(fallback, |range| &text[range]);
        filled += before;
        filled += match &after[..1] {
            "$" => &text[itself.range.clone()],
            "e" => any(SyntaxKind::Expression, "1"),
            "n" => any(SyntaxKind::Name, "x"),
            "m" => any(SyntaxKind::Member, "len"),
            "o" => any(SyntaxKind::Operator, "+"),
            "s" => any(SyntaxKind::Statement, "print(1)"),
            "t" => any(SyntaxKind::Type, "int"),
            "p" => any(SyntaxKind::Pattern, "x"),
            other => panic!("no kind of node is called ${other}"),
        };
        rest = &after[1..];
    }
    filled + rest
}

fn pick(rng: &mut Rng, nodes: &[SyntaxNode], kind: SyntaxKind) -> Option<Range<usize>> {
    let alike: Vec<_> = nodes.iter().filter(|node| node.kind == kind).collect();
    rng.choice(alike).map(|node| node.range.clone())
}

fn replace(text: &str, range: Range<usize>, new: &str) -> String {
    [&text[..range.start], new, &text[range.end..]].concat()
}
