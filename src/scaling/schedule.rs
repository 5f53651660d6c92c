//! A floor that holds between two cron times.

use std::sync::{Arc, Mutex};

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Proposal, Reason, Replicas, Time};
use crate::lock::lock;

#[derive(Clone, Debug)]
pub struct Schedule {
    start: Cron,
    end: Cron,
    zone: TimeZone,
    min_replicas: Replicas,
    /// The last answer, since a search of the calendar is too slow for every decision.
    known: Arc<Mutex<Period>>,
}

/// A stretch of time in which a schedule neither starts nor ends.
#[derive(Clone, Copy, Debug, Default)]
struct Period {
    from: Time,
    until: Time,
    is_open: bool,
}

impl Schedule {
    /// The error begins with the name of the field that is wrong.
    pub fn new(start: &str, end: &str, zone: &str, min_replicas: Replicas) -> Result<Self, String> {
        let (start, end) = (parse("start", start)?, parse("end", end)?);
        if start == end {
            return Err("end is the same as start, so the schedule would never apply".into());
        }
        let zone = TimeZone::get(zone)
            .ok()
            .filter(|zone| !zone.is_unknown())
            .ok_or_else(|| format!("timeZone {zone:?} is not an IANA name such as Europe/Berlin"))?;
        Ok(Self { start, end, zone, min_replicas, known: Arc::default() })
    }

    /// `None` unless the schedule has started more recently than it has ended.
    pub fn floor(&self, now: Time) -> Option<Proposal> {
        let mut known = lock(&self.known);
        if !(known.from..known.until).contains(&now) {
            *known = self.period(now)?;
        }
        known.is_open.then(|| {
            let Self { start, end, zone, min_replicas, .. } = self;
            let (start, end, zone) = (start.as_str(), end.as_str(), zone.iana_name().unwrap_or("UTC"));
            let message = format!(
                "the schedule from \"{start}\" to \"{end}\" ({zone}) asks for at least {min_replicas}"
            );
            Proposal::new(*min_replicas, Reason::Schedule, message)
        })
    }

    fn period(&self, now: Time) -> Option<Period> {
        let local = Timestamp::from_second(now.0.as_secs().try_into().ok()?)
            .ok()?
            .to_zoned_datetime(self.zone.clone());
        let last = |cron: &Cron| cron.find_previous_occurrence(&local, true).ok();
        let next = |cron: &Cron| cron.find_next_occurrence(&local, false).ok();
        let until = next(&self.start)?.min(next(&self.end)?).timestamp().as_second();
        Some(Period {
            from: now,
            until: Time::from_secs(until.try_into().ok()?),
            is_open: last(&self.start)? > last(&self.end)?,
        })
    }
}

impl PartialEq for Schedule {
    fn eq(&self, other: &Self) -> bool {
        (&self.start, &self.end, &self.zone, self.min_replicas)
            == (&other.start, &other.end, &other.zone, other.min_replicas)
    }
}

