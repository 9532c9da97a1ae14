//! Figures by name, their medians over rounds, and their ratios to Redis's.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use hdrhistogram::Histogram;
use serde::Serializer;
use serde_json::{Value, json};

use crate::driver::System;
use crate::workload::Workload;

pub const RATE: &str = "items_per_second";
pub const P99: &str = "p99_us";
pub const RESTART: &str = "restart_seconds";
const RATIO: &str = "ratio_to_redis";
const RATIOS: [(&str, &str); 3] =
    [(RATE, RATIO), (P99, "p99_ratio_to_redis"), (RESTART, "restart_ratio_to_redis")];
const PERCENTILES: [(&str, f64); 5] =
    [("p50_us", 0.5), ("p90_us", 0.9), (P99, 0.99), ("p999_us", 0.999), ("max_us", 1.0)];
/// The table's columns. Other figures go on a line below their row.
const COLUMNS: [&str; 8] = ["workload", "system", "items", RATE, RATIO, "p50_us", P99, "max_us"];

/// What one measurement found.
#[derive(Debug, Default)]
pub struct Figures {
    values: Vec<(&'static str, f64)>,
    pub interval_rates: Vec<f64>,
}

impl Figures {
    pub fn new(items: u64, seconds: f64, micros: &Histogram<u64>) -> Self {
        let items = items as f64;
        let mut values = vec![("items", items), ("seconds", seconds), (RATE, items / seconds)];
        values.extend(PERCENTILES.map(|(name, at)| (name, micros.value_at_quantile(at) as f64)));
        Self { values, interval_rates: Vec::new() }
    }

    /// A figure that could not be measured is left out.
    pub fn set(&mut self, name: &'static str, value: impl Into<Option<f64>>) {
        self.values.extend(value.into().map(|value| (name, value)));
    }

    pub fn get(&self, name: &str) -> Option<f64> {
        self.values.iter().find(|(known, _)| *known == name).map(|&(_, value)| value)
    }
}

/// Every round of one workload.
pub struct Report {
    workload: Workload,
    rounds: BTreeMap<System, Vec<Figures>>,
}

type Row = Vec<(&'static str, Value)>;

impl Report {
    pub fn new(workload: Workload) -> Self {
        Self { workload, rounds: BTreeMap::new() }
    }

    pub fn add(&mut self, system: System, figures: Figures) {
        self.rounds.entry(system).or_default().push(figures);
    }

    pub fn median(&self, system: System, name: &str) -> Option<f64> {
        median(self.rounds.get(&system)?.iter().filter_map(|figures| figures.get(name)))
    }

    fn row(&self, system: System) -> Row {
        let rounds = &self.rounds[&system];
        let mut row = vec![
            ("system", json!(system.to_string())),
            ("workload", json!(self.workload.to_string())),
        ];
        for &(name, _) in &rounds[0].values {
            row.extend(self.median(system, name).map(|value| (name, rounded(value))));
        }
        for (name, ratio) in RATIOS {
            let both = self.median(system, name).zip(self.median(System::Redis, name));
            row.extend(both.map(|(own, redis)| (ratio, rounded(own / redis))));
        }
        let both = self.median(system, RATE).zip(self.median(System::Botq, RATE));
        let both = both.filter(|_| system == System::Replicas);
        row.extend(both.map(|(own, alone)| ("ratio_to_one_node", rounded(own / alone))));
        if rounds.len() > 1 {
            let rates = rounds.iter().filter_map(|figures| figures.get(RATE));
            row.push(("round_rates", rates.map(rounded).collect()));
        }
        let intervals = (0..).map_while(|place| {
            median(rounds.iter().filter_map(|figures| figures.interval_rates.get(place).copied()))
        });
        if !rounds[0].interval_rates.is_empty() {
            row.push(("interval_rates", intervals.map(rounded).collect()));
        }
        row
    }

    pub fn print(&self, json: bool) -> Result<()> {
        let mut out = std::io::stdout().lock();
        if !json && !self.rounds.is_empty() {
            writeln!(out, "{}", table_line(str::to_owned))?;
        }
        for row in self.rounds.keys().map(|&system| self.row(system)) {
            if json {
                serde_json::Serializer::new(&mut out).collect_map(row)?;
                writeln!(out)?;
                continue;
            }
            let cell = |column: &str| match row.iter().find(|(name, _)| *name == column) {
                Some((_, Value::String(text))) => text.clone(),
                Some((_, value)) => value.to_string(),
                None => "-".into(),
            };
            let rest = row.iter().filter(|(name, _)| !COLUMNS.contains(name));
            let rest: Vec<String> = rest.map(|(name, value)| format!("{name}={value}")).collect();
            writeln!(out, "{}\n{:12}{}", table_line(cell), "", rest.join(" "))?;
        }
        Ok(())
    }
}

fn table_line(cell: impl Fn(&str) -> String) -> String {
    COLUMNS.map(|name| format!("{:>1$}", cell(name), name.len().max(10))).join("  ")
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

/// Digits beyond these are noise.
fn rounded(value: f64) -> Value {
    if value >= 100.0 || value.fract() == 0.0 {
        json!(value.round() as u64)
    } else {
        json!((value * 1000.0).round() / 1000.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_holds_the_median_and_its_ratio_to_redis() {
        let mut report = Report::new(Workload::Batch);
        let micros = Histogram::new(3).unwrap();
        for (system, rates) in [(System::Botq, &[900, 100, 700][..]), (System::Redis, &[300, 100])]
        {
            rates.iter().for_each(|&rate| report.add(system, Figures::new(rate * 2, 2.0, &micros)));
        }
        let row: BTreeMap<_, _> = report.row(System::Botq).into_iter().collect();
        assert_eq!((&row[RATE], &row[RATIO]), (&json!(700), &json!(3.5)));
        assert_eq!(row["round_rates"], json!([900, 100, 700]));
    }
}
