//! Stacked bars over time, as SVG that stretches to its place.

use std::collections::BTreeMap;

use botq_protocol::{Span, Time};
use maud::{Markup, html};

use super::{Tone, number};

pub struct Series {
    pub name: &'static str,
    pub tone: Tone,
    /// Oldest first, and as many in each series of a chart.
    pub values: Vec<u64>,
}

pub struct Chart {
    /// Of the first bar.
    pub start: Time,
    pub step: Span,
    pub series: Vec<Series>,
}

/// What was expected of one bar.
pub struct Expectation {
    pub start: Time,
    pub value: Option<u64>,
    /// Shades the bar's background, and says why.
    pub mark: Option<(Tone, &'static str)>,
}

impl Chart {
    /// Without axes, for a table's cell.
    pub fn small(&self) -> Markup {
        html! { div.spark { (self.bars(self.highest().max(1), false, &[])) } }
    }

    pub fn full(&self) -> Markup {
        self.against(&[])
    }

    /// With a line for what was expected of each bar.
    pub fn against(&self, expected: &[Expectation]) -> Markup {
        let top =
            round_up(expected.iter().filter_map(|it| it.value).fold(self.highest(), u64::max));
        let marks: BTreeMap<_, _> =
            expected.iter().filter_map(|it| it.mark).map(|(tone, name)| (name, tone)).collect();
        let style = if self.step < Span::hours(1) {
            "clock"
        } else if self.step < Span::days(1) {
            "hour"
        } else {
            "day"
        };
        let last = self.length().saturating_sub(1);
        html! { figure.chart {
            div.scale { @for level in [top, top / 2, 0] { span { (number(level)) } } }
            (self.bars(top, true, expected))
            div.axis { @for index in [0, last / 2, last] {
                time datetime=(self.time(index, expected)) data-as=(style) {}
            } }
            figcaption {
                @for series in &self.series { span.(series.tone.class()) { (series.name) } }
                @if !expected.is_empty() { span.expected { "expected" } }
                @for (name, tone) in marks { span.mark.(tone.class()) { (name) } }
            }
        } }
    }

    fn length(&self) -> usize {
        self.series.first().map_or(0, |series| series.values.len())
    }

    fn time(&self, index: usize, expected: &[Expectation]) -> Time {
        expected.get(index).map_or(self.start + Span(self.step.0 * index as u64), |it| it.start)
    }

    /// The height of the first `layers` series in one bar.
    fn height(&self, index: usize, layers: usize) -> u64 {
        self.series.iter().take(layers).filter_map(|series| series.values.get(index)).sum()
    }

    fn highest(&self) -> u64 {
        (0..self.length()).map(|index| self.height(index, usize::MAX)).max().unwrap_or(0)
    }

    fn bars(&self, top: u64, has_tips: bool, expected: &[Expectation]) -> Markup {
        let y = |index, layers| 100.0 - 100.0 * self.height(index, layers) as f64 / top as f64;
        let path = |layer: usize| -> String {
            let bars =
                (0..self.length()).map(|index| (index, y(index, layer), y(index, layer + 1)));
            let bars = bars.filter(|(_, foot, head)| head < foot);
            bars.map(|(index, foot, head)| {
                format!("M{index}.12 {foot:.1}V{head:.1}h.76V{foot:.1}z")
            })
            .collect()
        };
        let total =
            |series: &Series| format!("{} {}", number(series.values.iter().sum()), series.name);
        let label = self.series.iter().map(total).collect::<Vec<_>>().join(", ");
        html! { svg viewBox={ "0 0 " (self.length()) " 100" } preserveAspectRatio="none" role="img" aria-label=(label) {
            @for (index, it) in expected.iter().enumerate() { @if let Some((tone, _)) = it.mark {
                path.mark.(tone.class()) d={ "M" (index) " 0h1v100h-1z" } {}
            } }
            @for (layer, series) in self.series.iter().enumerate() { path.(series.tone.class()) d=(path(layer)) {} }
            @if !expected.is_empty() { path.expected d=(steps(expected, top)) {} }
            @if has_tips { @for index in 0..self.length() {
                rect x=(index) width="1" height="100" { title data-at=(self.time(index, expected)) {
                    @for series in &self.series {
                        "\n" (number(series.values.get(index).copied().unwrap_or(0))) " " (series.name)
                    }
                    @if let Some(value) = expected.get(index).and_then(|it| it.value) { "\n" (number(value)) " expected" }
                } }
            } }
        } }
    }
}

/// A line that breaks where nothing is known.
fn steps(expected: &[Expectation], top: u64) -> String {
    let step = |(index, it): (usize, &Expectation)| {
        let is_joined = index > 0 && expected[index - 1].value.is_some();
        let y = 100.0 - 100.0 * it.value? as f64 / top as f64;
        Some(format!("{}{index} {y:.1}h1", if is_joined { 'L' } else { 'M' }))
    };
    expected.iter().enumerate().filter_map(step).collect()
}

/// A round number of at least `value`, whose half is whole.
fn round_up(value: u64) -> u64 {
    let unit = 10_u64.pow(value.max(1).ilog10());
    let unit = if value < 10 {
        2
    } else if value < 4 * unit && unit > 10 {
        unit / 2
    } else {
        unit
    };
    value.max(1).div_ceil(unit).saturating_mul(unit)
}
