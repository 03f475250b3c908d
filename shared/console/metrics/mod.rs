//! `/metrics`, for Prometheus.
//!
//! Every value comes from the store or a counter file, so it is there while the other processes are frozen.

mod families;
mod processes;
mod replicas;
mod store;
mod topics;
mod traffic;

use anyhow::Result;
use duemq_admin::local::replica_status;
use duemq_diagnosis::view::{ProcessList, StoreView};

use crate::state::ConsoleState;
use families::{MetricFamilies, Sample};

/// The media type of what `render` returns.
pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Reads every metric, and writes them in the OpenMetrics text format.
pub fn render(console: &ConsoleState) -> Result<String> {
    let runtime = &console.runtime;
    let mut families = MetricFamilies::default();
    processes::collect(&mut families, &ProcessList::read(runtime, &console.broker.config()?));
    if let Some(metrics) = runtime.tallies() {
        traffic::collect(&mut families, &metrics, &runtime.lanes());
    }
    if let Some(status) = replica_status(runtime) {
        replicas::collect(&mut families, &status);
    }
    let collected = StoreView::read(&console.broker).and_then(|view| store::collect(&mut families, &view));
    families.add(
        "store_readable",
        "Whether the console can read the store.",
        Sample::gauge(collected.is_ok()),
    );
    families.encode_as_text()
}
