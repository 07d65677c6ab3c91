//! Atomic writes: data goes to a temporary file that is then renamed, so that an error or an
//! interrupt leaves the destination unchanged.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

use super::interrupt::lock_temporary_paths;

/// The limit of Linux on the length of a chain of symbolic links.
const MAX_LINK_COUNT: usize = 40;

/// A completely written temporary file. Dropping it without [`Self::commit`] deletes it.
#[must_use]
pub struct StagedFile {
    temporary: NamedTempFile,
    destination: PathBuf,
}

impl StagedFile {
    /// Calls `write` on a new temporary file in the directory of `path`.
    pub fn create(path: &Path, write: impl FnOnce(&NamedTempFile) -> Result<()>) -> Result<Self> {
        let destination = resolve_output_path(path)?;
        let create = || {
            let mut temporary_paths = lock_temporary_paths()?;
            let directory = destination.parent().expect("the path of a file has a parent");
            let temporary =
                tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
            temporary_paths.push(temporary.path().into());
            drop(temporary_paths);

            if let Ok(existing) = destination.metadata() {
                temporary.as_file().set_permissions(existing.permissions())?;
            }
            write(&temporary)?;
            anyhow::Ok(temporary)
        };
        Ok(Self { temporary: create().with_context(|| describe_write_error(path))?, destination })
    }

    /// Replaces the destination.
    pub fn commit(self) -> Result<()> {
        let Self { temporary, destination } = self;
        let result = temporary.persist(&destination).map(drop).map_err(|failure| failure.error);
        result.with_context(|| describe_write_error(&destination))
    }
}

/// Returns the canonical path of the file that a write to `path` creates or replaces, and checks
/// that it can be replaced. Symbolic links are followed, even if their target does not exist yet.
pub fn resolve_output_path(path: &Path) -> Result<PathBuf> {
    let resolve = || {
        let target = follow_links(path)?;
        if let Ok(existing) = target.metadata() {
            ensure!(existing.is_file(), "it is not a regular file");
            ensure!(!existing.permissions().readonly(), "it is read-only");
            return Ok(target.canonicalize()?);
        }
        let directory = target.parent().filter(|directory| directory.is_dir());
        let (directory, name) =
            directory.zip(target.file_name()).context("its directory does not exist")?;
        Ok(directory.canonicalize()?.join(name))
    };
    resolve().with_context(|| describe_write_error(path))
}

fn follow_links(path: &Path) -> Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..=MAX_LINK_COUNT {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    bail!("it is a loop of symbolic links")
}

pub fn describe_write_error(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
