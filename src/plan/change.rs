//! A set-up that a user's program is to run with, checked before that program starts.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::files;
use crate::machine::{DRIVER_PAGE, Nvidia};
use crate::model::{Model, Precision};
use crate::provider::{self, Setup, Spec};
use crate::runtime::Choice;
use crate::runtime::nvidia::no_driver;
use crate::text::{distinct, list};

#[derive(Debug, Clone)]
pub struct Change {
    pub spec: Spec,
    pub setup: Setup,
    /// `Default` leaves the program its own runtime, if that has the provider.
    pub choice: Choice,
    /// It takes the place of the model that the spec is for.
    pub export: Option<PathBuf>,
}

impl Change {
    /// `runtime` is from `--runtime`, which `as-is` does not take.
    pub fn new(spec: &Spec, runtime: Option<&str>, nvidia: &Nvidia) -> Result<Self> {
        let refuse = |why: &str| Err(Error::input(format!("{spec} cannot be applied to a program: {why}")));
        let export = spec.get("model").map(files::resolve);
        let precision =
            export.as_deref().map(Model::read).transpose()?.map_or(Precision::Fp32, |model| model.precision);
        let setup = provider::resolve(spec, precision, nvidia)?;
        if spec.lowers_precision() {
            return refuse("convert its model in a replay, and give that file with for=NAME,model=FILE");
        }
        if setup.on_device {
            return refuse("a graph and io=device need a program that binds device memory itself; leave them out");
        }
        if export.is_some() && !spec.sets("for") {
            return refuse("name the model that the file replaces, as in for=best.onnx,model=best-int8.onnx");
        }
        if setup.session.shrinks && spec.sets("for") {
            return refuse("its sessions may share their run options, so leave for= out with shrink=1");
        }
        if setup.saved_file().is_some() {
            return refuse("epbench keeps each saved model in its cache; leave the file's path out");
        }
        let runtime = spec.get("runtime").or(if spec.is_as_is() { None } else { runtime });
        Ok(Self { spec: spec.clone(), setup, choice: runtime.map_or(Ok(Choice::Default), Choice::parse)?, export })
    }

    /// Fails if this machine cannot have its provider, whatever the program.
    pub fn check_machine(&self, nvidia: &Nvidia) -> Result<()> {
        if self.setup.device.is_nvidia() && nvidia.driver.is_none() {
            Err(no_driver().fix(format!("it needs an NVIDIA card, and its driver from {DRIVER_PAGE}")).into())
        } else {
            Ok(())
        }
    }

    /// Checks the changes of one run. Each is for one model, but for the last, which may be for all the others.
    pub fn together(specs: &[Spec], runtime: Option<&str>, nvidia: &Nvidia) -> Result<Vec<Self>> {
        let mut all = specs.iter().map(|spec| Self::new(spec, runtime, nvidia)).collect::<Result<Vec<_>>>()?;
        all.sort_by_key(|change| !change.spec.sets("for"));
        if distinct(all.iter().map(|change| change.spec.get("for"))).len() < all.len() {
            return Err(Error::input(
                "one run has one set-up for each model; say which is for which, as in cuda:for=large.onnx,cpu. To \
                 compare them, use `epbench --ep SPEC,SPEC -- COMMAND`",
            ));
        }
        let built_in = all.iter().filter(|change| !change.setup.is_base());
        let packages = distinct(built_in.filter_map(|change| change.setup.packages().runtime));
        let chosen = distinct(all.iter().map(|change| &change.choice).filter(|choice| **choice != Choice::Default));
        if packages.len() > 1 || chosen.len() > 1 {
            let names = list(all.iter().map(|change| change.spec.to_string()));
            return Err(Error::input(format!("{names} need different runtimes, and a program has one; choose one")));
        }
        all.iter().try_for_each(|change| change.check_machine(nvidia)).map(|()| all)
    }
}
