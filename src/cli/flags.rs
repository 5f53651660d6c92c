//! Values that several commands take.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::api::Interval;
use crate::scaling::Time;

/// As in the resource, after an optional number of days.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parse = || match text.split_once('d') {
        None => Interval(text.into()).duration(),
        Some((days, rest)) => {
            let rest = if rest.is_empty() { Duration::ZERO } else { Interval(rest.into()).duration()? };
            rest.checked_add(Duration::from_secs(u64::from(days.parse::<u32>().ok()?) * 86_400))
        }
    };
    parse().ok_or("write a duration such as 30s, 5m, 1h30m or 7d")
}

pub fn speed(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|speed: &f64| speed.is_finite() && *speed > 0.0).ok_or("write a number above 0")
}

pub fn time(text: &str) -> Result<Time, &'static str> {
    let seconds = text.parse::<jiff::Timestamp>().ok().and_then(|time| time.as_second().try_into().ok());
    seconds.map(Time::from_secs).ok_or("write a time with its offset, such as 2027-03-01T08:00+01:00")
}

/// Keeps a slip of the hand from overwriting a manifest.
pub fn require_extension(flag: &str, path: Option<&Path>, extension: &str) -> Result<()> {
    ensure!(
        path.is_none_or(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case(extension))),
        "{flag} writes {}: end the name with .{extension}",
        extension.to_uppercase()
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_may_start_with_days() {
        let secs = |text| duration(text).ok().map(|duration| duration.as_secs());
        assert_eq!(["90s", "7d", "1d12h"].map(secs), [90, 604_800, 129_600].map(Some));
        assert_eq!(["7", "d", "-1d", "1.5d", "1d1"].map(secs), [None; 5]);
    }
}
