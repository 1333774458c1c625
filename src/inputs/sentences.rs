//! A file of sentences, as the inputs of a text model.

use std::path::{Path, PathBuf};

use tokenizers::{EncodeOptions, Encoding, Tokenizer, TruncationParams};

use super::sizes::{self, is_named};
use crate::error::{Error, Result};
use crate::model::{Dim, Element, Input, Model};
use crate::progress::Warnings;
use crate::text::{self, count, counted};

const LARGEST_FILE: u64 = 200_000_000;
const MOST_SENTENCES: usize = 20_000;
/// This limit holds where neither the model nor its tokenizer states a length. BERT and its kin take no more.
const MOST_TOKENS: usize = 512;

/// What `--text` and `--tokenizer` give.
#[derive(Debug, Clone)]
pub struct Sentences {
    pub file: PathBuf,
    pub tokenizer: Option<PathBuf>,
}

/// One input of one call.
pub struct Written {
    pub index: usize,
    pub dims: Vec<usize>,
    pub values: Vec<String>,
}

impl Sentences {
    /// The inputs of each call. `chosen` gives the size that the user has set for an axis of an input.
    pub fn calls(
        &self,
        model: &Model,
        chosen: impl Fn(usize, usize) -> Option<usize>,
        warnings: &mut Warnings,
    ) -> Result<Vec<Vec<Written>>> {
        let lines = self.lines(warnings)?;
        let size = |index: usize, axis: usize| match model.inputs[index].dims.as_ref().and_then(|dims| dims.get(axis)) {
            Some(Dim::Fixed(size)) => Some(*size),
            _ => chosen(index, axis),
        };
        if let Some(index) = model.inputs.iter().position(|input| input.element == Element::Text) {
            let rank = model.inputs[index].dims.as_ref().map_or(1, Vec::len);
            let dims: Vec<_> = (0..rank).map(|axis| size(index, axis).unwrap_or(1)).collect();
            let call = |lines: &[String]| vec![Written { index, dims: dims.clone(), values: lines.to_vec() }];
            return Ok(lines.chunks(crate::model::tensor::count(&dims).max(1)).map(call).collect());
        }

        let [ids, mask, types] = token_inputs(model);
        let ids = ids.ok_or_else(|| {
            let name = &model.name;
            let takes = model.takes();
            Error::input(format!(
                "{name} has no input for tokens, such as \"input_ids\"; it takes {takes}, so use --input"
            ))
        })?;
        let rows = size(ids, 0).unwrap_or(1).max(1);
        let length = size(ids, 1);
        if rows.saturating_mul(length.unwrap_or(1)) > 1 << 20 {
            return Err(Error::input("a call would have over a million tokens; use a smaller --batch or --dim"));
        }
        let tokenizer = self.tokenizer(model)?;
        let encoded = self.encode(&tokenizer, &lines, length)?;
        let padding = tokenizer.get_padding().map_or(0, |padding| padding.pad_id);

        let call = |batch: &[Encoding]| {
            let length = length.or(batch.iter().map(Encoding::len).max()).unwrap_or(1);
            let written = |index: usize, value: &dyn Fn(&Encoding, usize) -> u32| {
                // Only a file with fewer sentences than one batch has a batch that is not full.
                let all = batch.iter().cycle().take(rows).flat_map(|one| (0..length).map(move |at| value(one, at)));
                Written { index, dims: vec![rows, length], values: all.map(|value| value.to_string()).collect() }
            };
            let kind =
                |one: &Encoding, at: usize| one.type_ids().and_then(|all| all.get(at)).map_or(0, |&id| id.into());
            let mut call = vec![written(ids, &|one, at| one.ids().get(at).copied().unwrap_or(padding))];
            call.extend(mask.map(|index| written(index, &|one, at| u32::from(at < one.len()))));
            call.extend(types.map(|index| written(index, &kind)));
            call
        };
        if encoded.len() > rows && encoded.len() % rows > 0 {
            let rest = counted(encoded.len() % rows, "sentence");
            warnings.add(format!("the last batch of {rows} would not be full, so it is left out, with {rest}"));
        }
        Ok(encoded.chunks(rows).take((encoded.len() / rows).max(1)).map(call).collect())
    }

