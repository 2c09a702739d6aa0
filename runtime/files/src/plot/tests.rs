//! Pictures show their data, whatever numbers and labels they are given.

use tiny_skia::Pixmap;

use super::axis::Scale;
use super::{heatmap, lines};

fn drawn(name: &str, draw: impl FnOnce(&str) -> crate::Written) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    draw(path.to_str().unwrap()).unwrap();
    std::fs::read(path).unwrap()
}

#[test]
fn a_heat_map_has_row_zero_at_the_top() {
    let png = drawn("a.PNG", |path| heatmap(path, &[0.0, 1.0, f64::NAN, f64::INFINITY], 2, 2));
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
    let svg = drawn("a.svg", |path| lines(path, &[1.0, 2.0, 3.0, 4.0, 5.0], &[&y], &["<script>&\0"]));
    let svg = String::from_utf8(svg).unwrap();
    assert!(svg.contains(">&lt;script&gt;&amp; </text>"));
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
