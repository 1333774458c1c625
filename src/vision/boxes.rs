//! A YOLO detector's output as boxes, after suppression. The thresholds are Ultralytics' defaults.

/// Of two boxes of one class that overlap more, the weaker is dropped.
const MOST_OVERLAP: f64 = 0.7;
const MOST_BOXES: usize = 300;
const MOST_CANDIDATES: usize = 30_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Detection {
    /// Left, top, right and bottom.
    pub edges: [f64; 4],
    pub class: usize,
    pub score: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    /// What a program shows: the best class of each box, from a score of 0.25.
    Predict,
    /// What mAP counts: every class, from 0.001.
    Validate,
}

/// How one image's output is laid out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Head {
    style: Style,
    boxes: usize,
    /// The numbers of one box, and how many of them are scores of classes.
    fields: usize,
    pub classes: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Style {
    /// From YOLOv8 on there is a row for each field. Those are the centre, the size and the scores.
    ByField,
    /// The same fields have a row for each box.
    ByBox,
    /// YOLOv5 and YOLOv7: a row for each box, with its objectness before the scores.
    WithObjectness,
    /// YOLOv10, YOLO26 and `nms=True`: the edges, the score and the class. The model has done the suppression.
    Final,
}

impl Detection {
    pub fn from_centre([x, y, width, height]: [f64; 4], class: usize, score: f64) -> Self {
        Self { edges: [x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0], class, score }
    }

    /// The area that both cover, over the area that either covers (IoU).
    pub fn overlap(&self, other: &Self) -> f64 {
        let area = |[left, top, right, bottom]: [f64; 4]| (right - left).max(0.0) * (bottom - top).max(0.0);
        let one = self.edges;
        let other = other.edges;
        let both = area([one[0].max(other[0]), one[1].max(other[1]), one[2].min(other[2]), one[3].min(other[3])]);
        if one == other { 1.0 } else { both / (area(one) + area(other) - both).max(f64::MIN_POSITIVE) }
    }
}

impl Head {
    /// `classes` is the number of the model's names, if it has some. `None` if no YOLO has an output of this shape.
    pub fn find(dims: &[usize], classes: Option<usize>) -> Option<Self> {
        let &[_, rows, columns] = dims else { return None };
        let by_box = |style, classes| Self { style, boxes: rows, fields: columns, classes };
        // A grid has 21 cells for each 32x32 pixels, and a list of final boxes has a round length.
        let is_final = columns >= 6 && rows <= 1000 && rows.is_multiple_of(50) && rows > columns;
        let head = match classes {
            _ if is_final && (columns == 6 || classes.is_none_or(|count| count + 4 != columns)) => {
                by_box(Style::Final, 0)
            }
            Some(count) if rows == count + 4 || rows < columns => {
                Self { style: Style::ByField, boxes: columns, fields: rows, classes: count }
            }
            None if rows < columns => {
                Self { style: Style::ByField, boxes: columns, fields: rows, classes: rows.checked_sub(4)? }
            }
            Some(count) if columns == count + 4 => by_box(Style::ByBox, count),
            _ => by_box(Style::WithObjectness, classes.or(columns.checked_sub(5))?),
        };
        (head.used() <= head.fields && (head.classes > 0 || head.style == Style::Final)).then_some(head)
    }

    /// Whether it has as many boxes as YOLO's three grids have for an input of this size.
    pub fn has_grids_of(self, height: usize, width: usize) -> bool {
        let cells: usize = [8, 16, 32].iter().map(|&stride| height.div_ceil(stride) * width.div_ceil(stride)).sum();
        match self.style {
            Style::ByField => self.boxes == cells,
            Style::WithObjectness => self.boxes == 3 * cells,
            Style::ByBox | Style::Final => false,
        }
    }

    /// Whether a box has more to it, such as keypoints or a mask.
    pub fn has_more(self) -> bool {
        self.fields > self.used()
    }

    fn used(self) -> usize {
        match self.style {
            Style::ByField | Style::ByBox => 4 + self.classes,
            Style::WithObjectness => 5 + self.classes,
            Style::Final => 6,
        }
    }

