//! Tells what a model's outputs are, from their names, shapes and last operators, and from its metadata.

use crate::model::tensor::Form;
use crate::model::{Element, Outlet};
use crate::plan::Work;
use crate::record::Kind;
use crate::text::pattern;
use crate::vision::boxes::Head;
use crate::vision::{Layout, scores};

/// ImageNet's, with and without a background.
const USUAL_CLASSES: [usize; 2] = [1000, 1001];
/// If a model's outputs are of several kinds, the first of these counts.
const BY_WEIGHT: [Kind; 5] = [Kind::Detection, Kind::Pixel, Kind::Token, Kind::Classification, Kind::Embedding];

pub struct OutputKind {
    pub kind: Kind,
    /// The places of the outputs that are of that kind. There are none if no shape fits it.
    pub outputs: Vec<usize>,
    /// The names of what no measure covers.
    pub left_out: Vec<String>,
}

/// `has_classes` says that the user's labels or folders fit the first output.
pub fn read(work: &Work, forms: &[&Form], given: Option<Kind>, has_classes: bool) -> OutputKind {
    let kinds: Vec<_> = (0..forms.len()).map(|index| evident(work, forms, index, has_classes)).collect();
    let kind = given.or(BY_WEIGHT.into_iter().find(|kind| kinds.contains(kind))).unwrap_or(Kind::Other);

    let indices = || 0..forms.len();
    let mut outputs: Vec<_> = indices().filter(|&index| kind != Kind::Other && kinds[index] == kind).collect();
    if outputs.is_empty() {
        outputs.extend(indices().find(|&index| fits(kind, forms[index], work)));
    }
    if kind == Kind::Embedding {
        // A vector for the whole sentence is what a program uses. BERT's pooler is mostly untrained.
        outputs.sort_by_key(|&index| (forms[index].name.contains("pooler"), forms[index].dims.len()));
    }
    if matches!(kind, Kind::Embedding | Kind::Detection) || (kind == Kind::Classification && work.preprocess.is_some())
    {
        outputs.truncate(1);
    }

    let is_a_step = |name: &str| pattern!("(?i)present|past|cache|hidden|pooler|token_embed|attention").is_match(name);
    let others = indices().filter(|index| !outputs.is_empty() && !outputs.contains(index));
    let mut left_out: Vec<_> = others.map(|index| forms[index].name.clone()).filter(|name| !is_a_step(name)).collect();
    if let (Kind::Detection, &[index]) = (kind, &outputs[..])
        && head(work, forms[index]).is_some_and(Head::has_more)
    {
        left_out.push(format!("{} beyond its boxes", forms[index].name));
    }
    OutputKind { kind, outputs, left_out }
}

/// `None` unless it is laid out as a YOLO detector's.
pub fn head(work: &Work, form: &Form) -> Option<Head> {
    let classes = Some(work.first_export.metadata.names.len()).filter(|&count| count > 0);
    if form.element.is_float() { Head::find(&form.dims, classes) } else { None }
}

/// The number of classes, if it is one score for each.
pub fn classes(form: &Form) -> Option<usize> {
    if is_scores(form.element) { scores::classes(&form.dims) } else { None }
}

/// Wider whole numbers are indices.
pub fn is_scores(element: Element) -> bool {
    element.is_float() || matches!(element, Element::Uint8 | Element::Int8)
}

/// The layout and the shape of the model's image, if it takes one.
pub fn image_input(work: &Work) -> Option<(Layout, &[usize])> {
    work.sets[0].iter().find_map(|feed| Some((Layout::of(&feed.dims)?, &feed.dims[..])))
}

fn fits(kind: Kind, form: &Form, work: &Work) -> bool {
    let rank = form.dims.len();
    let is_scores = is_scores(form.element);
    match kind {
        _ if form.element == Element::Text => false,
        Kind::Classification => classes(form).is_some() || (!is_scores && rank <= 2),
        Kind::Embedding => is_scores && (classes(form).is_some() || (rank == 3 && form.dims[2] > 1)),
        Kind::Detection => head(work, form).is_some(),
        Kind::Token => rank >= 2 && (!is_scores || form.dims[rank - 1] > 1),
        Kind::Pixel => rank >= 3,
        Kind::Other => false,
    }
}

/// `Other` unless something says what it is. A shape alone does not: scores and an embedding look alike.
fn evident(work: &Work, forms: &[&Form], index: usize, has_classes: bool) -> Kind {
    let model = &work.first_export;
    let form = forms[index];
    let outlets = || model.outputs.iter().filter(|outlet| outlet.is_tensor);
    let Some(Outlet { name, made_by, .. }) = outlets().find(|outlet| outlet.name == form.name).or(outlets().nth(index))
    else {
        return Kind::Other;
    };
    let task = model.metadata.task.as_deref();
    let image = image_input(work);
    let has_grids = |head: Head| {
        let sides = image.and_then(|(layout, dims)| layout.sides(dims));
        sides.is_some_and(|(height, width)| head.has_grids_of(height, width))
    };
    let is_yolo = matches!(task, Some("detect" | "segment" | "pose")) || model.is_early_yolo();
    let is_known_count =
        |count| count == model.metadata.names.len() || (image.is_some() && USUAL_CLASSES.contains(&count));
    let is_classifier = task == Some("classify") || has_classes || classes(form).is_some_and(is_known_count);
    let is_mask = made_by == "Sigmoid" && matches!(form.dims[..], [_, 1, _, _] | [_, _, _, 1]);
    let is_choice = is_mask
        || pattern!("(?i)logit|prob|softmax").is_match(name)
        || matches!(&made_by[..], "Softmax" | "LogSoftmax" | "ArgMax");
    // A choice that is made has lost its axis of classes.
    let rank = form.dims.len() + usize::from(!is_scores(form.element) && form.dims.last() != Some(&1));

    let kind = match rank {
        // The boxes of `obb` are turned.
        _ if task == Some("obb") => Kind::Other,
        _ if index == 0 && head(work, form).is_some_and(|head| is_yolo || has_grids(head)) => Kind::Detection,
        _ if pattern!("(?i)embed|hidden_state|pooler").is_match(name) || made_by == "LpNormalization" => {
            Kind::Embedding
        }
        _ if classes(form).is_some() && (is_choice || (index == 0 && is_classifier)) => Kind::Classification,
        ..=2 if is_choice => Kind::Classification,
        // Beside other outputs, the rows of an image's scores are boxes.
        3 if is_choice && (image.is_none() || forms.len() == 1) => Kind::Token,
        4 if is_choice && image.is_some() && !is_yolo => Kind::Pixel,
        _ => Kind::Other,
    };
    if fits(kind, form, work) { kind } else { Kind::Other }
}
