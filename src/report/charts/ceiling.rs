//! A call against its floor, and the nodes that are furthest above theirs.

use plotters::style::text_anchor::HPos;

use super::axis::{self, Ruler};
use super::picture::{FAINT, INK, LINE_HEIGHT, MARGIN, Marker, Picture, fitted};
use super::series::{Series, colour};
use crate::analysis::Question;
use crate::explain::ceiling::of_the_ceiling;
use crate::record::floors::NodeFloor;
use crate::text::{Millis, time};

const MOST_CANDIDATES: usize = 4;
const MOST_NODES: usize = 8;
const PARTS: [(&str, usize); 3] = [("floor", 0), ("above the floor", 1), ("not counted", 9)];

struct Bar {
    label: String,
    /// The time of each of [`PARTS`].
    parts: [Millis; 3],
}

pub fn lay_out(picture: &mut Picture, all: &[Series]) {
    let shown: Vec<_> = all.iter().filter(|one| one.row.figures.ceiling.is_some()).collect();
    picture.legend(PARTS.map(|(name, index)| (name.to_owned(), colour(index), 1.0, Marker::Square)));
    let calls: Vec<_> = shown.iter().filter_map(|one| call(one)).collect();
    draw_all(picture, &calls, "time of a warm call");
    for one in shown.iter().take(MOST_CANDIDATES) {
        let nodes = one.row.slow_nodes().iter().take(MOST_NODES);
        let bar = |node: &NodeFloor| Bar {
            label: format!("{}: {}", node.op, node.name),
            parts: [node.floor_ms, node.ms - node.floor_ms, 0.0],
        };
        let bars: Vec<_> = nodes.map(bar).collect();
        if !bars.is_empty() {
            picture.caption(&one.label(), "the nodes furthest above their floors");
            draw_all(picture, &bars, "time in one call");
        }
    }
    picture.paragraph(
        "The floor is the time that the work would take at top speed, which is that of a large MatMul and Add.",
    );
}

fn call(series: &Series) -> Option<Bar> {
    let (ceiling, ms) = (series.row.figures.ceiling?, series.row.time(Question::Steady));
    let Some(share) = ceiling.share else { return Some(Bar { label: series.label(), parts: [0.0, 0.0, ms] }) };
    let counted_ms = if share > 0.0 { ceiling.floor_ms / share } else { ceiling.counted * ms };
    let parts = [ceiling.floor_ms, counted_ms - ceiling.floor_ms, (ms - counted_ms).max(0.0)];
    Some(Bar { label: format!("{}: {}", series.label(), of_the_ceiling(share)), parts })
}

fn draw_all(picture: &mut Picture, bars: &[Bar], title: &str) {
    // The room to the right of the longest bar is for its time.
    axis::bars(picture, bars, |bar| 1.3 * bar.parts.iter().sum::<Millis>(), title, MARGIN + 0.4 * picture.room(), draw);
}

fn draw(picture: &mut Picture, ruler: Ruler, Bar { label, parts }: &Bar) {
    let middle = picture.y + LINE_HEIGHT / 2.0;
    picture.text(&fitted(label, ruler.left - MARGIN - 6.0), (MARGIN, middle), HPos::Left, FAINT);
    let mut reached = 0.0;
    for (ms, (_, index)) in parts.iter().zip(PARTS) {
        picture.rectangle((ruler.x(reached), middle - 7.0), (ruler.x(reached + ms), middle + 7.0), colour(index), 1.0);
        reached += ms;
    }
    picture.text(&time(reached), (ruler.x(reached) + 6.0, middle), HPos::Left, INK);
    picture.y += LINE_HEIGHT;
}
