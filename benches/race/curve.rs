//! Plots lateness against load, in `target/tmp/lateness.svg`.

use duemq_client::bench::DelayPlan;
use plotters::prelude::*;

use super::brokers::{BrokerUnderTest, Flush, Lineup, Product};
use super::round::warm_up;
use crate::host;
use crate::load::{new_workload, steady};
use crate::statistics::rounded;

const RATES: [u32; 7] = [100, 1000, 3000, 10_000, 30_000, 100_000, 200_000];
/// One for each product, in the lineup's order.
const COLOURS: [RGBColor; 3] = [RGBColor(0, 114, 178), RGBColor(230, 159, 0), RGBColor(204, 80, 140)];
const FONT: (&str, u32) = ("sans-serif", 15);

/// One product's lateness, at each rate that it keeps up with.
struct Curve {
    label: String,
    points: Vec<Point>,
}

struct Point {
    per_second: f64,
    median_millis: f64,
    p99_millis: f64,
}

pub fn run() {
    let lineup = Lineup::start();
    let curves: Vec<_> = lineup.products.iter().map(measure).collect();
    let path = format!("{}/lateness.svg", env!("CARGO_TARGET_TMPDIR"));
    draw(&path, &curves).unwrap();
    println!("  The plot is in {path}.");
}

/// The curve ends at the first rate that the broker cannot take, or cannot release within a second.
fn measure(product: &Product) -> Curve {
    let name = product.name();
    let broker = BrokerUnderTest::start(product, Flush::Async);
    warm_up(&broker);
    let mut points = Vec::new();
    for rate in RATES {
        host::settle(&broker.processes());
        let load = steady(rate, DelayPlan::Level(1), 3);
        let (sent, arrivals) = load.measure(&new_workload(broker.address)).unwrap();
        println!("  {name} at {:.0}/s: {arrivals}; {}", sent.per_second(), arrivals.faults);
        assert!(!product.is_duemq() || arrivals.faults.is_none());
        let point = Point {
            per_second: rate.into(),
            median_millis: arrivals.percentile(50),
            p99_millis: arrivals.percentile(99),
        };
        let keeps_up = sent.per_second() >= 0.95 * point.per_second && point.p99_millis < 1000.0;
        if !keeps_up {
            break;
        }
        points.push(point);
    }
    let label = if product.is_duemq() { name.into() } else { format!("RocketMQ {name}") };
    Curve { label, points }
}

fn draw(path: &str, curves: &[Curve]) -> anyhow::Result<()> {
    let area = SVGBackend::new(path, (760, 380)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .margin(15)
        .x_label_area_size(45)
        .y_label_area_size(60)
        .build_cartesian_2d((80.0..250_000.0).log_scale(), (0.1..1000.0).log_scale())?;
    let axis_label = |value: &f64| if *value < 100.0 { value.to_string() } else { rounded(*value) };
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.1))
        .label_style(FONT)
        .x_label_formatter(&axis_label)
        .y_label_formatter(&axis_label)
        .x_desc("Messages a second, sent and consumed")
        .y_desc("Lateness, ms: median (thick) and p99")
        .draw()?;
    for (curve, colour) in curves.iter().zip(COLOURS) {
        let thick = colour.stroke_width(3);
        let p99s = curve.points.iter().map(|point| (point.per_second, point.p99_millis));
        let medians = curve.points.iter().map(|point| (point.per_second, point.median_millis));
        chart.draw_series(LineSeries::new(p99s, colour.stroke_width(1)))?;
        chart
            .draw_series(LineSeries::new(medians, thick))?
            .label(&curve.label)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], thick));
    }
    chart.configure_series_labels().label_font(FONT).position(SeriesLabelPosition::UpperLeft).draw()?;
    Ok(area.present()?)
}
