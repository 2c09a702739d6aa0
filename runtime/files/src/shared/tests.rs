//! Views against a list of the offsets that they show, and writers that share a stripe.

use std::ops::Range;
use std::{fs, iter, thread};

use fastrand::Rng;
use spmd_value::{Array, Shape, descriptors};

use super::*;

/// With the first `count` offsets that it shows.
fn random_view(random: &mut Rng, count: usize) -> (Arc<FileView>, Vec<u64>) {
    let (start, period) = (STRIPE - random.u64(..60), random.u64(1..12));
    let shown = Vec::from_iter((0..period).filter(|_| random.u8(..4) > 0));
    let offsets = (0..count as u64).flat_map(|index| shown.iter().map(move |at| start + index * period + at));
    (FileView::new(start, period, shown.iter().map(|&at| at..at + 1)), offsets.take(count).collect())
}

fn offsets(selection: &Selection) -> Vec<u64> {
    selection.runs().flat_map(|(offset, run)| offset..offset + run.len() as u64).collect()
}

#[test]
fn a_selection_is_the_same_bytes_however_it_is_cut_or_sent() {
    for seed in 0..2000 {
        let mut random = Rng::with_seed(seed);
        let (position, length) = (random.usize(..30), random.usize(..50));
        let (view, all) = random_view(&mut random, position + length);
        let (selection, expected) =
            (view.select(position as u64, length as u64), &all[position.min(all.len())..]);
        assert_eq!(offsets(&selection), expected, "seed {seed}");
        assert_eq!(offsets(&Selection::from_ints(&selection.to_ints())), expected, "seed {seed}");
        assert_eq!(selection.run_count(), selection.runs().count() as u64, "seed {seed}");
        assert_eq!(selection.extent(), expected.first().map(|&first| first..expected[length - 1] + 1));
        for (stripe, part) in selection.stripes() {
            let inside = Vec::from_iter(expected.iter().copied().filter(|offset| offset / STRIPE == stripe));
            assert_eq!(
                (&offsets(&part), &expected[selection.place_of(&part)]),
                (&inside, &inside[..]),
                "seed {seed}"
            );
        }
        assert_eq!(selection.stripes().map(|(_, part)| part.len()).sum::<u64>(), selection.len());
    }
}

#[test]
fn a_box_selects_its_elements_in_row_major_order() {
    for seed in 0..500 {
        let mut random = Rng::with_seed(seed);
        let extents = Vec::from_iter((0..random.usize(1..5)).map(|_| random.usize(..5)));
        let range = |&extent: &usize| {
            let start = random.usize(..=extent) / 2;
            start..extent.min(start + random.usize(..7))
        };
        let indexes: Vec<Range<usize>> = extents.iter().map(range).collect();
        let expected = extents.iter().zip(&indexes).fold(vec![0], |outer, (extent, range)| {
            outer.iter().flat_map(|at| range.clone().map(move |index| at * extent + index)).collect()
        });
        let bytes = Vec::from_iter(expected.iter().flat_map(|&at| [7 + 2 * at as u64, 8 + 2 * at as u64]));
        assert_eq!(
            offsets(&Selection::of_box(7, Shape::new(&extents).unwrap(), &indexes, 2)),
            bytes,
            "seed {seed}"
        );
    }
}

/// Half of the writers share a descriptor, and each of the others has its own.
#[test]
fn sieving_writers_keep_each_others_bytes() {
    const WRITERS: u64 = 6;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.bin").display().to_string();
    let opening = Opening {
        path: path.clone(),
        mode: OpenMode::Append,
        layout: FileLayout { skip: 0, element_size: 1 },
    };
    let common = SharedFile::create(opening.clone()).unwrap();
    thread::scope(|scope| {
        for writer in 0..WRITERS {
            let file = match writer % 2 {
                0 => SharedFile::join(opening.clone(), common.id),
                _ => SharedFile::create(opening.clone()),
            };
            let (file, view) = (file.unwrap(), FileView::new(0, WRITERS, iter::once(writer..writer + 1)));
            let values =
                Array::from_slice(descriptors::list(descriptors::byte()), &[writer as u8 + 1; 50]).unwrap();
            scope.spawn(move || {
                (0..200).for_each(|step| file.write(&view.select(50 * step, 50), &values).unwrap())
            });
        }
    });
    assert!(fs::read(path).unwrap() == [1, 2, 3, 4, 5, 6].repeat(50 * 200));
}
