//! Lateness against load, as `target/tmp/lateness.svg`.

use duemq_client::bench::DelayPlan;
use plotters::prelude::*;

use super::contender::{Contender, DUEMQ, Field, Flush};
use super::heats::warm_up;
use super::table::rounded;
use crate::host;
use crate::load::{course, timetable};

const RATES: [u32; 7] = [100, 1000, 3000, 10_000, 30_000, 100_000, 200_000];

/// The rate, and the median and p99 there.
type Curve = Vec<(f64, [f64; 2])>;

pub fn run() {
    let field = Field::new();
    let curves: Vec<_> = field.names.iter().map(|&name| (name, measure(name))).collect();
    let path = format!("{}/lateness.svg", env!("CARGO_TARGET_TMPDIR"));
    draw(&path, &curves).unwrap();
    println!("  The plot is in {path}.");
}

/// It ends at the first rate that the broker cannot take, or release within a second.
fn measure(name: &'static str) -> Curve {
    let contender = Contender::start(name, Flush::Async);
    warm_up(&contender);
    let point = |rate: u32| {
        host::settle(&contender.processes());
        let (sent, arrivals) =
            timetable(rate, DelayPlan::Level(1), 3).measure(&course(contender.address)).unwrap();
        println!("  {name} at {:.0}/s: {arrivals}; {}", sent.per_second(), arrivals.faults);
        assert!(name != DUEMQ || arrivals.faults.is_none());
        let lateness = [50, 99].map(|percent| arrivals.percentile(percent));
        (sent.per_second() >= 0.95 * f64::from(rate) && lateness[1] < 1000.0)
            .then_some((rate.into(), lateness))
    };
    RATES.into_iter().map_while(point).collect()
}

fn draw(path: &str, curves: &[(&str, Curve)]) -> anyhow::Result<()> {
    let area = SVGBackend::new(path, (760, 380)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .margin(15)
        .x_label_area_size(45)
        .y_label_area_size(60)
        .build_cartesian_2d((80.0..250_000.0).log_scale(), (0.1..1000.0).log_scale())?;
    let label = |value: &f64| if *value < 100.0 { value.to_string() } else { rounded(*value) };
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.1))
        .label_style(("sans-serif", 15))
        .x_label_formatter(&label)
        .y_label_formatter(&label)
        .x_desc("Messages a second, sent and consumed")
        .y_desc("Lateness, ms: median (thick) and p99")
        .draw()?;
    for ((name, curve), colour) in
        curves.iter().zip([RGBColor(0, 114, 178), RGBColor(230, 159, 0), RGBColor(204, 80, 140)])
    {
        let line = |slot: usize, width| {
            LineSeries::new(
                curve.iter().map(|(rate, lateness)| (*rate, lateness[slot])),
                colour.stroke_width(width),
            )
        };
        chart.draw_series(line(1, 1))?;
        chart
            .draw_series(line(0, 3))?
            .label(if *name == DUEMQ { name.to_string() } else { format!("RocketMQ {name}") })
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(3)));
    }
    chart
        .configure_series_labels()
        .label_font(("sans-serif", 15))
        .position(SeriesLabelPosition::UpperLeft)
        .draw()?;
    Ok(area.present()?)
}
