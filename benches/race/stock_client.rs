//! One pass with RocketMQ's own Java client, which `StockClient.java` drives.

use std::process::{Command, Stdio};

use duemq_client::bench::{BenchTarget, DeliveryFaults, Workload};
use serde_json::Value;

use super::contender::{Contender, Field, Flush, NEWEST};
use super::heats::warm_up;
use super::table::{Figure, Table};
use crate::support::rocketmq::class_path;

pub fn run() {
    let Some(class_path) = class_path(NEWEST) else {
        return println!("  skipped: run it with benches/beside-rocketmq");
    };
    let (field, mut table) = (Field::new(), Table::default());
    for flush in Flush::BOTH {
        for &name in &field.names {
            eprintln!("  {}: {name}", flush.name());
            let contender = Contender::start(name, flush);
            warm_up(&contender);
            let topic = format!("stock-{}", fastrand::u32(..));
            Workload::with_topics(&BenchTarget::at(contender.address), vec![topic.clone()], 4).unwrap();
            let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            let mut java = Command::new("java");
            java.args(["-Xmx1g", &format!("-Duser.home={}", home.path().display()), "-cp"]).arg(&class_path);
            java.args([
                concat!(env!("CARGO_MANIFEST_DIR"), "/benches/StockClient.java"),
                &contender.name_server.to_string(),
                &topic,
            ]);
            let output = java.stderr(Stdio::inherit()).output().unwrap();
            assert!(output.status.success());
            let report: Value = serde_json::from_slice(
                output.stdout.trim_ascii().rsplit(|&byte| byte == b'\n').next().unwrap(),
            )
            .unwrap();
            for (figure, key) in [
                (Figure::StockSends, "per_second"),
                (Figure::StockMedian, "median"),
                (Figure::StockP99, "p99"),
            ] {
                table.add(&contender, figure, report[key].as_f64().unwrap());
            }
            let [sent, early, missing, repeated] =
                ["sent", "early", "missing", "repeated"].map(|key| report[key].as_u64().unwrap());
            table.count(&contender, sent, DeliveryFaults { early, missing, repeated });
        }
    }
    table.print(&field.names);
    table.judge();
}
