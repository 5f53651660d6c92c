//! Draws traffic, replicas and delay over time, as SVG.

use std::time::Duration;

use super::output::{escaped, seconds};
use crate::scaling::{Span, count, grouped};
use crate::simulate::{Point, Report};

const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 620.0;
const LEFT: f64 = 72.0;
const RIGHT: f64 = WIDTH - 24.0;
const LONGEST_TITLE: usize = 100;

/// For each run in turn. Readers with any common colour blindness can tell them apart.
const STROKES: [&str; 3] = [
    r##"stroke="#0072b2" stroke-width="2.2""##,
    r##"stroke="#e69f00" stroke-width="1.2""##,
    r##"stroke="#777" stroke-width="1.2" stroke-dasharray="5 4""##,
];

const FORECAST: &str = r##"stroke="#009e73" stroke-width="1.2""##;

/// About one for each two pixels.
pub const POINTS: u32 = 480;

/// Seconds between ticks that read well as durations.
const TIME_STEPS: [u32; 18] =
    [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400];

/// The step that cuts `range` into at most `parts`: 1, 2 or 5 times a power of ten, and at least 1.
fn round_step(range: f64, parts: f64) -> f64 {
    let least = (range / parts).max(1.0);
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0]
        .map(|factor| factor * power)
        .into_iter()
        .find(|&step| step >= least)
        .unwrap_or(10.0 * power)
}

fn time_step(range: f64, parts: f64) -> f64 {
    let step = TIME_STEPS.map(f64::from).into_iter().find(|step| step * parts >= range);
    step.unwrap_or_else(|| 86_400.0 * round_step(range / 86_400.0, parts))
}

fn ticks(step: f64, end: f64) -> impl Iterator<Item = f64> {
    (0..).map(move |index| f64::from(index) * step).take_while(move |&tick| tick <= end)
}

fn time_label(secs: f64, step: f64) -> String {
    if step >= 86_400.0 { format!("{}d", secs / 86_400.0) } else { seconds(secs) }
}

/// One contender and how it did.
pub struct Run {
    pub label: String,
    pub report: Report,
}

struct Canvas {
    svg: String,
    /// The run's length in seconds.
    length: f64,
}

/// A band of the picture, whose values run from 0 to `most`.
struct Panel {
    top: f64,
    bottom: f64,
    most: f64,
}

impl Panel {
    fn y(&self, value: f64) -> f64 {
        self.bottom - (self.bottom - self.top) * value / self.most
    }
}

impl Canvas {
    fn x(&self, secs: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * secs / self.length
    }

    fn text(&mut self, x: f64, y: f64, style: &str, text: &str) {
        self.svg += &format!("<text x=\"{x:.1}\" y=\"{y:.1}\" {style}>{}</text>\n", escaped(text));
    }

    fn rule(&mut self, from: f64, to: f64, y: f64, style: &str) {
        self.svg += &format!("<path d=\"M{from:.1} {y:.1}H{to:.1}\" {style}/>\n");
    }

