//! Finds the rises in a group's traffic that recur on a clock.
//!
//! Each rise is followed back at a few likely periods. A period counts when earlier rises of about that height
//! lie on it more often than chance would have them, so noisy traffic needs many and quiet traffic few.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::traffic::{SLOT, Stretch};
use crate::scaling::Secs;

/// How much more evidence is needed for each factor of e in the rises that no pattern explains.
const LUCKY_TRIES: f64 = 2.5;
const HOUR: Secs = 3600.0;
const DAY: Secs = 24.0 * HOUR;
const WEEK: Secs = 7.0 * DAY;
const SHORTEST_PERIOD: Secs = 100.0;
/// A rise is at least this many times the traffic before it, and brings this much of that traffic on top.
const RISE: f64 = 1.25;
const EXCESS: Secs = 15.0;
/// A rise may take this long to reach its height.
const CLIMB: Secs = 60.0;
/// It is at its height from this share of that on.
const PEAK: f64 = 0.88;
/// Two rises are alike within this factor.
const ALIKE: f64 = 2.5;
/// A period is not tried if there are more rises of that height than this for each of its runs.
const MOST_ALIKE: f64 = 5.0;
/// The share of its runs in which a real pattern is seen.
const RELIABLE: f64 = 0.85;
/// The evidence that a pattern needs, as the logarithm of the odds against chance.
const EVIDENCE: f64 = 2.0;
/// Between runs, traffic may pass this share of their height for this share of the time.
const NEAR_THE_HEIGHT: f64 = 0.6;
const SELDOM: f64 = 0.2;
/// The time and the height of the next run go by this many of the last.
const LAST_RUNS: usize = 6;
/// The rules by which most clocks change for daylight saving: North America, Europe and Australia.
const CLOCK_RULES: [&str; 3] =
    ["EST5EDT,M3.2.0,M11.1.0", "CET-1CEST,M3.5.0,M10.5.0/3", "AEST-10AEDT,M10.1.0,M4.1.0/3"];

/// A rise that was seen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Surge {
    pub at: Secs,
    pub lasts: Secs,
    /// Messages a second at its height, and how long it stays near that.
    pub rate: f64,
    pub peaks_for: Secs,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub period: Secs,
    /// Its last run, with the greatest height and length of the last few.
    pub last: Surge,
    /// How much sooner and later than on the period a run may begin.
    jitter: (Secs, Secs),
    /// It has ended once this many periods pass without a run.
    patience: u32,
    /// One bit for each number of days after the last run, modulo 7, on which it does not run.
    days_off: u8,
}

/// When a run should begin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub earliest: Secs,
    pub latest: Secs,
}

#[derive(Clone, Debug, Default)]
pub struct Rhythm {
    pub patterns: Vec<Pattern>,
    /// The runs of all patterns, also of those that have ended, oldest first.
    pub runs: Vec<Surge>,
}

pub fn surges(stretches: &[Stretch]) -> Vec<Surge> {
    let mut surges: Vec<Surge> = Vec::new();
    for (index, first) in stretches.iter().enumerate().skip(1) {
        let earlier = stretches[..index]
            .iter()
            .rev()
            .take_while(|earlier| earlier.from + earlier.secs > first.from - CLIMB);
        let before = earlier
            .map(|earlier| {
                earlier.rate * earlier.secs.min(earlier.from + earlier.secs - (first.from - CLIMB))
            })
            .sum::<f64>()
            / CLIMB;
        if first.rate <= RISE * before.max(stretches[index - 1].rate)
            || surges.last().is_some_and(|last| first.from - last.at < CLIMB.min(last.lasts))
        {
            continue;
        }
        let later = || stretches[index..].iter();
        let climb = later().take_while(|later| later.from < first.from + CLIMB && later.rate > before);
        let rate = climb.map(|later| later.rate).fold(0.0, f64::max);
        let high = || {
            later().take_while(|later| {
                later.from < first.from + HOUR && later.rate >= first.rate.min((before + rate) / 2.0)
            })
        };
        let lasts = high().map(|later| later.secs).sum::<Secs>().min(HOUR);
        let peak = high().filter(|later| later.rate >= PEAK * rate && later.rate <= RISE * rate);
        let (peaks_for, messages) = peak.fold((0.0, 0.0), |(secs, messages), later| {
            (secs + later.secs, messages + later.secs * later.rate)
        });
        let (rate, peaks_for) =
            if peaks_for > 0.0 { (messages / peaks_for, peaks_for.min(HOUR)) } else { (rate, lasts) };
        let is_the_same = |last: &&mut Surge| {
            first.from < last.at + last.lasts
                && (rate <= RISE * last.rate || first.from - last.at <= 2.0 * CLIMB)
        };
        if let Some(last) = surges.last_mut().filter(is_the_same) {
            (last.rate, last.peaks_for) = (last.rate.max(rate), last.peaks_for.max(peaks_for));
        } else if (rate - before) * lasts > EXCESS * before {
            surges.push(Surge { at: first.from, lasts, rate, peaks_for });
        }
    }
    surges
}

