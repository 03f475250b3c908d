//! Timing a piece of work, summing up the values of several rounds, and printing a figure.

use std::time::Instant;

/// How many milliseconds `work` takes.
pub fn millis_of<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

/// The middle value. Of an even number of values, it is the mean of the two in the middle.
pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

pub fn min(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::INFINITY, f64::min)
}

pub fn max(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

/// A value to three digits, with commas between its thousands.
pub fn rounded(value: f64) -> String {
    let whole_digits = 1 + value.abs().max(1.0).log10().floor() as i32;
    if whole_digits <= 3 {
        return format!("{value:.*}", (3 - whole_digits) as usize);
    }
    let unit = 10f64.powi(whole_digits - 3);
    let mut text = format!("{:.0}", (value / unit).round() * unit);
    for comma in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(comma, ',');
    }
    text
}
