//! The number that names a schedule on the command line.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Interleaving {
    /// Every turn is drawn at random, from this seed.
    Seeded(u64),
    /// The search's own first run, but for these departures from it. Each is how many decisions come between it
    /// and the one before, and what is chosen. It is written as a 0, and then each number after its length.
    Scripted(Vec<(usize, usize)>),
}

impl fmt::Display for Interleaving {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Interleaving::Seeded(seed) => write!(formatter, "{seed}"),
            Interleaving::Scripted(departures) => {
                formatter.write_str("0")?;
                let mut numbers =
                    departures.iter().flat_map(|&(gap, choice)| [gap.to_string(), choice.to_string()]);
                numbers.try_for_each(|number| write!(formatter, "{}{number}", number.len()))
            }
        }
    }
}

impl FromStr for Interleaving {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Interleaving, &'static str> {
        (text.strip_prefix('0').and_then(departures).map(Interleaving::Scripted))
            .or_else(|| text.parse().ok().map(Interleaving::Seeded))
            .ok_or("it has to be a whole number below 2^64, or one that `spmd verify` has printed")
    }
}

fn departures(mut text: &str) -> Option<Vec<(usize, usize)>> {
    let mut numbers = Vec::new();
    while !text.is_empty() {
        let (length, rest) = text.split_at_checked(1)?;
        let (digits, rest) = rest.split_at_checked(length.parse().ok()?)?;
        numbers.push(digits.parse().ok()?);
        text = rest;
    }
    let (pairs, odd) = numbers.as_chunks::<2>();
    odd.is_empty().then(|| pairs.iter().map(|&[gap, choice]| (gap, choice)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_is_read_as_it_was_written() {
        let scripted = Interleaving::Scripted(vec![(0, 2), (12345, 10)]);
        assert_eq!(scripted.to_string(), "01012512345210");
        for schedule in [Interleaving::Seeded(u64::MAX), Interleaving::Scripted(Vec::new()), scripted] {
            assert_eq!(schedule.to_string().parse(), Ok(schedule));
        }
        assert_eq!("007".parse(), Ok(Interleaving::Seeded(7)));
        assert!(["", "-1", "0é", "1e3"].iter().all(|text| text.parse::<Interleaving>().is_err()));
    }
}