/// One run of a pattern: how many periods before the last, its index, and how far it was off.
type Run = (u32, usize, Secs);

struct Search<'a> {
    stretches: &'a [Stretch],
    surges: &'a [Surge],
    /// The surges' heights, in rising order.
    heights: Vec<f64>,
    start: Secs,
    span: Secs,
    /// The traffic's times are no finer than this.
    grain: Secs,
}

impl Rhythm {
    pub fn find(stretches: &[Stretch], surges: &[Surge], now: Secs) -> Self {
        let Some(first) = stretches.first() else { return Self::default() };
        let mut lengths: Vec<Secs> = stretches.iter().map(|stretch| stretch.secs).collect();
        let grain = *lengths.select_nth_unstable_by(stretches.len() / 3, f64::total_cmp).1;
        let (start, grain) = (first.from, grain.min(300.0));
        let (mut patterns, mut runs, mut left) = (Vec::new(), Vec::new(), surges.to_vec());
        // A rare pattern may show only once the runs of a frequent one are out of the way.
        for _ in 0..2 {
            let mut heights: Vec<f64> = left.iter().map(|surge| surge.rate).collect();
            heights.sort_by(f64::total_cmp);
            let search = Search { stretches, surges: &left, heights, start, span: now - start, grain };
            let mut explained = vec![false; left.len()];
            for last in (0..left.len()).rev() {
                if let Some((period, found)) = (!explained[last]).then(|| search.best_period(last)).flatten()
                {
                    found.iter().for_each(|&(_, index, _)| explained[index] = true);
                    patterns.push(Pattern::new(period, &found, &left));
                }
            }
            let mut explained = explained.into_iter();
            runs.extend(left.extract_if(.., |_| explained.next() == Some(true)));
            if patterns.is_empty() {
                break;
            }
        }
        patterns.retain(|pattern| pattern.next(now).is_some());
        runs.sort_by(|a, b| a.at.total_cmp(&b.at));
        Self { patterns, runs }
    }

    /// Whether a pattern's run was under way at that moment.
    pub fn covers(&self, at: Secs) -> bool {
        let next = self.runs.partition_point(|run| run.at <= at + SLOT);
        self.runs[..next].iter().rev().take(3).any(|run| at < run.at + run.lasts + SLOT)
    }
}

