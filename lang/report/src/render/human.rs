//! A diagnostic as people read it: a headline, the lines that it is about, notes and help.

use ariadne::{Color, Config, Fmt, Report, ReportKind};
use spmd_project::Sources;
use spmd_syntax::{Diagnostic, Label, wording};
use textwrap::WordSplitter;

use super::excerpt::SourceExcerpt;
use super::{Look, harmless};

/// A message can quote a value or a name, and those can be of any length.
const LONGEST_MESSAGE: usize = 2000;

pub fn render(sources: &Sources, report: &Diagnostic, Look { has_colour, width }: Look) -> String {
    let (severity, accent) =
        if report.is_error() { ("error", Color::Red) } else { ("warning", Color::Yellow) };
    let paint = |color: Color| has_colour.then_some(color);
    let passage = |heading: String, color, indent: &str, text: &str| {
        let text = message(text, "\n");
        let lines = text.split('\n').enumerate().map(|(number, line)| {
            wrap(line, if number == 0 { format!("{heading} ") } else { indent.into() }, indent, width)
        });
        let name = heading.trim_start();
        lines.collect::<String>().replacen(name, &name.fg(paint(color)).to_string(), 1)
    };
    let mut text = passage(format!("{severity}[{}]:", report.code), accent, "  ", &report.message);
    if !report.labels.is_empty() {
        text += &lines(sources, &report.labels, paint(accent));
    }
    let remarks =
        report.notes.iter().map(|note| ("note:", note)).chain(report.help.iter().map(|help| ("help:", help)));
    for (heading, remark) in remarks {
        text += &passage(format!("  {heading}"), Color::Cyan, "        ", remark);
    }
    text
}

/// One line of a message as whole lines of the width. A command to copy, or a row of a table, stays one line.
fn wrap(line: &str, start: String, indent: &str, width: Option<usize>) -> String {
    match width.filter(|_| !line.contains(": spmd ") && !line.contains("  ")) {
        Some(width) => {
            let options = textwrap::Options::new(width).initial_indent(&start).subsequent_indent(indent);
            textwrap::fill(line, options.break_words(false).word_splitter(WordSplitter::NoHyphenation)) + "\n"
        }
        None => format!("{start}{line}\n"),
    }
}

/// The labelled lines, drawn by ariadne. The labels keep their order, so each step back starts a new excerpt.
fn lines(sources: &Sources, labels: &[Label], accent: Option<Color>) -> String {
    let line = |label: &Label| sources.line(label.span);
    let runs = labels.chunk_by(|first, next| first.span.file == next.span.file && line(first) <= line(next));
    let runs: Vec<_> = runs.collect();
    let excerpts: Vec<_> =
        runs.iter().enumerate().map(|(index, run)| SourceExcerpt::new(index, sources, run)).collect();

    let first = &excerpts[0];
    let mut drawing = Report::build(ReportKind::Error, (first.id.clone(), first.ranges[0].clone()))
        .with_config(Config::new().with_color(accent.is_some()));
    let places = excerpts
        .iter()
        .flat_map(|excerpt| excerpt.ranges.iter().map(|range| (excerpt.id.clone(), range.clone())));
    for (index, (label, place)) in labels.iter().zip(places).enumerate() {
        let drawn = ariadne::Label::new(place).with_message(message(&caption(label), " "));
        drawing.add_label(match accent {
            Some(accent) => drawn.with_color(if index == 0 { accent } else { Color::Blue }),
            None => drawn,
        });
    }
    let mut bytes = Vec::new();
    let cache = ariadne::sources(excerpts.iter().map(|excerpt| (excerpt.id.clone(), excerpt.text.as_str())));
    drawing.finish().write(cache, &mut bytes).expect("memory can be written to");

    // ariadne's own headline is left out, for one that has the code in it.
    let drawn: String =
        String::from_utf8_lossy(&bytes).lines().skip(1).flat_map(|line| [line.trim_end(), "\n"]).collect();
    excerpts.iter().fold(drawn, |drawn, excerpt| excerpt.restore_position(&drawn))
}

/// A label's message, with its ranks in front unless it names them itself.
fn caption(label: &Label) -> String {
    let Some(ranks) = &label.ranks else {
        return if label.message.is_empty() { "here" } else { &label.message }.into();
    };
    let noun = if ranks.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') { "rank" } else { "ranks" };
    match label.message.as_str() {
        "" => format!("{noun} {ranks}"),
        message if message.starts_with(&format!("{noun} ")) => message.into(),
        message => format!("{noun} {ranks}: {message}"),
    }
}

/// Makes text safe for a terminal, with `line_break` between its lines.
fn message(text: &str, line_break: &str) -> String {
    harmless(&wording::clip(text, LONGEST_MESSAGE)).replace('\n', line_break)
}

#[cfg(test)]
mod tests {
    use spmd_syntax::Span;

    use super::*;

    #[test]
    fn labels_keep_their_order_and_name_their_ranks() {
        let sources = Sources::default();
        let file = sources.add("ring.spmd".into(), None, "world.barrier()\nlet x = world.recv(\n    0)\n");
        let label = |start, end, ranks: &str, message: &str| Label {
            span: Span { file, start, end },
            ranks: Some(ranks.into()),
            message: message.into(),
        };
        let mut report =
            Diagnostic::error("deadlock", "no rank can go on").note("one\ntwo").help("send first");
        report.labels =
            vec![label(24, 42, "3", "waits for rank 0"), label(0, 15, "0-2", "ranks 0-2 wait here")];
        insta::assert_snapshot!(render(&sources, &report, Look::default()));
        // On Windows ariadne has colours only if there is a console.
        #[cfg(unix)]
        assert!(
            render(&sources, &report, Look { has_colour: true, width: None })
                .starts_with("\x1b[31merror[deadlock]:\x1b[0m")
        );
    }

    #[test]
    fn messages_are_broken_between_words_but_a_command_is_not() {
        let report = Diagnostic::error("io", "one two three-four five")
            .help("six seven eight nine\nto repeat this run: spmd run -n 4 ring.spmd");
        assert_eq!(
            render(&Sources::default(), &report, Look { has_colour: false, width: Some(26) }),
            "error[io]: one two\n  three-four five\n  help: six seven eight\n        nine\n        to repeat this run: spmd run -n 4 ring.spmd\n"
        );
    }
}
