//! The simulator's own parts: reading traces, and counting what a run cost.

use simulation::simulate::{Keda, SHAPES, Scaler, Simulation, Trace, Workload};

use crate::scenario::*;

fn read(text: impl AsRef<[u8]>) -> Result<Trace, String> {
    Trace::from_csv("trace", text.as_ref()).map_err(|error| error.to_string())
}

#[test]
fn a_trace_reads_the_same_however_it_was_saved() {
    let excel = "\u{feff}\"Time\"\t\"sum(rate(x))\"\r\n0\t1.5\r\n60\t20\r\n".encode_utf16();
    let files: [Vec<u8>; 9] = [
        "0,1.5\n60,20".into(),
        "\u{feff}seconds,rate\r\n\r\n# night\r\n0, 1.5\r\n,\r\n60,20\r\n".into(),
        "Orders in May\nseconds;rate\n0;1,5\n60;20\n".into(),
        "rate,host,seconds\n20,a,60\n1.5,a,0\n".into(),
        "sep=,\n\"Time\",\"orders\"\n2026-05-01 23:59:00,1.5\n2026-05-02 00:00:00,20\n".into(),
        "time,orders\n2026-05-01T12:00:00Z,1.5\n2026-05-01T14:01:00+02:00,20\n".into(),
        "Time,orders\n1777636800000,1.5\n1777636830000,\n1777636860000,20\n".into(),
        ",seconds,rate\n0,0,1.5\n1,60,20\n".into(),
        excel.flat_map(u16::to_le_bytes).collect(),
    ];
    for file in files {
        assert_eq!(
            read(&file),
            Ok(Trace::steps("trace", &[(60, 1.5), (60, 20.0)])),
            "{}",
            file.escape_ascii()
        );
    }
}

#[test]
fn a_bad_trace_is_refused_with_its_line_and_cause() {
    for (text, expected) in [
        ("", "found no rows"),
        ("0,5\n", "at least two rows"),
        ("seconds,rate\r\n0,5\r\n\r\n# note\r\n10,1.2 K\r\n", "line 5: \"1.2 K\" is not a rate"),
        ("0,5\n10,-1\n", "line 2: \"-1\" is not a rate"),
        ("0,5\n01/02/2026,1\n", "line 2: \"01/02/2026\" is not a time"),
        ("time,rate\n01/02/2026 10:00,5\n01/02/2026 10:01,1\n", "line 2: \"01/02/2026 10:00\" is not a time"),
        ("0,5\n10,1,200\n", "line 2: \"200\" is one cell too many"),
        ("0;5\n10;1,200\n", "line 2: \"1,200\" can be read two ways"),
        ("0;5,5\n10;1.200\n", "line 2: \"1.200\" can be read two ways"),
        ("46143.50,5\n46143.51,1\n", "not a spreadsheet's days"),
        ("0,5\n10,1\n0,6\n", "lines 1 and 3 have the same time"),
        ("Time,a,b\n0,1,2\n10,1,2\n", "2 columns could be the rate"),
        ("0,5\n99999999,1\n", "400 days"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.contains(expected), "{text:?} gave {error:?}");
    }
    let endless = Trace::from_csv("endless", std::io::repeat(b'0')).unwrap_err();
    assert!(endless.to_string().contains("at most 64 MiB"));
}

#[test]
fn a_fixed_size_gives_the_figures_that_arithmetic_does() {
    // At twice the capacity a message waits as long as the run has lasted, so the last 40 s are late.
    let trace = Trace::steps("overload", &[(100, 400.0), (260, 0.0)]);
    let run = Simulation::new(&trace, &twelve(1), Scaler::Fixed(2)).unwrap().with_series(36);
    let mut progress = Vec::new();
    let report = run.run(|done| progress.push(done));
    assert_eq!((report.pod_hours, report.rescales.len()), (0.2, 0));
    assert!((report.late_percent - 40.0).abs() < 1.0, "{report:?}");
    assert!(
        report.median_delay.abs_diff(secs(50)) <= secs(1) && report.p99_delay.abs_diff(secs(99)) <= secs(1)
    );
    assert_eq!(report.floor_pod_hours, (4.0 + 3.0 + 4.0) / 60.0);
    assert_eq!((report.series.len(), report.series[0].arrival_rate), (36, 400.0));
    assert!(progress.is_sorted() && progress.ends_with(&[1.0]));
}

#[test]
fn on_every_shape_cgscaler_is_on_time_with_fewer_pods_than_keda_as_shipped() {
    let workload = twelve(2);
    for shape in SHAPES {
        let trace = shape.trace(workload.rate_at(0.45), 7).window(secs(0), secs(2 * HOUR));
        let run = |scaler| Simulation::new(&trace, &workload, scaler).unwrap().run(|_| {});
        let (ours, keda) = (run(Scaler::default()), run(Scaler::Keda(Keda::default())));
        assert!(
            ours.late_percent <= 0.1 && ours.pod_hours < 0.6 * keda.pod_hours,
            "{}: {ours:#?}",
            shape.name
        );
    }
}

#[test]
fn an_impossible_workload_is_refused() {
    let refusal =
        |workload| Simulation::new(&level(1.0), &workload, Scaler::default()).err().unwrap().to_string();
    assert!(refusal(Workload { partitions: 0, ..twelve(1) }).contains("partitions"));
    assert!(refusal(Workload { pod_capacity: f64::NAN, ..twelve(1) }).contains("capacity"));
}
