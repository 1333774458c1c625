//! A [`Setup`] as the recorder applies it inside a program.

use std::path::Path;

use super::entry::{Options, Route};
use super::session::{SessionSettings, mode_name};
use super::setup::{Registration, Setup};
use crate::recorder::orders::{self, Change, KEPT, SAVED, Settings};

impl Setup {
    /// Gives the order that applies this set-up to all of a program's models.
    pub fn as_change(&self, is_for_python: bool) -> Change {
        let mut setup = self.clone();
        setup.cache_in(Path::new(KEPT));
        Change {
            settings: setup.loading().as_settings(is_for_python),
            saving: setup.saved.then(|| setup.saving(Path::new(SAVED)).as_settings(is_for_python)),
            shrinks: setup.shrunk_arenas(),
            ..Change::default()
        }
    }

    fn as_settings(&self, is_for_python: bool) -> Settings {
        let others = self.registrations().filter(|one| !matches!(one.route(), Route::Always));
        let providers = others.map(|one| self.as_provider(one, is_for_python)).collect();
        Settings { options: as_options(&self.session), providers: (!self.is_as_is()).then_some(providers) }
    }

    fn as_provider(&self, one: &Registration, is_for_python: bool) -> orders::Provider {
        let spelt = |key, value| if is_for_python { one.in_python(key, value) } else { value }.to_owned();
        let route = match (&one.plugin, one.route()) {
            (Some(plugin), _) => orders::Route::Plugin {
                name: plugin.name.clone(),
                library: plugin.library.clone(),
                device: self.device.id.unwrap_or(0) as usize,
            },
            (None, Route::Exported(argument)) => orders::Route::Exported {
                function: one.export(),
                argument: argument.value(self.device.id).unwrap_or(0),
            },
            _ => orders::Route::Named(one.short_name().to_owned()),
        };
        let options = one.given_options().map(|(key, value)| (key.clone(), spelt(key, value))).collect();
        orders::Provider { name: one.name.clone(), options, route }
    }
}

fn as_options(session: &SessionSettings) -> Options {
    let switch = |is_on| if is_on { "True" } else { "False" }.to_owned();
    let fields = [
        ("intra_op_num_threads", session.threads.map(|threads| threads.to_string())),
        ("inter_op_num_threads", session.inter_threads.map(|threads| threads.to_string())),
        ("execution_mode", session.parallel.map(|is_on| mode_name(is_on).to_owned())),
        ("enable_cpu_mem_arena", session.arena.map(switch)),
        ("enable_mem_pattern", session.mem_pattern.map(switch)),
        ("graph_optimization_level", session.level.map(|level| level.full_name().to_owned())),
        ("optimized_model_filepath", session.optimised_file.clone()),
    ];
    let set = fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    set.chain(session.entries.clone()).collect()
}