impl Search<'_> {
    fn best_period(&self, last: usize) -> Option<(Secs, Vec<Run>)> {
        let surge = self.surges[last];
        let earlier =
            self.surges[..last].iter().rev().take(64).filter(|earlier| is_alike(earlier.rate, surge.rate));
        let gaps = earlier.map(|earlier| surge.at - earlier.at).filter(|&gap| gap >= SHORTEST_PERIOD).take(3);
        // After a skipped run the gap is two periods. Each further candidate is a further chance to be lucky.
        let found = gaps.zip(1..).flat_map(|(gap, rank)| [(gap, rank), (gap / 2.0, 2 * rank)]);
        let found = found.filter(|&(period, _)| (SHORTEST_PERIOD..DAY - 2.0 * HOUR).contains(&period));
        let candidates = found
            .map(|(period, rank)| (period, false, f64::from(rank).ln()))
            .chain([HOUR, DAY, WEEK].map(|period| (period, true, 1.0)));
        // A pattern could account for only a small part of the rises like this one.
        let candidates = candidates
            .filter(|&(period, ..)| self.alike(surge) as f64 <= MOST_ALIKE * (1.0 + self.span / period));
        let followed = candidates.map(|(period, is_exact, handicap)| {
            let (evidence, period, runs) = self.follow(last, period, is_exact);
            (evidence - handicap, period, runs)
        });
        let (evidence, period, runs) = followed.max_by(|a, b| a.0.total_cmp(&b.0))?;
        (evidence >= EVIDENCE && self.stand_out(&runs, period)).then_some((period, runs))
    }

    /// Whether the runs end within their period, and traffic between them seldom comes near their height.
    fn stand_out(&self, runs: &[Run], period: Secs) -> bool {
        let recent = || runs.iter().take(LAST_RUNS).map(|&(_, index, _)| self.surges[index]);
        let (from, until) = recent()
            .fold((f64::INFINITY, 0.0_f64), |(from, until), run| (from.min(run.at), until.max(run.at)));
        let near = NEAR_THE_HEIGHT * recent().map(|run| run.rate).sum::<f64>() / recent().count() as f64;
        let span = self.stretches[self.stretches.partition_point(|stretch| stretch.from < from - period)..]
            .iter()
            .take_while(|stretch| stretch.from < until);
        let between = span.filter(|stretch| {
            !recent().any(|run| (run.at - SLOT..run.at + run.lasts).contains(&stretch.from))
        });
        let (all, high) = between.fold((0.0, 0.0), |(all, high), stretch| {
            (all + stretch.secs, high + if stretch.rate > near { stretch.secs } else { 0.0 })
        });
        high <= SELDOM * all && recent().all(|run| run.lasts < period)
    }

    /// Follows a period back until it is missed three times. One that is not exact is refined on the way.
    fn follow(&self, last: usize, mut period: Secs, is_exact: bool) -> (f64, Secs, Vec<Run>) {
        let (surge, tolerance) = (self.surges[last], (0.1 * period).clamp(2.5 * SLOT, 900.0));
        let (mut runs, mut shift, mut back): (Vec<Run>, Secs, u32) = (vec![(0, last, 0.0)], 0.0, 0);
        while let Some(&(found_at, index, _)) = runs.last().filter(|(found_at, ..)| back - found_at < 3) {
            back += 1;
            let expected = self.surges[index].at - f64::from(back - found_at) * period;
            let like = self.surges[index].rate;
            // A clock that changes for daylight saving moves a daily job by an hour.
            let shifts: &[Secs] = if period >= DAY && shift == 0.0 { &[0.0, HOUR, -HOUR] } else { &[0.0] };
            if expected < self.start - tolerance {
                break;
            }
            if let Some((index, by)) =
                shifts.iter().find_map(|&by| Some((self.near(expected + by, tolerance, like, index)?, by)))
            {
                shift += by;
                if !is_exact {
                    period = (surge.at - self.surges[index].at) / f64::from(back);
                }
                runs.push((back, index, self.surges[index].at - expected - by));
            }
        }

        // Chance goes by the other rises of that height: over all time, or around the runs if they are denser there.
        let others_like = |run: Surge| self.alike(run).saturating_sub(runs.len()) as f64;
        let from = (self.surges[runs[runs.len() - 1].1].at - 2.0 * period).max(self.start);
        let around = &self.surges[self.surges.partition_point(|surge| surge.at < from)..=last];
        let near = if runs.len() > 1 {
            around.iter().filter(|other| is_alike(other.rate, surge.rate)).count()
        } else {
            0
        };
        let density = ((others_like(surge) + 0.3) / self.span)
            .max(near.saturating_sub(runs.len()) as f64 / (surge.at - from));
        let (mut evidence, mut most_others, mut best) =
            (if shift == 0.0 { 0.0 } else { -2.0 }, 0.0_f64, (0.0, 1));
        for (place, pair) in runs.windows(2).enumerate() {
            // Heights may drift from run to run, down to where rises are common.
            let others = others_like(self.surges[pair[0].1]);
            most_others = most_others.max(others);
            let chance = (density.max(others / self.span)
                * (2.0 * pair[1].2.abs() + tolerance).max(self.grain))
            .min(RELIABLE);
            evidence += f64::from(pair[1].0 - pair[0].0 - 1) * (1.0 - RELIABLE).ln();
            // The run that suggested a period is no evidence for it.
            evidence += if is_exact || place > 0 { (RELIABLE / chance).ln() } else { 0.0 };
            // Each of those others had its own chance to look like a pattern.
            let net = evidence - LUCKY_TRIES * most_others.ln_1p();
            if net > best.0 {
                best = (net, place + 2);
            }
        }
        runs.truncate(best.1);
        (best.0, period, runs)
    }

    /// How many surges are like this one.
    fn alike(&self, surge: Surge) -> usize {
        self.heights.partition_point(|&rate| rate <= surge.rate * ALIKE)
            - self.heights.partition_point(|&rate| rate < surge.rate / ALIKE)
    }

    /// The surge before `before` that is nearest to `at`, and alike.
    fn near(&self, at: Secs, tolerance: Secs, rate: f64, before: usize) -> Option<usize> {
        let first = self.surges.partition_point(|surge| surge.at < at - tolerance);
        let within = (first..before).take_while(|&index| self.surges[index].at <= at + tolerance);
        let off = |&index: &usize| (self.surges[index].at - at).abs();
        within
            .filter(|&index| is_alike(self.surges[index].rate, rate))
            .min_by(|a, b| off(a).total_cmp(&off(b)))
    }
}

