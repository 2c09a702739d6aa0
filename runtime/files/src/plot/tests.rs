//! Pictures show their data, whatever numbers and labels they are given.

use tiny_skia::Pixmap;

use super::axis::Scale;
use super::{Axes, Captions, heatmap, histogram, lines, scatter};

fn drawn(name: &str, draw: impl FnOnce(&str) -> crate::LeftToWrite) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    draw(path.to_str().unwrap()).unwrap();
    std::fs::read(path).unwrap()
}

#[test]
fn a_heat_map_has_row_zero_at_the_top() {
    let png =
        drawn("a.PNG", |path| heatmap(path, &[0.0, 1.0, f64::NAN, f64::INFINITY], 2, 2, Captions::default()));
    let picture = Pixmap::decode_png(&png).unwrap();
    let corners = [(200, 200), (500, 200), (200, 500), (500, 500)].map(|(x, y)| {
        let pixel = picture.pixel(x, y).unwrap();
        (pixel.red(), pixel.green(), pixel.blue())
    });
    let [low, high] = [0.0, 1.0].map(|level| colorous::VIRIDIS.eval_continuous(level).as_tuple());
    assert_eq!(corners, [low, high, (200, 200, 200), high]);
}

#[test]
fn a_label_stays_text_and_a_nan_breaks_its_curve() {
    let y = [1.0, 2.0, f64::NAN, 4.0, 5.0];
    let text = "<script>&\0";
    let axes = Axes { captions: Captions { title: text, x_label: text, y_label: text }, ..Axes::default() };
    let svg = drawn("a.svg", |path| lines(path, &[1.0, 2.0, 3.0, 4.0, 5.0], &[&y], &[text], axes, true));
    let svg = String::from_utf8(svg).unwrap();
    assert_eq!(svg.matches(">&lt;script&gt;&amp; </text>").count(), 4);
    assert_eq!(svg.matches("<circle").count(), 4);
    // Two pieces, and the sample in the legend.
    assert_eq!(svg.matches(r#"stroke-width="2""#).count(), 3);
}

#[test]
fn any_span_gets_a_few_distinct_ticks() {
    let labels = |ends: [f64; 2]| -> Vec<String> {
        Scale::spanning(ends.into_iter(), 0.0).ticks(6.0, 0.0).0.into_iter().map(|(_, label)| label).collect()
    };
    assert_eq!(labels([0.0, 1.0]), ["0.0", "0.2", "0.4", "0.6", "0.8", "1.0"]);
    assert_eq!(labels([0.0, 2.5e7]), ["0", "5.0e6", "1.0e7", "1.5e7", "2.0e7", "2.5e7"]);
    for ends in [
        [0.0; 2],
        [3.0; 2],
        [f64::MIN, f64::MAX],
        [f64::MAX; 2],
        [0.0, 5e-324],
        [1.0, 1.0 + 1e-13],
        [f64::NAN; 2],
    ] {
        let labels = labels(ends);
        assert!(
            (2..=7).contains(&labels.len()) && labels.windows(2).all(|pair| pair[0] != pair[1]),
            "{labels:?}"
        );
    }
}

#[test]
fn a_logarithmic_axis_has_round_ticks() {
    let labels = |numbers: &[f64]| -> String {
        let ticks = Scale::new(numbers.iter().copied(), 0.02, true).ticks(8.0, 0.0);
        ticks.0.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(labels(&[-1.0, 0.0, 1.0, 64.0]), "1 2 5 10 20 50");
    assert_eq!(labels(&[0.01, 1000.0]), "0.01 0.1 1 10 100 1000");
    assert_eq!(labels(&[1e-12, 1.0]), "1e-12 1e-10 1e-8 1e-6 1e-4 1e-2 1e0");
    assert_eq!(labels(&[2.0, 8.0]), "2 3 4 5 6 7 8");
}

#[test]
fn bins_hold_their_lower_edges() {
    let values: Vec<f64> = (0..=49).map(f64::from).chain([f64::NAN, f64::INFINITY]).collect();
    let counts = histogram::count(&values, Scale::spanning(values.iter().copied(), 0.0), 49);
    assert_eq!(counts, [vec![1; 48], vec![2]].concat());
}

#[test]
fn any_numbers_can_be_drawn_on_either_kind_of_axis() {
    for values in
        [&[][..], &[f64::NAN], &[0.0], &[5e-324, f64::MAX], &[f64::MIN, f64::MAX], &[f64::MAX], &[3.0; 2]]
    {
        for is_logarithmic in [false, true] {
            let axes = Axes { log_x: is_logarithmic, log_y: is_logarithmic, ..Axes::default() };
            let dots = drawn("a.svg", |path| scatter(path, values, values, axes));
            let bars = drawn("a.svg", |path| histogram(path, values, 3, axes));
            let svg = String::from_utf8([dots, bars].concat()).unwrap();
            assert!(!svg.contains("NaN") && !svg.contains("inf"), "{values:?}");
        }
    }
}
