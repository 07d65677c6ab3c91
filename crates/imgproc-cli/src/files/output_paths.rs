//! The output files of a command that writes one image for each input file.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::atomic::describe_write_error;
use super::formats::Format;
use super::output::{OutputFile, get_output_format};

pub struct OutputPaths {
    paths: Vec<PathBuf>,
    /// Whether the paths are below a directory that may not exist yet.
    is_directory: bool,
}

impl OutputPaths {
    /// Each of `inputs` is an argument of the command, and an image file that was found for it.
    ///
    /// `output` is a file if it has the extension of a supported format. Otherwise it is a directory,
    /// in which each image keeps its path below the argument.
    pub fn new(output: &Path, inputs: &[(&Path, PathBuf)]) -> Result<Self> {
        let has_trailing_separator = output.to_string_lossy().ends_with(std::path::is_separator);
        let is_file_name = get_output_format(output).is_some()
            || (inputs.len() == 1 && output.extension().is_some());
        if is_file_name && !has_trailing_separator && !output.is_dir() {
            let (name, count) = (output.display(), inputs.len());
            ensure!(count == 1, "{name} is a file name; {count} images need a directory");
            OutputFile::for_image(output)?;
            return Ok(Self { paths: vec![output.into()], is_directory: false });
        }
        ensure!(output.is_dir() || !output.exists(), "{} is not a directory", output.display());

        let canonical_inputs: HashSet<_> =
            inputs.iter().filter_map(|(_, path)| path.canonicalize().ok()).collect();
        let (mut paths, mut sources) = (Vec::new(), HashMap::new());
        for (argument, input) in inputs {
            let path = output.join(get_relative_output_path(argument, input));
            if let Some(other) = sources.insert(path.clone(), input).filter(|&other| other != input)
            {
                let [first, second, path] = [other, input, &path].map(|path| path.display());
                bail!("{first} and {second} would both be written to {path}");
            }
            let replaces_input =
                path.canonicalize().is_ok_and(|path| canonical_inputs.contains(&path));
            ensure!(!replaces_input, "{} is an input; write to another directory", path.display());
            paths.push(path);
        }
        Ok(Self { paths, is_directory: true })
    }

    /// Returns the output path of input `index`, after creating its directory.
    pub fn prepare_path(&self, index: usize) -> Result<&Path> {
        let path = &self.paths[index];
        if let Some(directory) = path.parent().filter(|_| self.is_directory) {
            std::fs::create_dir_all(directory).with_context(|| describe_write_error(path))?;
        }
        Ok(path)
    }
}

/// The path of `input` below `argument`. A format that cannot be written gets `.png` appended.
fn get_relative_output_path(argument: &Path, input: &Path) -> PathBuf {
    let path: &Path = match input.strip_prefix(argument) {
        Ok(path) if argument != input => path,
        _ => input.file_name().unwrap_or_default().as_ref(),
    };
    match get_output_format(path) {
        None | Some(Format::Safetensors) => path.with_added_extension("png"),
        Some(_) => path.into(),
    }
}