    /// `values` are those of one image. The strongest box comes first.
    pub fn decode(self, values: &[f64], purpose: Purpose) -> Vec<Detection> {
        let least = if purpose == Purpose::Predict { 0.25 } else { 0.001 };
        let mut found = Vec::new();
        for index in 0..self.boxes {
            let field = |at: usize| match self.style {
                Style::ByField => values[at * self.boxes + index],
                _ => values[index * self.fields + at],
            };
            let corner = [0, 1, 2, 3].map(field);
            if self.style == Style::Final {
                found.push(Detection { edges: corner, score: field(4), class: field(5).round() as usize });
                continue;
            }
            let objectness = if self.style == Style::WithObjectness { field(4) } else { 1.0 };
            let scores = (0..self.classes).map(|class| (class, objectness * field(self.used() - self.classes + class)));
            let all = scores.filter(|&(_, score)| score > least);
            let all = all.map(|(class, score)| Detection::from_centre(corner, class, score));
            match purpose {
                Purpose::Predict => {
                    found.extend(all.reduce(|best, next| if next.score > best.score { next } else { best }))
                }
                Purpose::Validate => found.extend(all),
            }
        }
        found.retain(|one| one.score > least && one.edges.iter().all(|edge| edge.is_finite()));
        found.sort_by(|one, other| other.score.total_cmp(&one.score));
        if self.style == Style::Final { found } else { suppress(found) }
    }
}

fn suppress(strongest_first: Vec<Detection>) -> Vec<Detection> {
    let mut kept: Vec<Detection> = Vec::new();
    for next in strongest_first.into_iter().take(MOST_CANDIDATES) {
        if kept.len() == MOST_BOXES {
            break;
        }
        if kept.iter().all(|one| one.class != next.class || one.overlap(&next) <= MOST_OVERLAP) {
            kept.push(next);
        }
    }
    kept
}

/// Gives for each of `found` in turn the overlap with the best box of `wanted` that has its class and is still free.
pub fn pair_up(found: &[Detection], wanted: &[Detection], least_overlap: f64) -> Vec<Option<f64>> {
    let mut free = wanted.to_vec();
    let pair = |one: &Detection| {
        let alike = free.iter().enumerate().filter(|(_, other)| other.class == one.class);
        let overlaps = alike.map(|(index, other)| (index, one.overlap(other)));
        let (index, overlap) = overlaps.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|best| best.1 >= least_overlap)?;
        free.remove(index);
        Some(overlap)
    };
    found.iter().map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_generation_of_yolo_gives_the_same_box() {
        // Two boxes that overlap, and many with no score.
        let rows = |count: usize, first: &[f64], second: &[f64]| {
            [first, second, &vec![0.0; (count - 2) * first.len()]].concat()
        };
        let by_box = rows(21, &[20.0, 30.0, 10.0, 20.0, 0.1, 0.75], &[21.0, 30.0, 10.0, 20.0, 0.1, 0.5]);
        let by_field = (0..by_box.len()).map(|at| by_box[at % 21 * 6 + at / 21]).collect();
        let early = rows(63, &[20.0, 30.0, 10.0, 20.0, 0.75, 0.1, 1.0], &[21.0, 30.0, 10.0, 20.0, 0.5, 0.1, 1.0]);
        let last = rows(300, &[15.0, 20.0, 25.0, 40.0, 0.75, 1.0], &[0.0; 6]);
        for (dims, values) in [([1, 21, 6], by_box), ([1, 6, 21], by_field), ([1, 63, 7], early), ([1, 300, 6], last)] {
            let found = Head::find(&dims, Some(2)).unwrap().decode(&values, Purpose::Predict);
            assert_eq!(found, [Detection { edges: [15.0, 20.0, 25.0, 40.0], class: 1, score: 0.75 }], "{dims:?}");
        }
    }

    #[test]
    fn only_yolos_grids_tell_a_model_without_names() {
        let fits = |dims: [usize; 3]| Head::find(&dims, None).is_some_and(|head| head.has_grids_of(640, 640));
        assert_eq!([[1, 84, 8400], [1, 25200, 85], [1, 197, 768], [1, 4, 8400]].map(fits), [true, true, false, false]);
        assert!(Head::find(&[1, 56, 8400], Some(1)).unwrap().has_more());
    }
}
