//! What one session is to be created with, and what follows once it exists.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::channel::note;
use super::kept_folder::{KeptFolder, WEIGHTS_FOLDER};
use super::rebinding::Rebinding;
use super::source::Source;
use crate::format::orders::{self, Note, Obstacle, Orders, Settings, Sizes, Substitute};
use crate::format::renaming::rename;
use crate::format::{RuntimeSeen, SessionSetup};
use crate::guarded::Guarded;
use crate::recording::clock;
use crate::recording::kept::Model;
use crate::settings;

const SAVED_FOLDER: &str = "saved";
const SAVED_MODEL: &str = "model.onnx";

#[derive(Serialize)]
pub struct Plan {
    /// The program's own options for a provider lie under these.
    pub settings: Settings,
    /// It is opened in place of the program's model.
    pub file: Option<PathBuf>,
    /// The prefix of a trace, which shows who does the work.
    pub trace: Option<PathBuf>,
    pub shrinks: Option<String>,
    pub rebinding: Option<Rebinding>,
    pub twins: Option<Twins>,
    #[serde(skip)]
    pub steered: Steered,
    #[serde(skip)]
    saved: Saved,
}

/// Further sessions for the calls that a session is not the best for. The program never sees them, so to it the model
/// keeps its free axes.
#[derive(Clone, Serialize)]
pub struct Twins {
    /// The first sizes that two calls in a row have get a twin with those sizes.
    pub fixes: bool,
    /// The rewritten model has to wait for the first call's sizes. It then becomes a twin for all sizes.
    pub is_late: bool,
    /// A call with more inputs sets a weight, and so gets a twin with the original model.
    pub most_inputs: Option<usize>,
    #[serde(skip)]
    of: Arc<(Steered, Source, RuntimeSeen, SessionSetup)>,
}

/// A session that has a change.
#[derive(Clone)]
pub struct Steered {
    change: usize,
    model: String,
    provider: String,
    is_a_twin: bool,
}

enum Saved {
    No,
    /// It is written to a folder of its own, which then gets its name. So no process loads half of it.
    Writing {
        part: PathBuf,
        original: Option<PathBuf>,
    },
    Loading {
        folder: PathBuf,
    },
}

impl Plan {
    /// `None` if the session is to stay as it is. `own` is what the program has set.
    pub fn new(orders: &Orders, runtime: &RuntimeSeen, model: &Model, setup: &SessionSetup) -> Option<Self> {
        let file = model.full_path();
        let (index, change) = orders.changes.iter().enumerate().find(|(_, change)| change.is_for(file.as_deref()))?;
        let name = file.as_ref().and_then(|file| file.file_name()).map(|name| name.to_string_lossy().into_owned());
        let first = change.settings.providers.iter().flatten().next();
        let provider = first.map(|first| first.name.clone()).unwrap_or_default();
        let steered = Steered {
            change: index,
            model: name.unwrap_or("a model in memory".to_owned()),
            provider,
            is_a_twin: false,
        };
        // A saved or a rewritten model would not follow what the options give it, and is not the program's to save.
        let makes_a_model = change.rewrites || change.fixes;
        if (change.saving.is_some() || makes_a_model)
            && (setup.overrides_weights() || setup.overrides_sizes() || setup.saves_its_model())
        {
            steered.refuse(Obstacle::OwnModel);
            return None;
        }

        let export = change.export.clone().map(Model::File);
        let source = makes_a_model.then(|| Source::new(export.as_ref().unwrap_or(model), setup, orders)).flatten();
        let rewritten = source.as_ref().filter(|_| change.rewrites);
        let (file, most_inputs, is_late) = match rewritten.and_then(|one| one.substitute(index, &steered.model, None)) {
            Some(Substitute::Made { file, most_inputs }) => (Some(file), most_inputs, false),
            other => (change.export.clone(), None, other.is_some() && !change.fixes),
        };
        // A twin's calls would be missing from the program's own profile.
        let [fixes, is_late] = [change.fixes, is_late].map(|is_wanted| is_wanted && !setup.is_profiled);
        let twins = source.filter(|_| fixes || is_late || most_inputs.is_some()).map(|source| Twins {
            fixes,
            is_late,
            most_inputs,
            of: Arc::new((steered.clone(), source, runtime.clone(), setup.clone())),
        });
        Some(Self { twins, ..Self::on(file, steered, orders, runtime, model, setup)? })
    }

