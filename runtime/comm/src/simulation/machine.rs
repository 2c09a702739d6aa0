//! The figures of a simulated cluster, and how a user writes them.

use std::str::FromStr;

use super::Time;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Machine {
    pub network: Wire,
    /// Between the ranks of one node.
    pub node: Wire,
    /// How many consecutive ranks a node has.
    pub cores: usize,
    /// The factor on the processor time that a rank's own code takes.
    pub compute: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wire {
    pub latency: Time,
    /// In bytes a second. It may be infinite.
    pub bandwidth: f64,
}

/// Each with its latency and bandwidth.
const NAMES: [(&str, f64, f64); 3] =
    [("ethernet", 50e-6, 125e6), ("infiniband", 1.5e-6, 12.5e9), ("ideal", 0.0, f64::INFINITY)];
const TIMES: [(&str, f64); 6] =
    [("ns", 1e-9), ("us", 1e-6), ("µs", 1e-6), ("μs", 1e-6), ("ms", 1e-3), ("s", 1.0)];
const RATES: [(&str, f64); 4] = [("kB/s", 1e3), ("MB/s", 1e6), ("GB/s", 1e9), ("B/s", 1.0)];

impl Wire {
    const IDEAL: Wire = Wire { latency: Time(0), bandwidth: f64::INFINITY };

    /// How long so many bytes take to pass.
    pub(super) fn passage(self, bytes: usize) -> Time {
        Time::from_seconds(bytes as f64 / self.bandwidth)
    }
}

impl FromStr for Machine {
    type Err = String;

    /// A name, settings, or a name and then settings.
    fn from_str(text: &str) -> Result<Machine, String> {
        let mut machine = Machine { network: Wire::IDEAL, node: Wire::IDEAL, cores: 1, compute: 1.0 };
        for (position, part) in text.split(',').map(str::trim).enumerate() {
            match (part.split_once('='), NAMES.iter().find(|(name, ..)| *name == part)) {
                (Some((setting, value)), _) => machine.set(setting.trim(), value.trim())?,
                (None, Some(&(_, latency, bandwidth))) if position == 0 => {
                    machine.network = Wire { latency: Time::from_seconds(latency), bandwidth }
                }
                (None, Some(_)) => {
                    return Err(format!("the name `{part}` has to come first, and only one can"));
                }
                (None, None) => {
                    return Err(format!(
                        "`{part}` is neither `ethernet`, `infiniband` or `ideal`, nor a setting such as `latency=2us`"
                    ));
                }
            }
        }
        Ok(machine)
    }
}

impl Machine {
    fn set(&mut self, setting: &str, value: &str) -> Result<(), String> {
        let wrong = |wanted: &str| format!("`{setting}` is `{value}`, but it has to be {wanted}");
        let time = || {
            let seconds = quantity(value, &TIMES).or((value == "0").then_some(0.0));
            seconds.map(Time::from_seconds).ok_or_else(|| wrong("a time in ns, us, ms or s, such as `2us`"))
        };
        let rate = || {
            let rate = quantity(value, &RATES).or((value == "unlimited").then_some(f64::INFINITY));
            let wanted = "more than 0, in bytes: B/s, kB/s, MB/s or GB/s, as in `125MB/s` for one gigabit";
            rate.filter(|&rate| rate > 0.0).ok_or_else(|| wrong(wanted))
        };
        match setting {
            "latency" => self.network.latency = time()?,
            "bandwidth" => self.network.bandwidth = rate()?,
            "node_latency" => self.node.latency = time()?,
            "node_bandwidth" => self.node.bandwidth = rate()?,
            "cores" => {
                let cores = value.parse().ok().filter(|&cores| cores > 0);
                self.cores = cores.ok_or_else(|| wrong("a whole number, 1 or more"))?
            }
            "compute" => {
                self.compute = quantity(value, &[("", 1.0)]).ok_or_else(|| wrong("a number, 0 or more"))?
            }
            _ => {
                return Err(format!(
                    "there is no setting `{setting}`, only `latency`, `bandwidth`, `cores`, `node_latency`, `node_bandwidth` and `compute`"
                ));
            }
        }
        Ok(())
    }
}

/// A finite number that is not negative, times its unit.
fn quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let (number, unit) = units.iter().find_map(|(name, unit)| Some((text.strip_suffix(name)?, unit)))?;
    Some(number.trim_end().parse::<f64>().ok()? * unit).filter(|number| (0.0..f64::INFINITY).contains(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_replace_those_of_a_name() {
        let machine: Machine =
            "ethernet, latency = 2 us,node_bandwidth=1.5GB/s,cores=4,compute=0".parse().unwrap();
        let network = Wire { latency: Time(2_000_000), bandwidth: 125e6 };
        let node = Wire { bandwidth: 1.5e9, ..Wire::IDEAL };
        assert_eq!(machine, Machine { network, node, cores: 4, compute: 0.0 });
    }

    #[test]
    fn what_is_wrong_is_named() {
        for (text, culprit) in [
            ("", "``"),
            ("fast", "`fast`"),
            ("latency=5", "`5`"),
            ("latency=-1us", "`-1us`"),
            ("latency=nanus", "`nanus`"),
            ("bandwidth=1Gb/s", "`1Gb/s`"),
            ("bandwidth=0B/s", "`0B/s`"),
            ("cores=0", "`cores`"),
            ("compute=inf", "`inf`"),
            ("nodes=2", "`nodes`"),
            ("cores=2,ethernet", "first"),
        ] {
            assert!(text.parse::<Machine>().is_err_and(|message| message.contains(culprit)), "{text}");
        }
    }
}
