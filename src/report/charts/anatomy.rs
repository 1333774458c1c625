//! The start by cause: a waterfall for each candidate.

use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use super::axis::{self, Ruler};
use super::picture::{FAINT, INK, LINE_HEIGHT, MARGIN, Marker, Picture, RULE, fitted, text_width};
use super::series::{Series, colour};
use crate::analysis::Question;
use crate::provider::Paid;
use crate::text::{Millis, distinct, time};

const MOST_WATERFALLS: usize = 6;
/// Smaller shares of a start stand together.
const SMALLEST_SHARE: f64 = 0.02;
const KINDS: [Paid; 5] = [Paid::Process, Paid::Session, Paid::Shape, Paid::Call, Paid::Unknown];

fn colour_of(paid: Paid) -> RGBColor {
    colour([0, 2, 5, 4, 9][KINDS.iter().position(|&kind| kind == paid).unwrap_or(0)])
}

pub fn lay_out(picture: &mut Picture, all: &[Series]) {
    // In a sweep, each candidate under its first load.
    let families = distinct(all.iter().map(|one| &one.family));
    let firsts = families.iter().filter_map(|&family| all.iter().find(|one| one.family == *family));
    let shown: Vec<_> =
        firsts.filter(|one| !one.row.is_padded()).take(MOST_WATERFALLS).map(|one| (one, steps(one))).collect();
    let is_used = |paid: &Paid| shown.iter().flat_map(|(_, steps)| steps).any(|(.., its_paid)| its_paid == paid);
    let words = |paid: Paid| if paid == Paid::Unknown { "other".to_owned() } else { format!("paid {}", paid.words()) };
    picture.legend(KINDS.into_iter().filter(is_used).map(|paid| (words(paid), colour_of(paid), 1.0, Marker::Square)));
    let widest = shown.iter().flat_map(|(_, steps)| steps).map(|(label, ..)| text_width(label)).fold(0.0, f64::max);
    let left = MARGIN + (widest + 10.0).min(0.47 * picture.room());
    let length = |(_, steps): &(_, Vec<(String, Millis, Paid)>)| steps.iter().map(|(_, ms, _)| ms).sum();
    axis::bars(picture, &shown, length, "time from program start", left, |picture, ruler, (one, steps)| {
        draw(picture, ruler, one, steps)
    });
    if families.len() > MOST_WATERFALLS {
        picture.paragraph("The page's table has the other candidates.");
    }
}

fn steps(series: &Series) -> Vec<(String, Millis, Paid)> {
    let smallest = SMALLEST_SHARE * series.row.time(Question::FirstResult);
    let (large, small): (Vec<_>, Vec<_>) = series.row.figures.anatomy.iter().partition(|cause| cause.ms >= smallest);
    let rest = (!small.is_empty())
        .then(|| ("smaller parts".to_owned(), small.iter().map(|cause| cause.ms).sum(), Paid::Unknown));
    large.into_iter().map(|cause| (cause.label(), cause.ms, cause.paid)).chain(rest).collect()
}

fn draw(picture: &mut Picture, ruler: Ruler, series: &Series, steps: &[(String, Millis, Paid)]) {
    picture.caption(&series.label(), &format!("first result after {}", time(series.row.time(Question::FirstResult))));
    picture.line(vec![(MARGIN, picture.y + 1.0), (ruler.right, picture.y + 1.0)], RULE, 1.0);
    picture.y += 5.0;
    let mut reached = 0.0;
    for (label, ms, paid) in steps {
        let left = ruler.x(reached);
        let right = ruler.x(reached + ms);
        let middle = picture.y + LINE_HEIGHT / 2.0;
        picture.text(&fitted(label, ruler.left - MARGIN - 6.0), (MARGIN, middle), HPos::Left, FAINT);
        picture.rectangle((left, middle - 7.0), (right.max(left + 1.5), middle + 7.0), colour_of(*paid), 1.0);
        match time(*ms) {
            text if right + text_width(&text) + 8.0 < ruler.right => {
                picture.text(&text, (right + 6.0, middle), HPos::Left, INK)
            }
            text if left - text_width(&text) - 6.0 > ruler.left => {
                picture.text(&text, (left - 6.0, middle), HPos::Right, INK)
            }
            text => picture.text_on(&text, (left.midpoint(right), middle), colour_of(*paid)),
        }
        reached += ms;
        picture.y += LINE_HEIGHT;
    }
    picture.y += 12.0;
}
