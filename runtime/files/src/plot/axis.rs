//! Maps numbers onto an axis, and chooses and draws its ticks.

use super::scene::{INK, PlotArea, Scene, text_width};

/// The room that a tick and the gap to its label take.
pub const TICK_ROOM: f32 = 9.0;

/// A finite interval that is not empty. On a logarithmic axis its ends are exponents of ten.
#[derive(Clone, Copy)]
pub struct Scale {
    low: f64,
    high: f64,
    is_logarithmic: bool,
}

/// Labels, each with the fraction of the axis at which it stands.
pub struct Ticks(pub Vec<(f32, String)>);

#[derive(Clone, Copy)]
pub enum Side {
    Left,
    Right,
    Bottom,
}

impl Scale {
    /// Spans the finite numbers, with a `margin` of that span on each side.
    pub fn spanning(numbers: impl Iterator<Item = f64>, margin: f64) -> Scale {
        let finite = numbers.filter(|number| number.is_finite());
        let (low, high) = finite.fold((f64::MAX, f64::MIN), |(low, high), n| (low.min(n), high.max(n)));
        let size = low.abs().max(high.abs());
        // Halves are subtracted throughout, since the difference itself may overflow.
        let half = high / 2.0 - low / 2.0;
        let room = match half {
            ..0.0 => return Scale { low: 0.0, high: 1.0, is_logarithmic: false },
            _ if size == 0.0 => 1.0,
            _ if half <= size * 1e-14 + 1e-300 => size / 16.0 + 1e-300,
            _ => 2.0 * margin * half,
        };
        Scale { low: (low - room).max(f64::MIN), high: (high + room).min(f64::MAX), is_logarithmic: false }
    }

    /// As [`spanning`](Scale::spanning), but a logarithmic axis leaves out what is not positive.
    pub fn new(numbers: impl Iterator<Item = f64>, margin: f64, is_logarithmic: bool) -> Scale {
        let placed = numbers.map(|number| if is_logarithmic { number.log10() } else { number });
        Scale { is_logarithmic, ..Scale::spanning(placed, margin) }
    }

    /// 0 at the low end and 1 at the high one. It is not finite for a number that has no place on the axis.
    pub fn fraction(self, number: f64) -> f64 {
        self.linear_fraction(if self.is_logarithmic { number.log10() } else { number })
    }

    fn linear_fraction(self, number: f64) -> f64 {
        (number / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0)
    }

    /// About `most` round numbers, or fewer, at least `least_step` apart.
    pub fn ticks(self, most: f32, least_step: f64) -> Ticks {
        let labelled = if self.is_logarithmic {
            self.powers(most, least_step)
        } else {
            self.multiples(most, least_step)
        };
        Ticks(
            labelled.into_iter().map(|(place, label)| (self.linear_fraction(place) as f32, label)).collect(),
        )
    }

    /// Powers of ten, with their doubles and halves if there is room, each as its exponent and its label.
    fn powers(self, most: f32, least_step: f64) -> Vec<(f64, String)> {
        let decades = self.high - self.low;
        if decades < 1.0 {
            let plain = Scale::spanning([self.low, self.high].into_iter().map(|end| 10f64.powf(end)), 0.0);
            let ticks =
                plain.multiples(most, least_step).into_iter().map(|(number, label)| (number.log10(), label));
            return ticks.filter(|(place, _)| (self.low..=self.high).contains(place)).collect();
        }
        let factors: &[u8] = if 3.0 * decades <= f64::from(most.max(6.0)) { &[1, 2, 5] } else { &[1] };
        let is_plain = self.low > -4.0 && self.high < 6.0;
        let exponents = Scale { low: self.low.floor(), ..self }.multiples(most.max(4.0), 1.0);
        let mut ticks = Vec::new();
        for (exponent, _) in exponents {
            for &factor in factors {
                let (place, number) =
                    (exponent + f64::from(factor).log10(), f64::from(factor) * 10f64.powf(exponent));
                if (self.low..=self.high).contains(&place) {
                    let digits = (-exponent).max(0.0) as usize;
                    let label =
                        if is_plain { format!("{number:.digits$}") } else { format!("{factor}e{exponent}") };
                    ticks.push((place, label));
                }
            }
        }
        ticks
    }

    /// The multiples of a round step, each with its label.
    fn multiples(self, most: f32, least_step: f64) -> Vec<(f64, String)> {
        let rough = ((self.high / 2.0 - self.low / 2.0) / f64::from(most.max(3.0)) * 2.0).max(least_step);
        let decade = rough.log10().floor() as i32;
        let step_of = |&(factor, decade): &(f64, i32)| factor * 10f64.powf(decade.into());
        let choices = [(1.0, decade), (2.0, decade), (5.0, decade)];
        let choice = choices.into_iter().find(|choice| step_of(choice) >= rough).unwrap_or((1.0, decade + 1));
        let (step, decade) = (step_of(&choice), choice.1);

        let magnitude = self.low.abs().max(self.high.abs()).log10().floor() as i32;
        let label = |number: f64| match magnitude {
            -3..6 => format!("{number:.*}", (-decade).max(0) as usize),
            _ if number == 0.0 => "0".into(),
            _ => format!("{number:.*e}", (magnitude - decade).max(0) as usize),
        };
        let multiples = (self.low / step).ceil() as i64..=(self.high / step).floor() as i64;
        multiples.map(|multiple| multiple as f64 * step).map(|number| (number, label(number))).collect()
    }

    /// Those of some ascending numbers that have room for their labels side by side.
    pub fn ticks_at(self, numbers: &[f64], width: f32) -> Ticks {
        let (mut ticks, mut taken) = (Vec::new(), f32::MIN);
        for (at, label) in numbers.iter().map(|&number| (self.fraction(number) as f32, number.to_string())) {
            let half = text_width(&label) / 2.0 + 3.0;
            if at * width - half >= taken {
                taken = at * width + half;
                ticks.push((at, label));
            }
        }
        Ticks(ticks)
    }

    /// As many ticks as have room for their labels side by side.
    pub fn ticks_across(self, width: f32, least_step: f64) -> Ticks {
        let widest = self.ticks(width / 60.0, least_step).widest();
        self.ticks(width / (widest + 25.0).max(60.0), least_step)
    }
}

impl Ticks {
    pub fn widest(&self) -> f32 {
        self.0.iter().map(|(_, label)| text_width(label)).fold(0.0, f32::max).ceil()
    }

    pub fn flipped(self) -> Ticks {
        Ticks(self.0.into_iter().map(|(fraction, label)| (1.0 - fraction, label)).collect())
    }

    /// Fractions run rightwards and upwards.
    pub fn draw(&self, scene: &mut Scene, frame: PlotArea, side: Side) {
        for (fraction, label) in &self.0 {
            let (across, up) = frame.at(*fraction, *fraction);
            let ((x, y), (dx, dy), anchor) = match side {
                Side::Left => ((frame.left, up), (-1.0, 0.0), 1.0),
                Side::Right => ((frame.right(), up), (1.0, 0.0), 0.0),
                Side::Bottom => ((across, frame.bottom()), (0.0, 1.0), 0.5),
            };
            scene.rule(&[(x, y), (x + 4.0 * dx, y + 4.0 * dy)], INK);
            scene.text((x + TICK_ROOM * dx, y + 1.7 * TICK_ROOM * dy), anchor, label);
        }
    }
}
