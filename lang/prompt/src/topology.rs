//! Draws communicators: a grid's ranks in their places, a graph's edges, and the members of any other.

use indexmap::IndexMap;
use itertools::Itertools;
use spmd_check::library::{LangItem, LangItems};
use spmd_check::types::Type;
use spmd_run::{Cart, Communicator};
use spmd_value::ValueRef;

use crate::Style;
use crate::display::communicator;

/// How much of each dimension, and how many lines or pictures, a terminal is shown.
const LONGEST_AXIS: usize = 16;
const MOST_LINES: usize = 32;

#[derive(Clone, Copy)]
pub enum CommKind {
    Plain,
    Inter,
    Grid,
    Graph,
}

impl CommKind {
    /// `None` for what is neither a communicator nor an optional one.
    pub fn of(ty: &Type, lang: &LangItems) -> Option<CommKind> {
        match ty {
            Type::Optional(payload) => CommKind::of(payload, lang),
            _ if lang.is(ty, LangItem::Comm) => Some(CommKind::Plain),
            _ if lang.is(ty, LangItem::InterComm) => Some(CommKind::Inter),
            _ if lang.is(ty, LangItem::Cart) => Some(CommKind::Grid),
            _ if lang.is(ty, LangItem::Graph) || lang.is(ty, LangItem::DistGraph) => Some(CommKind::Graph),
            _ => None,
        }
    }
}

/// `values` has one for each rank, and they may name different communicators. Each is drawn once.
pub fn draw(form: CommKind, values: &[ValueRef], style: Style) -> String {
    let (mut views, mut outside, mut freed) = (IndexMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
    for (rank, &value) in values.iter().enumerate() {
        match communicator(value).map(Communicator::check) {
            None => outside.push(rank),
            Some(Err(_)) => freed.push(rank),
            Some(Ok(comm)) => views.entry((comm.context(), comm.group().member(0))).or_default().push(comm),
        }
    }
    let mut text = lines(style.positions(views.len(), LONGEST_AXIS), |at| picture(form, &views[at], style));
    for (ranks, state) in [(outside, "none"), (freed, "freed")] {
        if !ranks.is_empty() {
            text += &format!("[{}] {state}\n", style.ranks(ranks));
        }
    }
    text
}

/// `views` has the handles of one communicator's members.
fn picture(form: CommKind, views: &[&Communicator], style: Style) -> String {
    let comm = views[0];
    let members = |group: &spmd_run::Group| style.ranks(group.iter().map(|member| member.index()));
    let (headline, drawing) = match (form, comm) {
        (CommKind::Grid, _) if let Ok(cart) = comm.cart() => (describe_grid(cart), grid(cart, style)),
        (CommKind::Graph, _) => ("a graph".into(), edges(views, style)),
        (CommKind::Inter, _) => {
            (format!("one side of an inter-communicator, facing [{}]", members(comm.peers())), String::new())
        }
        _ => (format!("a communicator of size {}", comm.size()), String::new()),
    };
    let mut text = format!("[{}] {headline}\n{drawing}", members(comm.group()));
    if comm.group().iter().enumerate().any(|(rank, member)| member.index() != rank) {
        let pair = |rank: Option<usize>| {
            rank.map_or("…".into(), |rank| format!("{rank} is {}", comm.group().member(rank)))
        };
        let pairs = style.positions(comm.size(), LONGEST_AXIS / 2).into_iter().map(pair).join(", ");
        text += &format!("  in world: {pairs}\n");
    }
    text
}

fn describe_grid(cart: &Cart) -> String {
    let wrapped = cart.periods.iter().positions(|&is_periodic| is_periodic).collect_vec();
    let periods = match &wrapped[..] {
        [] => String::new(),
        [dim] => format!(", periodic in dimension {dim}"),
        _ => format!(", periodic in dimensions {}", wrapped.iter().join(", ")),
    };
    match &cart.dims[..] {
        [] => "a grid of no dimensions".into(),
        [length] => format!("a line of {length}{periods}"),
        _ => format!("a {} grid{periods}", cart.dims.iter().join(" × ")),
    }
}

/// A table for each plane of the last two dimensions, with the coordinates along its edges.
fn grid(cart: &Cart, style: Style) -> String {
    let (outer, rows, columns) = match cart.dims[..] {
        [] => return String::new(),
        [length] => return format!(" {}\n", row(0, length, style, 0)),
        [ref outer @ .., rows, columns] => (outer, rows, columns),
    };
    let [width, margin] = [cart.size(), rows].map(|count| (count - 1).to_string().len());
    let row = |first| row(first, columns, style, width);
    let plane = |plane: usize| {
        let first = plane * rows * columns;
        let coords = cart.coords(first as i64).unwrap_or_default();
        let fixed: String = coords.iter().take(outer.len()).map(|coord| format!("{coord}, ")).collect();
        let title = if outer.is_empty() { String::new() } else { format!("  [{fixed}.., ..]\n") };
        let top = row(0);
        let rule = "─".repeat(top.chars().count());
        let body = lines(style.positions(rows, LONGEST_AXIS), |at| {
            format!("  {at:>margin$} │{}\n", row(first + at * columns))
        });
        format!("{title}  {0:margin$}  {top}\n  {0:margin$} ┌{rule}\n{body}", "")
    };
    lines(style.positions(outer.iter().product(), 4), plane)
}

/// Consecutive numbers, each after a space.
fn row(first: usize, length: usize, style: Style, width: usize) -> String {
    let cell = |column: Option<usize>| column.map_or("…".into(), |column| (first + column).to_string());
    let columns = style.positions(length, LONGEST_AXIS).into_iter();
    columns.map(|column| format!(" {:>width$}", cell(column))).collect()
}

fn edges(views: &[&Communicator], style: Style) -> String {
    let views = views.iter().sorted_by_key(|comm| comm.rank()).collect_vec();
    lines(style.positions(views.len(), MOST_LINES), |at| {
        let Ok(graph) = views[at].graph() else { return String::new() };
        let edge = |edge: Option<usize>| match (edge, &graph.outgoing.weights) {
            (None, _) => "…".into(),
            (Some(edge), None) => graph.outgoing.ranks[edge].to_string(),
            (Some(edge), Some(weights)) => {
                format!("{} (weight {})", graph.outgoing.ranks[edge], weights[edge])
            }
        };
        let ends = style.positions(graph.outgoing.ranks.len(), LONGEST_AXIS).into_iter().map(edge).join(", ");
        let ends = if ends.is_empty() { "nobody" } else { &ends };
        format!("  {} → {ends}\n", views[at].rank())
    })
}

fn lines(positions: Vec<Option<usize>>, line: impl Fn(usize) -> String) -> String {
    positions.into_iter().map(|position| position.map_or("  …\n".into(), &line)).collect()
}
