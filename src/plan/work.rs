//! Models with their inputs, which are chosen once for all the candidates that do the same work.

use std::sync::Arc;

use super::images::{self, ImageSet};
use super::request::Request;
use super::samples::{Role, Sample};
use super::wanted::Load;
use crate::convert::{Method, Rewritten, VariantForm};
use crate::error::{Error, Result};
use crate::inputs::{InputOverrides, Recipe};
use crate::model::{Dim, Feed, Model, Origin, Source};
use crate::progress::Warnings;
use crate::provider::{BASE, Spec};
use crate::record::{Conversion, InputFacts, ModelFacts, Rewrite};
use crate::text::{distinct, units};
use crate::vision::Preprocess;

/// An input with more equal values is shown by one of them.
const MOST_SHOWN: usize = 4;

#[derive(Clone)]
pub struct Work {
    pub model: Arc<Model>,
    /// The export that was named first. Its outputs tell the kind of them all.
    pub first_export: Arc<Model>,
    /// Some candidate's variant is calibrated.
    pub calibrates: bool,
    pub recipe: Recipe,
    /// One full set of inputs per shape. Calls take them in turn, unless the recipe has ranges.
    pub sets: Vec<Vec<Feed>>,
    /// More of them, which only calibrate and judge.
    pub untimed: Vec<Vec<Feed>>,
    assumed: Vec<String>,
    /// The flags that set the inputs' sizes.
    sized_by: Vec<&'static str>,
    pub load: Load,
    pub preprocess: Option<Preprocess>,
    pub inputs: Inputs,
    pub variant: Option<Variant>,
    pub rewrite: Option<Rewrite>,
}

/// How a converted model was made.
#[derive(Clone)]
pub struct Variant {
    pub original: Arc<Model>,
    pub form: VariantForm,
    pub conversion: Conversion,
}

/// Outputs are compared only where these are equal.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Inputs {
    /// The index of a model that cannot take those of the others.
    own_index: Option<usize>,
    padded: bool,
}

impl Inputs {
    pub fn is_apart(self) -> bool {
        self.own_index.is_some()
    }
}

impl Work {
    /// One for each of the exports of a model.
    pub fn all(
        exports: &[Model],
        load: Load,
        request: &Request,
        overrides: &InputOverrides,
        warnings: &mut Warnings,
    ) -> Result<Vec<Self>> {
        let overrides = overrides.with_batch(load.batch);
        if overrides.changes_sizes() && load.callers > 1 {
            return Err(Error::input(
                "sizes that change with every call are measured for one caller; leave --concurrency out",
            ));
        }
        let has_own_inputs = !overrides.is_empty() || request.image.required || request.image.path.is_some();
        let folder = exports.iter().find_map(|model| model.test_data.clone());
        if has_own_inputs && folder.is_some() {
            warnings.add("the model's test data is not used, since the inputs are set by other flags");
        }
        let test_data = if has_own_inputs { None } else { folder };
        let informed = |model: &Model| {
            let metadata =
                exports.iter().fold(model.metadata.clone(), |known, other| known.completed_by(&other.metadata));
            Arc::new(Model { metadata, test_data: test_data.clone(), ..model.clone() })
        };
        let models: Vec<_> = exports.iter().map(informed).collect();
        // What suits the strictest export is likeliest to suit them all.
        let Some(lead) = models.iter().min_by_key(|model| freedom(model)) else { return Ok(Vec::new()) };
        let shared = Recipe::new(Arc::clone(lead), &overrides, warnings)?;
        let is_calibrated = |spec| models.iter().any(|model| method(spec, model) == Some(Method::Int8Static));
        let calibrates = request.specs.iter().any(is_calibrated);
        let mut works = Vec::new();
        for (index, model) in models.iter().enumerate() {
            let adopted = if Arc::ptr_eq(model, lead) { Some(shared.clone()) } else { shared.shared_with(model) };
            let own_index = adopted.is_none().then_some(index);
            let mut recipe = adopted.map_or_else(|| Recipe::new(Arc::clone(model), &overrides, warnings), Ok)?;
            let image = images::attach(model, request, &recipe.sets()?[0].feeds, warnings)?;
            let preprocess;
            (recipe.image, preprocess) = image.unzip();
            // A photo is the same input at any size and in any layout.
            let is_only_a_photo = preprocess.is_some() && model.inputs.len() <= 1 && lead.inputs.len() <= 1;
            let own_index = if is_only_a_photo { None } else { own_index };
            let (sets, assumed) = sets_of(&recipe)?;
            let model = Arc::clone(model);
            let inputs = Inputs { own_index, padded: false };
            let sized_by = overrides.sizing_flags();
            let untimed = recipe.untimed()?;
            works.push(Self {
                model,
                first_export: Arc::clone(&models[0]),
                calibrates,
                recipe,
                sets,
                untimed,
                assumed,
                sized_by,
                load,
                preprocess,
                inputs,
                variant: None,
                rewrite: None,
            });
        }
        Ok(works)
    }

    /// Gives this work at the largest size of each range.
    pub fn padded(&self) -> Result<Self> {
        let inputs = Inputs { padded: true, ..self.inputs };
        let recipe = self.recipe.padded();
        let (sets, assumed) = sets_of(&recipe)?;
        Ok(Self { recipe, sets, assumed, inputs, ..self.clone() })
    }

    /// Gives this work on a variant of its model, which takes the same inputs.
    pub fn on(&self, model: Arc<Model>, variant: Variant) -> Self {
        Self { model, variant: Some(variant), ..self.clone() }
    }

    pub fn rewritten(&self, Rewritten { model, facts }: Rewritten) -> Self {
        Self { model: Arc::new(model), rewrite: Some(facts), ..self.clone() }
    }