    /// `file` takes the place of `model`.
    fn on(
        file: Option<PathBuf>,
        steered: Steered,
        orders: &Orders,
        runtime: &RuntimeSeen,
        model: &Model,
        setup: &SessionSetup,
    ) -> Option<Self> {
        let change = orders.changes.get(steered.change)?;
        let other = file.clone().map(Model::File);
        let model = other.as_ref().unwrap_or(model);
        let text = serde_json::to_string(change).ok()?;
        let mut plan = Self {
            settings: change.settings.clone(),
            file,
            trace: (!steered.provider.is_empty()).then(|| steered.trace(setup)).flatten(),
            twins: None,
            shrinks: change.shrinks.clone(),
            rebinding: change
                .settings
                .providers
                .as_ref()
                .and_then(|all| Rebinding::needed(all, setup, runtime, orders)),
            steered,
            saved: Saved::No,
        };
        if change.saving.is_some() || text.contains(orders::KEPT) {
            let context = (text, &runtime.version, &runtime.available, &setup.options, &setup.requested);
            let folder = KeptFolder::for_model(model, setup, &serde_json::to_vec(&context).ok()?, orders)?;
            // Where it cannot be made, the runtime says so.
            let _ = std::fs::create_dir_all(&folder.path);
            plan.keep_in(&folder, change.saving.as_ref(), model);
        }
        // A file that takes the model's place has its weights beside it, wherever the model had its own.
        if let Some(folder) = plan.file.as_deref().and_then(Path::parent)
            && setup.options.contains_key(WEIGHTS_FOLDER)
        {
            plan.settings.options.insert(WEIGHTS_FOLDER.to_owned(), folder.to_string_lossy().into_owned());
        }
        for provider in plan.settings.providers.iter_mut().flatten() {
            for asked in setup.requested.iter().filter(|asked| asked.name == provider.name) {
                provider.options = asked.options.clone().into_iter().chain(provider.options.clone()).collect();
            }
        }
        Some(plan)
    }

    fn keep_in(&mut self, kept: &KeptFolder, saving: Option<&Settings>, model: &Model) {
        let folder = &kept.path;
        let mut saved = folder.join(SAVED_FOLDER);
        match saving {
            Some(_) if saved.is_dir() => {
                self.file = Some(saved.join(SAVED_MODEL));
                self.saved = Saved::Loading { folder: saved.clone() };
            }
            Some(saving) => {
                saved.set_extension(format!("{}-{:x}", std::process::id(), clock::now().to_bits()));
                let _ = std::fs::create_dir(&saved);
                let original = model.full_path();
                self.settings = saving.clone();
                // It would otherwise name the original's files, which are not beside it.
                if kept.has_weight_files {
                    let key = "session.optimized_model_external_initializers_file_name";
                    self.settings.options.insert(key.to_owned(), "weights".to_owned());
                }
                self.saved = Saved::Writing { part: saved.clone(), original };
            }
            None => {}
        }
        let Settings { options, providers } = &mut self.settings;
        let of_providers = providers.iter_mut().flatten().flat_map(|provider| provider.options.values_mut());
        for value in options.values_mut().chain(of_providers) {
            match &value[..] {
                orders::KEPT => *value = folder.to_string_lossy().into_owned(),
                orders::SAVED => *value = saved.join(SAVED_MODEL).to_string_lossy().into_owned(),
                _ => {}
            }
        }
    }

    pub fn succeeded(self) {
        let Steered { change, model, .. } = self.steered;
        if let Saved::Writing { part, original } = self.saved {
            let folder = part.with_extension("");
            // Another process may have been quicker.
            if !part.join(SAVED_MODEL).is_file() || rename(&part, &folder).is_err() {
                let _ = std::fs::remove_dir_all(part);
            }
            note(Note::Saved { change, original, file: folder.join(SAVED_MODEL) });
        }
        note(Note::Applied { change, model });
    }

    /// `text` is `None` if the program's own set-up fails in the same way.
    pub fn failed(self, text: Option<String>) {
        if let Saved::Writing { part: folder, .. } | Saved::Loading { folder } = self.saved {
            let _ = std::fs::remove_dir_all(folder);
        }
        let Steered { change, model, .. } = self.steered;
        text.map(|text| note(Note::Failed { change, model, text: text.chars().take(4000).collect() }));
    }
}

impl Twins {
    /// The plan of the twin for these sizes, or without them of the one with the original model.
    pub fn plan(&self, orders: &Orders, sizes: Option<Sizes>) -> Option<Plan> {
        let (steered, source, runtime, setup) = &*self.of;
        let file = match sizes {
            Some(_) => match source.substitute(steered.change, &steered.model, sizes)? {
                Substitute::Made { file, .. } => file,
                Substitute::NeedsSizes => return None,
            },
            None => source.file.clone(),
        };
        let steered = Steered { is_a_twin: true, ..steered.clone() };
        Plan::on(Some(file.clone()), steered, orders, runtime, &Model::File(file), setup)
    }
}

impl Steered {
    pub fn refuse(&self, obstacle: Obstacle) {
        note(Note::Refused { change: self.change, model: self.model.clone(), obstacle });
    }

    /// Only the first session of a model has one, and its first twin: a provider may take only fixed sizes.
    fn trace(&self, setup: &SessionSetup) -> Option<PathBuf> {
        static TRACED: Guarded<Vec<(String, bool)>> = Guarded::new(Vec::new());
        let folder = settings::get().filter(|settings| settings.keeps.traces)?.steering.as_ref()?;
        let number = TRACED.with(|all| {
            let own = (self.model.clone(), self.is_a_twin);
            (!all.contains(&own)).then(|| all.push(own))?;
            Some(all.len())
        })??;
        if setup.is_profiled {
            note(Note::Untraced { change: self.change, model: self.model.clone() });
            return None;
        }
        Some(folder.join(format!("trace-{}-{number}", std::process::id())))
    }

    /// After its first call. A trace names a provider only beside a node that it ran.
    pub fn read_trace(self, file: &Path) {
        let Ok(trace) = std::fs::read(file) else { return };
        let has_worked = memchr::memmem::find(&trace, format!("\"{}\"", self.provider).as_bytes()).is_some();
        note(Note::Traced { change: self.change, model: self.model, has_worked });
        let _ = std::fs::remove_file(file);
    }
}