    fn panel(&mut self, heading: &str, [top, bottom]: [f64; 2], highest: f64, is_time: bool) -> Panel {
        let step = if is_time { time_step(highest, 5.0) } else { round_step(highest, 5.0) };
        let panel = Panel { top, bottom, most: (highest / step).ceil().max(1.0) * step };
        self.text(LEFT, top - 10.0, r#"font-weight="bold""#, heading);
        for tick in ticks(step, panel.most) {
            self.rule(LEFT, RIGHT, panel.y(tick), r##"stroke="#e4e4e4""##);
            let label = if is_time { time_label(tick, step) } else { grouped(tick as u64) };
            self.text(LEFT - 8.0, panel.y(tick) + 4.0, r#"text-anchor="end""#, &label);
        }
        panel
    }

    /// A line of steps, since each point stands for a stretch of time.
    fn steps(&self, panel: &Panel, series: &[Point], value: impl Fn(&Point) -> f64) -> String {
        let mut corners: Vec<_> = series
            .iter()
            .map(|point| (self.x(point.at.as_secs_f64()), format!("{:.1}", panel.y(value(point)))))
            .collect();
        corners.dedup_by(|later, earlier| later.1 == earlier.1);
        let start = corners.first().map_or_else(|| panel.bottom.to_string(), |(_, y)| y.clone());
        let moves: String = corners.iter().skip(1).map(|(x, y)| format!("H{x:.1}V{y}")).collect();
        format!("M{LEFT} {start}{moves}H{RIGHT}")
    }

    /// The first run is drawn last, on top.
    fn lines(&mut self, panel: &Panel, runs: &[Run], value: impl Fn(&Point) -> f64) {
        for (run, stroke) in runs.iter().zip(STROKES).rev() {
            self.svg += &format!(
                "<path d=\"{}\" fill=\"none\" {stroke}/>\n",
                self.steps(panel, &run.report.series, &value)
            );
        }
    }

    fn legend(&mut self, runs: &[Run]) {
        for ((run, stroke), x) in runs.iter().zip(STROKES).zip([LEFT, LEFT + 290.0, LEFT + 580.0]) {
            let report = &run.report;
            let rescales = count(report.rescales.len() as u64, "rescale");
            self.rule(x, x + 24.0, 54.0, stroke);
            self.text(x + 32.0, 58.0, r#"font-weight="bold""#, &run.label);
            let figures =
                format!("{:.0} pod-hours, {rescales}, {:.1}% late", report.pod_hours, report.late_percent);
            self.text(x, 76.0, "", &figures);
        }
    }
}

pub fn svg(title: &str, late_after: Duration, runs: &[Run]) -> String {
    let ours = &runs[0].report;
    let mut canvas = Canvas { svg: String::new(), length: ours.duration.as_secs_f64().max(1.0) };
    let highest = |value: fn(&Point) -> f64| {
        runs.iter().flat_map(|run| &run.report.series).map(value).fold(0.0, f64::max)
    };
    let title: String = title.chars().take(LONGEST_TITLE).collect();
    canvas.text(LEFT, 28.0, r#"font-size="16" font-weight="bold""#, &title);
    canvas.legend(runs);

    let traffic = |point: &Point| point.arrival_rate;
    let expected = |point: &Point| point.expected_rate.unwrap_or(0.0);
    let most = highest(traffic).max(highest(expected));
    let panel = canvas.panel("Traffic, messages a second", [122.0, 222.0], most, false);
    let outline = canvas.steps(&panel, &ours.series, traffic);
    canvas.svg +=
        &format!("<path d=\"{outline}V{}H{LEFT}Z\" fill=\"#8a97a3\" fill-opacity=\".55\"/>\n", panel.bottom);

    if ours.series.iter().any(|point| point.expected_rate.is_some()) {
        // Where nothing is expected, the line lies on the axis.
        let forecast = canvas.steps(&panel, &ours.series, expected);
        canvas.svg += &format!("<path d=\"{forecast}\" fill=\"none\" {FORECAST}/>\n");
        let style = r##"text-anchor="end" fill="#007a59""##;
        canvas.text(RIGHT, panel.top - 10.0, style, "green: what the scaler expected");
    }

    let replicas = |point: &Point| f64::from(point.replicas);
    let panel = canvas.panel("Replicas", [264.0, 424.0], highest(replicas), false);
    canvas.lines(&panel, runs, replicas);

    let (delay, goal) = (|point: &Point| point.delay.as_secs_f64(), late_after.as_secs_f64());
    let panel =
        canvas.panel("Delay of the oldest waiting message", [466.0, 586.0], highest(delay).max(goal), true);
    canvas.rule(LEFT, RIGHT, panel.y(goal), r##"stroke="#b3261e" stroke-dasharray="2 3""##);
    canvas.lines(&panel, runs, delay);
    let key = format!("dotted: late after {}", Span(late_after));
    canvas.text(RIGHT, panel.top - 10.0, r##"text-anchor="end" fill="#b3261e""##, &key);

    let step = time_step(canvas.length, 10.0);
    for tick in ticks(step, canvas.length) {
        canvas.text(canvas.x(tick), panel.bottom + 20.0, r#"text-anchor="middle""#, &time_label(tick, step));
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{HEIGHT}\" viewBox=\"0 0 {WIDTH} {HEIGHT}\" \
         font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\" fill=\"#222\" role=\"img\">\n\
         <title>{}</title>\n<rect width=\"{WIDTH}\" height=\"{HEIGHT}\" fill=\"#fff\"/>\n{}</svg>\n",
        escaped(&title),
        canvas.svg,
    )
}