fn is_alike(a: f64, b: f64) -> bool {
    a <= ALIKE * b && b <= ALIKE * a
}

impl Pattern {
    fn new(period: Secs, runs: &[Run], surges: &[Surge]) -> Self {
        let recent = &runs[..runs.len().min(LAST_RUNS)];
        let mut last = surges[runs[0].1];
        for &(_, index, _) in &recent[..recent.len().min(LAST_RUNS / 2)] {
            last.lasts = last.lasts.max(surges[index].lasts);
            if surges[index].rate > last.rate {
                (last.rate, last.peaks_for) = (surges[index].rate, surges[index].peaks_for);
            }
        }
        // Where each run would put the last one, if it had been on time itself.
        let off =
            recent.iter().map(|&(back, index, _)| surges[index].at + f64::from(back) * period - last.at);
        let off = off.map(|off| if period >= DAY { off - (off / HOUR).round() * HOUR } else { off });
        let (early, late) =
            off.fold((0.0_f64, 0.0_f64), |(early, late), off| (early.min(off), late.max(off)));
        let margin = (late - early) / 2.0 + SLOT;
        let weekends = runs.windows(2).filter(|pair| period == DAY && pair[1].0 - pair[0].0 == 3).take(1);
        let days_off =
            weekends.flat_map(|pair| [1, 2].map(|day| 1 << ((7 - (pair[0].0 + day) % 7) % 7))).sum();
        let patience = if period == DAY || runs.len() >= LAST_RUNS { 3 } else { 2 };
        Self { period, last, jitter: (margin - early, margin + late), patience, days_off }
    }

    /// The first run that may still begin. One that is overdue is waited for as long as a rise takes to climb.
    pub fn next(&self, now: Secs) -> Option<Window> {
        let runs = (1..=self.patience + self.days_off.count_ones())
            .filter(|run| self.days_off & 1 << (run % 7) == 0);
        let times = runs.take(self.patience as usize).map(|run| self.last.at + f64::from(run) * self.period);
        let times = times.flat_map(|at| {
            [-HOUR, 0.0, HOUR]
                .into_iter()
                .filter(move |&by| by == 0.0 || self.may_shift(at, by, now))
                .map(move |by| at + by)
        });
        let mut windows = times.map(|at| Window { earliest: at - self.jitter.0, latest: at + self.jitter.1 });
        windows.find(|window| now <= window.latest + CLIMB)
    }

    /// Whether some clocks change between the last run and `at`, so that the run may come `by` later.
    fn may_shift(&self, at: Secs, by: Secs, now: Secs) -> bool {
        let offset = |zone: &TimeZone, at: Secs| {
            Timestamp::from_second(at as i64).map(|at| zone.to_offset(at).seconds()).ok()
        };
        let shift = |zone: TimeZone| Some(f64::from(offset(&zone, self.last.at)? - offset(&zone, at)?));
        self.period >= DAY
            && (at - now).abs() < 3.0 * HOUR
            && CLOCK_RULES.iter().any(|rule| TimeZone::posix(rule).ok().and_then(shift) == Some(by))
    }
}