fn parse(field: &str, text: &str) -> Result<Cron, String> {
    // With no year field, an expression that comes once comes again. KEDA takes steps such as `0/15`.
    let parser =
        CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
    let cron = parser.build().parse(text).map_err(|cause| {
        format!(
            "{field} {text:?} is not a cron expression of five fields, such as \"0 8 * * MON-FRI\": {cause}"
        )
    })?;
    // The library gives up in the year 5000. Starting near that bounds the search for a 30 February.
    let late =
        jiff::civil::date(4950, 1, 1).to_zoned_datetime(TimeZone::UTC).map_err(|error| error.to_string())?;
    match cron.find_next_occurrence(&late, true) {
        Ok(_) => Ok(cron),
        Err(_) => Err(format!("{field} {text:?} names a day that never comes")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scaling::Policy;

    fn at(time: &str) -> Time {
        Time::from_secs(time.parse::<Timestamp>().unwrap().as_second() as u64)
    }

    /// The times in UTC at which it opens or closes, over two days from `midnight`.
    fn changes(schedule: &Schedule, midnight: &str) -> Vec<String> {
        let is_open = |second| schedule.floor(Time::from_secs(second)).is_some();
        let from = at(&format!("{midnight}T00:00Z")).0.as_secs();
        let seconds = (from..from + 2 * 86_400).step_by(30);
        let changed = seconds.filter(|&second| is_open(second - 1) != is_open(second));
        changed.map(|second| format!("{:02}:{:02}", second / 3600 % 24, second / 60 % 60)).collect()
    }

    #[test]
    fn it_keeps_to_the_local_clock_across_daylight_saving() {
        let office = Schedule::new("0 8 * * *", "30 17 * * *", "Europe/Berlin", 4).unwrap();
        assert_eq!(changes(&office, "2027-03-27"), ["07:00", "16:30", "06:00", "15:30"]);
        assert_eq!(changes(&office, "2027-10-30"), ["06:00", "15:30", "07:00", "16:30"]);
    }

    #[test]
    fn a_start_in_a_skipped_hour_is_not_lost_and_one_in_a_repeated_hour_comes_once() {
        let night = Schedule::new("30 2 * * *", "0 4 * * *", "Europe/Berlin", 4).unwrap();
        assert_eq!(changes(&night, "2027-03-27"), ["01:30", "03:00", "01:00", "02:00"]);
        let brief = Schedule::new("15 2 * * *", "45 2 * * *", "Europe/Berlin", 4).unwrap();
        assert_eq!(changes(&brief, "2027-10-30"), ["00:15", "00:45", "00:15", "00:45"]);
    }

    #[test]
    fn it_may_span_midnight_and_skip_days() {
        let friday_night = Schedule::new("0 22 * * FRI", "0 6 * * *", "UTC", 2).unwrap();
        assert_eq!(changes(&friday_night, "2027-01-08"), ["22:00", "06:00"]);
        assert_eq!(changes(&friday_night, "2027-01-10"), [""; 0]);
    }

    #[test]
    fn it_takes_the_forms_that_keda_does() {
        for start in ["0/15 8 * * ?", "@daily", " 0  8 * jan-mar 1,3,5 ", "0 0 29 2 *"] {
            assert_eq!(Schedule::new(start, "5 9 * * *", "Etc/UTC", 1).err(), None);
        }
    }

    #[test]
    fn a_bad_field_is_named() {
        let error = |start, end, zone| Schedule::new(start, end, zone, 1).unwrap_err();
        assert!(error("0 0 8 * * *", "0 9 * * *", "UTC").starts_with("start \"0 0 8 * * *\" is not a cron"));
        assert!(error("0 8 * * *", "0 25 * * *", "UTC").starts_with("end \"0 25 * * *\" is not a cron"));
        assert!(error("0 0 30 2 *", "0 9 * * *", "UTC").ends_with("never comes"));
        assert!(error("0 8 * * *", "0 8 * * *", "UTC").contains("the same as start"));
        assert!(error("0 8 * * *", "0 9 * * *", "../Berlin").starts_with("timeZone"));
    }

    #[test]
    fn the_highest_floor_counts_and_the_one_for_an_awake_group_lets_it_sleep() {
        let schedules = [("0 8 * * *", 2), ("0 12 * * *", 5)]
            .map(|(start, floor)| Schedule::new(start, "0 18 * * *", "UTC", floor).unwrap());
        let policy = Policy {
            min_replicas: 0,
            min_awake_replicas: 3,
            schedules: schedules.into(),
            ..Policy::default()
        };
        let floors =
            |hour: u64| [false, true].map(|awake| policy.floor(Time::from_secs(hour * 3600), awake).replicas);
        assert_eq!([7, 9, 13, 18].map(floors), [[0, 3], [2, 3], [5, 5], [0, 3]]);
    }
}
