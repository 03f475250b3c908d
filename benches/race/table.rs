//! The figures of all rounds, as one table with ratios.

use std::collections::{BTreeMap, BTreeSet};

use duemq_client::bench::DeliveryFaults;

use super::contender::{Contender, DUEMQ, Flush};
use crate::host;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    Sends,
    Single,
    Cpu,
    Median,
    P99,
    BusyMedian,
    BusyP99,
    FloodedP99,
    TimerMedian,
    Overdue,
    Burst,
    Bytes,
    Memory,
    Start,
    StockSends,
    StockMedian,
    StockP99,
}

impl Figure {
    fn name(self) -> &'static str {
        match self {
            Figure::Sends => "Delayed sends/s, 4 connections × 16 in flight",
            Figure::Single => "Sends/s, one at a time",
            Figure::Cpu => "CPU per send, all processes, µs",
            Figure::Median | Figure::StockMedian => "Lateness at 1,000/s, median, ms",
            Figure::P99 | Figure::StockP99 => "Lateness at 1,000/s, p99, ms",
            Figure::BusyMedian => "Lateness at 10,000/s, median, ms",
            Figure::BusyP99 => "Lateness at 10,000/s, p99, ms",
            Figure::FloodedP99 => "Lateness beside a flood on another level, p99, ms",
            Figure::TimerMedian => "Lateness of timers, median, ms",
            Figure::Overdue => "Releases/s from an overdue level",
            Figure::Burst => "Releases/s of timers due in one instant",
            Figure::Bytes => "Bytes written per message, send to release",
            Figure::Memory => "Anonymous memory under load, MiB",
            Figure::Start => "Start to first answer, ms",
            Figure::StockSends => "Delayed sends/s, 64 threads",
        }
    }

    fn is_rate(self) -> bool {
        matches!(self, Figure::Sends | Figure::Single | Figure::Overdue | Figure::Burst | Figure::StockSends)
    }
}

#[derive(Default)]
pub struct Table {
    values: BTreeMap<(Figure, Flush, &'static str), Vec<f64>>,
    checked: BTreeMap<&'static str, (u64, DeliveryFaults)>,
}

impl Table {
    pub fn add(&mut self, contender: &Contender, figure: Figure, value: f64) {
        eprintln!("    {}: {}", figure.name(), rounded(value));
        self.values.entry((figure, contender.flush, contender.name)).or_default().push(value);
    }

    pub fn count(&mut self, contender: &Contender, messages: u64, faults: DeliveryFaults) {
        let (all_messages, all_faults) = self.checked.entry(contender.name).or_default();
        *all_messages += messages;
        *all_faults += faults;
    }

    pub fn median(&self, name: &'static str, flush: Flush, figure: Figure) -> Option<f64> {
        self.values.get(&(figure, flush, name)).cloned().map(host::median)
    }

    /// In Markdown. `names` starts with duemq.
    pub fn print(&self, names: &[&'static str]) {
        println!(
            "\n| Figure | Flush | {} | Against the better |\n{}|",
            names.join(" | "),
            "|---".repeat(names.len() + 3)
        );
        for (figure, flush) in
            BTreeSet::from_iter(self.values.keys().map(|&(figure, flush, _)| (figure, flush)))
        {
            let medians: Vec<_> = names.iter().map(|name| self.median(name, flush, figure)).collect();
            let better = medians[1..].iter().flatten().copied().reduce(if figure.is_rate() {
                f64::max
            } else {
                f64::min
            });
            let ratio = match medians[0].zip(better).map(|(ours, theirs)| ours / theirs) {
                Some(ratio) if ratio >= 1.0 => format!("{ratio:.1}×"),
                Some(ratio) if ratio > 0.25 => format!("{ratio:.2}"),
                Some(ratio) => format!("1/{:.*}", usize::from(ratio > 0.08), 1.0 / ratio),
                None => String::new(),
            };
            let cells: Vec<_> =
                medians.into_iter().map(|median| median.map(rounded).unwrap_or_default()).collect();
            let flush = if flush == Flush::Sync { "sync" } else { "async" };
            println!("| {} | {flush} | {} | {ratio} |", figure.name(), cells.join(" | "));
        }
    }

    /// Fails if duemq broke a promise.
    pub fn judge(&self) {
        println!();
        self.checked
            .iter()
            .for_each(|(name, (messages, faults))| println!("{name}: of {messages} messages, {faults}"));
        assert!(self.checked[DUEMQ].1.is_none());
    }
}

/// To three digits.
pub fn rounded(value: f64) -> String {
    let decimals = 2 - value.abs().max(1.0).log10().floor() as i32;
    let mut text = format!(
        "{:.*}",
        decimals.max(0) as usize,
        (value * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
    );
    if decimals < 0 {
        (1..text.len()).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
    }
    text
}