    fn lines(&self, warnings: &mut Warnings) -> Result<Vec<String>> {
        let path = &self.file;
        let refuse =
            |why: &str| Error::input(format!("{} {why}; give a text file with one sentence a line", path.display()));
        let about = std::fs::metadata(path).map_err(|cause| Error::unreadable(path, cause))?;
        if !about.is_file() || about.len() > LARGEST_FILE {
            return Err(refuse(if about.is_file() { "is above the limit of 200 MB" } else { "is not a file" }));
        }
        let bytes = std::fs::read(path).map_err(|cause| Error::unreadable(path, cause))?;
        let text = text::decode(&bytes);
        if text.contains('\0') {
            return Err(refuse("is not text"));
        }
        let lines = text.split(['\r', '\n', '\u{1a}']).map(str::trim).filter(|line| !line.is_empty());
        let all = lines.clone().count();
        if all > MOST_SENTENCES {
            warnings.add(format!(
                "only the first {} of {} are used",
                count(MOST_SENTENCES as u64),
                counted(all, "sentence")
            ));
        }
        if all == 0 { Err(refuse("is empty")) } else { Ok(lines.take(MOST_SENTENCES).map(str::to_owned).collect()) }
    }

    fn tokenizer(&self, model: &Model) -> Result<Tokenizer> {
        let path: &Path = self.tokenizer.as_ref().ok_or_else(|| {
            let name = &model.name;
            Error::input(format!(
                "--text needs the tokenizer.json of {name}; put it beside the model, or give --tokenizer FILE"
            ))
        })?;
        let path = &if path.is_dir() { path.join("tokenizer.json") } else { path.to_owned() };
        let refuse = |why: &dyn std::fmt::Display| {
            let why = text::shorten(&why.to_string(), 200);
            Error::input(format!("{} is not a tokenizer ({why}); give the model's tokenizer.json", path.display()))
        };
        let about = std::fs::metadata(path).map_err(|cause| Error::unreadable(path, cause))?;
        if !about.is_file() || about.len() > LARGEST_FILE {
            return Err(refuse(&"it is no file of at most 200 MB"));
        }
        let bytes = std::fs::read(path).map_err(|cause| Error::unreadable(path, cause))?;
        tokenizers::from_str(&text::decode(&bytes)).map_err(|cause| refuse(&cause))
    }

    /// A tab parts the two sentences of a pair.
    fn encode(&self, tokenizer: &Tokenizer, lines: &[String], length: Option<usize>) -> Result<Vec<Encoding>> {
        let most = length.or(tokenizer.get_truncation().map(|truncation| truncation.max_length)).unwrap_or(MOST_TOKENS);
        let options = EncodeOptions::default().without_padding().with_truncation(TruncationParams::new(most));
        let mut encoded = Vec::new();
        for line in lines {
            let handle = match line.split_once('\t') {
                Some(pair) => tokenizer.encode(pair, &options),
                None => tokenizer.encode(line, &options),
            };
            encoded.extend(handle.wait().map_err(|cause| {
                let line = text::shorten(line, 40);
                let file = self.file.display();
                Error::input(format!("the tokenizer refuses \"{line}\" in {file} ({cause}); take that line out"))
            })?);
        }
        encoded.retain(|one| !one.is_empty());
        if encoded.is_empty() {
            return Err(Error::input(format!(
                "the tokenizer finds no token in {}; give other sentences",
                self.file.display()
            )));
        }
        Ok(encoded)
    }
}

/// The places of the tokens, their mask and their types.
fn token_inputs(model: &Model) -> [Option<usize>; 3] {
    let is_rows = |input: &Input| input.dims.is_none() || sizes::rank(input) == 2;
    let find = |fits: &dyn Fn(&Input) -> bool| model.inputs.iter().position(|input| is_rows(input) && fits(input));
    let is_tokens =
        |input: &Input| !input.element.is_float() && !is_named(&input.name, &["mask", "type", "segment", "position"]);
    [
        find(&|input| is_named(&input.name, &["input_ids"])).or(find(&is_tokens)),
        find(&|input| is_named(&input.name, &["mask"])),
        find(&|input| is_named(&input.name, &["type", "segment"])),
    ]
}
