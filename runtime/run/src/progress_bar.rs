//! The text of the bar that `progress` keeps on a terminal's last line.

use std::time::{Duration, Instant};

/// Goes back to the start of the line, and clears it.
const ERASE: &str = "\r\x1b[K";
const CELLS: usize = 30;
const BETWEEN_DRAWINGS: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct ProgressBar {
    task: Option<TrackedProgress>,
    is_shown: bool,
}

struct TrackedProgress {
    total: i64,
    /// How much was done at the first report, and when that was.
    first: (i64, Instant),
    /// The same for the latest drawing.
    drawn: (i64, Instant),
}

impl ProgressBar {
    /// What to write to the terminal, if anything. The bar of a finished task stays, on a line of its own.
    pub fn update(&mut self, done: i64, total: i64, now: Instant) -> Option<String> {
        let (done, is_finished) = (done.clamp(0, total.max(0)), done >= total);
        let running = self.task.take().filter(|task| task.total == total && task.drawn.0 <= done);
        let task = match running {
            None if is_finished => return None,
            None => TrackedProgress { total, first: (done, now), drawn: (done, now) },
            Some(task) if !is_finished && now - task.drawn.1 < BETWEEN_DRAWINGS => {
                self.task = Some(task);
                return None;
            }
            Some(task) => TrackedProgress { drawn: (done, now), ..task },
        };
        let elapsed = (now - task.first.1).as_secs_f64();
        let time = match done - task.first.0 {
            _ if is_finished => format!(" in {}\n", clock(elapsed)),
            0 => String::new(),
            steps => format!(" {} left", clock(elapsed * (total - done) as f64 / steps as f64)),
        };
        let share = |whole: usize| (i128::from(done) * whole as i128 / i128::from(total)) as usize;
        (self.task, self.is_shown) = ((!is_finished).then_some(task), !is_finished);
        Some(format!("{ERASE}[{:CELLS$}] {:3}% {done}/{total}{time}", "#".repeat(share(CELLS)), share(100)))
    }

    /// What to write before any other output.
    pub fn erase(&mut self) -> Option<&'static str> {
        std::mem::take(&mut self.is_shown).then_some(ERASE)
    }
}

fn clock(seconds: f64) -> String {
    let seconds = seconds.round() as u64;
    match seconds / 3600 {
        0 => format!("{}:{:02}", seconds / 60, seconds % 60),
        hours => format!("{hours}:{:02}:{:02}", seconds / 60 % 60, seconds % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_follows_from_the_steps_since_the_first_report() {
        let (mut bar, start) = (ProgressBar::default(), Instant::now());
        let mut report = |done, seconds| {
            let text = bar.update(done, 100, start + Duration::from_secs_f64(seconds))?;
            Some(text.split_once("] ").unwrap().1.to_owned())
        };
        assert_eq!(report(20, 0.0).unwrap(), " 20% 20/100");
        assert_eq!(report(21, 0.01), None);
        assert_eq!(report(30, 10.0).unwrap(), " 30% 30/100 1:10 left");
        assert_eq!(report(100, 3700.0).unwrap(), "100% 100/100 in 1:01:40\n");
        assert_eq!(report(100, 3701.0), None);
        assert_eq!(bar.erase(), None);
    }
}
