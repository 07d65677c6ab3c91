//! The names of NIfTI files: `.nii`, or a pair of `.hdr` and `.img`. Each can end in `.gz`.

use std::path::{Path, PathBuf};

/// Whether the file name ends in `suffix`, in any case.
pub fn has_suffix(path: &Path, suffix: &str) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().ends_with(suffix))
}

/// Returns `path` without `.gz`, if its extension is then `extension`.
fn match_extension(path: &Path, extension: &str) -> Option<PathBuf> {
    let path = if has_suffix(path, ".gz") { path.with_extension("") } else { path.into() };
    path.extension()?.eq_ignore_ascii_case(extension).then_some(path)
}

pub fn has_nifti_name(path: &Path) -> bool {
    ["nii", "hdr", "img"].into_iter().any(|extension| match_extension(path, extension).is_some())
}

pub fn has_data_file_name(path: &Path) -> bool {
    match_extension(path, "img").is_some()
}

/// Finds the file that has `other_extension` instead of the `extension` of `path`.
fn find_other_file(path: &Path, extension: &str, other_extension: &str) -> Option<PathBuf> {
    let path = match_extension(path, extension)?;
    let extensions = [other_extension.to_owned(), format!("{other_extension}.gz")];
    (extensions.into_iter().flat_map(|extension| [extension.clone(), extension.to_uppercase()]))
        .map(|extension| path.with_extension(extension))
        .find(|path| path.is_file())
}

/// Finds the `.hdr` file of an `.img` file.
pub fn find_header_file(path: &Path) -> Option<PathBuf> {
    find_other_file(path, "img", "hdr")
}

/// Finds the `.img` file of a `.hdr` file.
pub fn find_data_file(path: &Path) -> Option<PathBuf> {
    find_other_file(path, "hdr", "img")
}
