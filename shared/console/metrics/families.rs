//! The metrics of one scrape, and their encoding.

use std::fmt::{self, Debug};
use std::time::Duration;

use anyhow::Result;
use duemq_model::metrics::{BOUNDS_MICROS, Histogram};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

/// The names and values that tell one sample of a family from the others.
pub type Labels = Vec<(&'static str, String)>;

/// Labels that consist of one name and its value.
pub fn one_label(name: &'static str, value: impl ToString) -> Labels {
    vec![(name, value.to_string())]
}

/// One value of a metric.
#[derive(Debug)]
pub enum Sample {
    Gauge(f64),
    Counter(u64),
    /// Each bucket has its upper bound, and the count between that and the bound before.
    Histogram {
        sum: f64,
        buckets: Vec<(f64, u64)>,
    },
}

impl Sample {
    /// A gauge of a count, or of a yes or no.
    pub fn gauge(value: impl Into<u64>) -> Sample {
        Sample::Gauge(value.into() as f64)
    }

    /// A gauge of a duration.
    pub fn seconds(duration: Duration) -> Sample {
        Sample::Gauge(duration.as_secs_f64())
    }

    /// A gauge of a duration that was counted in milliseconds.
    pub fn seconds_of_millis(millis: u64) -> Sample {
        Sample::Gauge(millis as f64 / 1e3)
    }

    /// A histogram of durations, in seconds.
    pub fn histogram(histogram: &Histogram) -> Sample {
        let bounds = BOUNDS_MICROS.iter().map(|&micros| micros as f64 / 1e6).chain([f64::INFINITY]);
        Sample::Histogram {
            sum: histogram.sum().as_secs_f64(),
            buckets: bounds.zip(histogram.counts()).collect(),
        }
    }

    fn metric_type(&self) -> MetricType {
        match self {
            Sample::Gauge(_) => MetricType::Gauge,
            Sample::Counter(_) => MetricType::Counter,
            Sample::Histogram { .. } => MetricType::Histogram,
        }
    }

    fn encode(&self, encoder: &mut MetricEncoder) -> fmt::Result {
        match self {
            Sample::Gauge(value) => encoder.encode_gauge(value),
            Sample::Counter(count) => encoder.encode_counter::<NoLabelSet, _, u64>(count, None),
            Sample::Histogram { sum, buckets } => {
                let count = buckets.iter().map(|(_, count)| count).sum();
                encoder.encode_histogram::<NoLabelSet>(*sum, count, buckets, None)
            }
        }
    }
}

/// The samples that share a metric's name. All have the same type.
#[derive(Debug)]
struct MetricFamily {
    name: &'static str,
    help: &'static str,
    samples: Vec<(Labels, Sample)>,
}

/// The metrics of one scrape, in the order in which they were added. Names are without the prefix `duemq_`.
#[derive(Debug, Default)]
pub struct MetricFamilies(Vec<MetricFamily>);

impl MetricFamilies {
    /// Adds a metric that has no labels.
    pub fn add(&mut self, name: &'static str, help: &'static str, sample: Sample) {
        self.add_labelled(name, help, [(Labels::new(), sample)]);
    }

    /// Adds a metric with a sample for each set of labels. Without samples, it is left out.
    pub fn add_labelled(
        &mut self,
        name: &'static str,
        help: &'static str,
        samples: impl IntoIterator<Item = (Labels, Sample)>,
    ) {
        self.0.push(MetricFamily { name, help, samples: samples.into_iter().collect() });
    }

    /// Writes all in the OpenMetrics text format.
    pub fn encode_as_text(self) -> Result<String> {
        let mut registry = Registry::with_prefix("duemq");
        registry.register_collector(Box::new(self));
        let mut encoded = String::new();
        text::encode(&mut encoded, &registry)?;
        Ok(encoded)
    }
}

impl Collector for MetricFamilies {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for MetricFamily { name, help, samples } in &self.0 {
            let Some((_, first)) = samples.first() else { continue };
            let mut family = encoder.encode_descriptor(name, help, None, first.metric_type())?;
            for (labels, sample) in samples {
                if labels.is_empty() {
                    sample.encode(&mut family)?;
                } else {
                    sample.encode(&mut family.encode_family(labels)?)?;
                }
            }
        }
        Ok(())
    }
}
