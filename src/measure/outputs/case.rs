//! The outputs of one call, one after another in a file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use crate::model::Stored;
use crate::model::tensor::Form;

/// How many values are in memory at once.
pub const PIECE: usize = 1 << 18;

/// Its file goes when it is dropped.
pub struct Case {
    file: PathBuf,
    pub outputs: Vec<Output>,
    pub is_photo: bool,
}

pub struct Output {
    pub form: Form,
    pub nan: u64,
    /// The number of values that are NaN or infinite.
    pub non_finite: u64,
}

impl Case {
    pub fn read(file: PathBuf, forms: Vec<Form>, is_photo: bool) -> io::Result<Self> {
        let outputs = forms.into_iter().map(|form| Output { form, nan: 0, non_finite: 0 }).collect();
        let mut case = Self { file, outputs, is_photo };
        for index in 0..case.outputs.len() {
            let is_float = case.outputs[index].form.element.is_float();
            for piece in case.pieces(index)?.take_while(|_| is_float) {
                for value in piece?.into_iter().filter(|value| !value.is_finite()) {
                    case.outputs[index].non_finite += 1;
                    case.outputs[index].nan += u64::from(value.is_nan());
                }
            }
        }
        Ok(case)
    }

    /// Copies them into `file`.
    pub fn from_stored(outputs: &[Stored], file: PathBuf) -> io::Result<Self> {
        let mut copy = File::create(&file)?;
        for stored in outputs {
            copy.write_all(&stored.read().map_err(io::Error::other)?.into_bytes())?;
        }
        Self::read(file, outputs.iter().map(|stored| stored.form.clone()).collect(), false)
    }

    /// Copies the outputs of these names into `file`, in that order.
    pub fn only(&self, names: &[&String], file: PathBuf) -> io::Result<Self> {
        let mut all = File::open(&self.file)?;
        let mut copy = File::create(&file)?;
        let mut forms = Vec::new();
        for index in names.iter().filter_map(|&name| self.outputs.iter().position(|output| output.form.name == *name)) {
            let form = &self.outputs[index].form;
            all.seek(SeekFrom::Start(self.bytes_before(index)))?;
            io::copy(&mut (&all).take(form.bytes() as u64), &mut copy)?;
            forms.push(form.clone());
        }
        Self::read(file, forms, false)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes_before(self.outputs.len())
    }

    fn bytes_before(&self, index: usize) -> u64 {
        self.outputs[..index].iter().map(|output| output.form.bytes() as u64).sum()
    }

    pub fn values(&self, index: usize) -> io::Result<Vec<f64>> {
        Ok(self.pieces(index)?.collect::<io::Result<Vec<_>>>()?.concat())
    }

    /// The values of one output.
    pub fn pieces(&self, index: usize) -> io::Result<impl Iterator<Item = io::Result<Vec<f64>>> + use<>> {
        let form = &self.outputs[index].form;
        let mut file = File::open(&self.file)?;
        let element = form.element;
        let all = form.count();
        file.seek(SeekFrom::Start(self.bytes_before(index)))?;
        Ok((0..all).step_by(PIECE).map(move |done| {
            let count = PIECE.min(all - done);
            let mut bytes = vec![0; element.bytes(count)];
            file.read_exact(&mut bytes)?;
            let mut values = element.read(&bytes);
            values.truncate(count);
            Ok(values)
        }))
    }
}

impl Drop for Case {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.file);
    }
}
