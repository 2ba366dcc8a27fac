//! Draws how many times better than Kafka each row is.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::sheet::{KAFKA, Row, Target};
use crate::report::figure;

const WIDTH: u32 = 1000;
const LABEL_WIDTH: u32 = 440;
const ROW_HEIGHT: u32 = 22;
const FRAME_HEIGHT: u32 = 90;
const MET: RGBColor = RGBColor(0x4c, 0x9f, 0x70);
const MISSED: RGBColor = RGBColor(0xe0, 0x7a, 0x3f);
const TITLE: &str = "Times better than Kafka: the median, the rounds' range, and the target (dot)";

pub fn draw(rows: &[Row]) -> Result<String> {
    let rows: Vec<_> = rows.iter().filter(|row| row.beside == Some(KAFKA)).rev().collect();
    let gains = |row: &Row| row.results().map(|it| gain(row, it)).collect::<Vec<_>>();
    let range =
        |gains: Vec<f64>| gains.iter().fold((f64::MAX, 0.0), |(a, b), it| (it.min(a), it.max(b)));
    let (lowest, highest) =
        range(rows.iter().flat_map(|row| gains(row)).chain([1.0, 20.0]).collect());

    let mut svg = String::new();
    let height = FRAME_HEIGHT + ROW_HEIGHT * rows.len() as u32;
    let area = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(TITLE, ("sans-serif", 18))
        .margin(10)
        .x_label_area_size(30)
        .y_label_area_size(LABEL_WIDTH)
        .build_cartesian_2d((lowest / 1.2..highest * 1.6).log_scale(), -1.0..rows.len() as f64)?;
    (chart.configure_mesh().disable_y_mesh().disable_y_axis())
        .x_label_formatter(&|times| format!("{times}×"))
        .draw()?;

    let text = |side| TextStyle::from(("sans-serif", 15)).pos(Pos::new(side, VPos::Center));
    for (y, row) in (0..).map(f64::from).zip(rows) {
        let (Target::AtLeast(target) | Target::AtMost(target)) = row.target;
        let (middle, (low, high)) = (gain(row, row.result), range(gains(row)));
        let colour = if row.met { MET } else { MISSED };
        let plot = chart.plotting_area();
        plot.draw(&Rectangle::new([(1.0, y - 0.35), (middle, y + 0.35)], colour.filled()))?;
        plot.draw(&PathElement::new([(low, y), (high, y)], BLACK))?;
        plot.draw(&Circle::new((gain(row, target), y), 3, BLACK.filled()))?;
        let beyond = high.max(gain(row, target)) * 1.08;
        plot.draw(&Text::new(figure(middle), (beyond, y), text(HPos::Left)))?;
        let line = chart.backend_coord(&(1.0, y)).1;
        area.draw(&Text::new(row.name.clone(), (LABEL_WIDTH as i32, line), text(HPos::Right)))?;
    }
    area.present()?;
    drop((chart, area));
    Ok(svg)
}

fn gain(row: &Row, ratio: f64) -> f64 {
    match row.target {
        Target::AtLeast(_) => ratio,
        Target::AtMost(_) => ratio.recip(),
    }
}
