//! Fetches one pinned file from Hugging Face, sharing the cache of its own clients.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use sha2::{Digest, Sha256};
use ureq::tls::{RootCerts, TlsConfig};

use crate::error::{Error, Result};
use crate::files;
use crate::progress::Progress;
use crate::text::units;

pub struct HubFile {
    pub repository: &'static str,
    pub revision: &'static str,
    pub name: &'static str,
    pub bytes: u64,
    pub sha256: &'static str,
}

impl HubFile {
    pub fn get(&self, offline: bool, progress: Progress) -> Result<Vec<u8>> {
        let folder = hub_cache().join(format!("models--{}", self.repository.replace('/', "--")));
        let blob = folder.join("blobs").join(self.sha256);
        // Without symbolic links, as on Windows, the Python client keeps only the snapshot.
        let snapshot = folder.join("snapshots").join(self.revision).join(self.name);
        if let Some(bytes) =
            [&blob, &snapshot].into_iter().filter_map(|path| std::fs::read(path).ok()).find(|bytes| self.is(bytes))
        {
            return Ok(bytes);
        }
        if offline
            || variable("HF_HUB_OFFLINE")
                .is_some_and(|value| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str()))
        {
            return Err(Error::unavailable(format!(
                "{} is not in the cache; run once without --offline or HF_HUB_OFFLINE",
                self.repository
            )));
        }
        progress.say(format!("Fetching {} ({})", self.repository, units::size(self.bytes)));
        let bytes = self.download(progress)?;
        if let Err(cause) =
            std::fs::create_dir_all(files::folder_of(&blob)).and_then(|()| files::replace(&blob, &bytes))
        {
            progress.warn(format!("cannot keep the download in {}: {cause}", folder.display()));
        }
        Ok(bytes)
    }

    fn download(&self, progress: Progress) -> Result<Vec<u8>> {
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        let agent: ureq::Agent = ureq::Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_global(Some(Duration::from_secs(1800)))
            .build()
            .into();
        let get = |revision: &str| {
            agent
                .get(format!("{}/{}/resolve/{revision}/{}", endpoint.trim_end_matches('/'), self.repository, self.name))
                .call()
        };
        let failed = |cause: &dyn std::fmt::Display| {
            Error::unavailable(format!(
                "cannot fetch {}: {cause}; check the network, or set HF_ENDPOINT to a mirror",
                self.repository
            ))
        };
        // Some mirrors serve only the main branch. The hash decides either way.
        let response = match get(self.revision) {
            Err(ureq::Error::StatusCode(_)) => get("main"),
            other => other,
        };
        let body = response.map_err(|cause| failed(&cause))?.into_body().into_reader().take(self.bytes + 1);
        let mut bytes = Vec::with_capacity(self.bytes as usize + 1);
        progress.bar(self.bytes).wrap_read(body).read_to_end(&mut bytes).map_err(|cause| failed(&cause))?;
        if self.is(&bytes) { Ok(bytes) } else { Err(failed(&"the download does not have the expected SHA-256 hash")) }
    }

    fn is(&self, bytes: &[u8]) -> bool {
        Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect::<String>() == self.sha256
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn hub_cache() -> PathBuf {
    let place = variable("HF_HUB_CACHE")
        .or_else(|| Some(variable("HF_HOME")? + "/hub"))
        .unwrap_or_else(|| variable("XDG_CACHE_HOME").unwrap_or_else(|| "~/.cache".to_owned()) + "/huggingface/hub");
    files::resolve(place)
}