    pub fn all_sets(&self) -> Vec<Vec<Feed>> {
        [&self.sets[..], &self.untimed].concat()
    }

    pub fn samples<'a>(&'a self, images: &'a ImageSet) -> Vec<Sample<'a>> {
        if self.preprocess.is_some() {
            let sample = |(index, (image, &role))| Sample { index, set: &self.sets[0], image: Some(image), role };
            return images.all.iter().zip(&images.roles).enumerate().map(sample).collect();
        }
        let roles = Role::share_out(self.sets.len() + self.untimed.len(), self.calibrates);
        let sets = self.sets.iter().chain(&self.untimed).zip(roles).enumerate();
        sets.map(|(index, (set, role))| Sample { index, set, image: None, role }).collect()
    }

    /// The names of the inputs that are noise or the sample photo. `None` if all are the user's own.
    pub fn invented_inputs(&self, has_own_images: bool) -> Option<Vec<&String>> {
        let feeds = || self.sets.iter().flatten();
        let is_real = |feed: &Feed| feed.origin == Origin::Given || (feed.origin == Origin::Image && has_own_images);
        let has_real = feeds().any(is_real);
        // Beside real data, a mask of ones or an empty cache is what most programs pass.
        let is_plain = |feed: &Feed| matches!(feed.source, Source::Repeated(_)) || feed.count() == 0;
        let is_fit = |feed: &Feed| is_real(feed) || (has_real && is_plain(feed));
        Some(distinct(feeds().filter(|feed| !is_fit(feed)).map(|feed| &feed.name))).filter(|names| !names.is_empty())
    }

    pub fn check_memory(&self, memory_bytes: u64) -> Result<()> {
        // A model holds at least its input and one result of about that size.
        const COPIES: u64 = 2;
        let bytes = |feed: &Feed| feed.element.bytes(feed.count()) as u64;
        let one_caller = self.sets.iter().flatten().map(bytes).fold(0, u64::saturating_add);
        let needed = one_caller.saturating_mul(COPIES * self.load.callers as u64);
        let flags: Vec<_> =
            self.sized_by.iter().copied().chain((self.load.callers > 1).then_some("--concurrency")).collect();
        let fix = match flags.is_empty() {
            true if self.assumed.is_empty() => "export the model with a smaller size".to_owned(),
            true => "give smaller sizes with --shape or --dim".to_owned(),
            false => format!("use a smaller {}", flags.join(" or ")),
        };
        match self.sets.iter().flat_map(|set| set.iter().zip(&self.model.inputs)).max_by_key(|(feed, _)| bytes(feed)) {
            Some((feed, input)) if needed > memory_bytes => Err(Error::input(format!(
                "the shape {} of the input \"{}\", which accepts {input}, needs at least {} of memory, and this \
                 machine has {}; {fix}",
                units::shape(&feed.dims),
                feed.name,
                units::size(needed),
                units::size(memory_bytes),
            ))),
            _ => Ok(()),
        }
    }

    pub fn facts(&self) -> ModelFacts {
        let Self { model, sets, preprocess, .. } = self;
        let input = |(position, feed): (usize, &Feed)| {
            let values = sets.iter().filter_map(|set| match &set[position].source {
                Source::Repeated(values) if feed.origin == Origin::Steering => {
                    let count = Some(set[position].count()).filter(|count| (1..=MOST_SHOWN).contains(count));
                    let shown = values.iter().cycle().take(count.unwrap_or(1));
                    Some(shown.map(String::as_str).collect::<Vec<_>>().join(","))
                }
                _ => None,
            });
            let shapes = sets.iter().map(|set| set[position].dims.clone()).collect();
            let origin = Some(feed.origin);
            InputFacts { name: feed.name.clone(), element: feed.element, shapes, origin, values: distinct(values) }
        };
        ModelFacts {
            name: model.name.clone(),
            bytes: model.bytes,
            sha256: None,
            nodes: model.nodes,
            precision: model.precision,
            untrained: model.metadata.untrained,
            denormals: model.denormals,
            opset: model.opset,
            signs: model.signs.clone(),
            inputs: sets[0].iter().enumerate().map(input).collect(),
            assumed: self.assumed.clone(),
            ranges: self.recipe.ranges.clone(),
            weights: self.recipe.weights().to_vec(),
            preprocess: preprocess.as_ref().map(|preprocess| preprocess.preset.name()),
            conversion: self.variant.as_ref().map(|variant| variant.conversion.clone()),
        }
    }
}

/// How a spec lowers this model's precision, if it does. Plain int8 is dynamic where ONNX Runtime advises that.
pub fn method(spec: &Spec, model: &Model) -> Option<Method> {
    Some(match spec.get("convert")?.to_lowercase().as_str() {
        "fp32" => return None,
        "fp16" => Method::Fp16,
        "int8-dynamic" => Method::Int8Dynamic,
        "int8" if model.is_transformer && spec.provider == BASE => Method::Int8Dynamic,
        _ => Method::Int8Static,
    })
}

/// Gives a recipe's sets of inputs, and the sizes that were assumed for them.
fn sets_of(recipe: &Recipe) -> Result<(Vec<Vec<Feed>>, Vec<String>)> {
    let (sets, assumed): (Vec<_>, Vec<_>) = recipe.sets()?.into_iter().map(|set| (set.feeds, set.assumed)).unzip();
    Ok((sets, distinct(assumed.concat())))
}

/// How many inputs have no rank, and how many dimensions no size.
fn freedom(model: &Model) -> (usize, usize) {
    let dims = model.inputs.iter().flat_map(|input| input.dims.iter().flatten());
    let without_rank = model.inputs.iter().filter(|input| input.dims.is_none()).count();
    (without_rank, dims.filter(|dim| matches!(dim, Dim::Free(_))).count())
}
