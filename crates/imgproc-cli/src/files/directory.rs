//! Recursive search for image files.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// Includes formats that cannot be decoded, so that such files are reported and not skipped.
const IMAGE_EXTENSIONS: &str = "jpg jpeg jpe jfif jif pjpeg mpo png apng webp tif tiff btf tf8 \
    bmp dib gif pbm pgm ppm pnm pam \
    avif heic heif hif jxl jp2 j2k jpx psd tga dds ico hdr exr ff qoi";

/// Returns `path` itself, or if it is a directory, the images below it, sorted by name. Hidden
/// entries, such as the `._` files of macOS, are skipped.
///
/// Dangling links and unreadable directories are included, so that reading them reports the error.
pub fn find_images(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.into()];
    }
    let entries = WalkDir::new(path).sort_by_file_name().into_iter();
    let entries = entries.filter_entry(|entry| entry.depth() == 0 || !entry.is_hidden());
    let is_image = |path: &PathBuf| {
        let extension = path.extension().unwrap_or_default();
        IMAGE_EXTENSIONS.split(' ').any(|known| extension.eq_ignore_ascii_case(known))
            && (path.is_file() || !path.exists())
    };
    let paths = entries.filter_map(|entry| match entry {
        Ok(entry) => Some(entry.into_path()).filter(is_image),
        Err(error) => Some(error.path().unwrap_or(path).into()),
    });
    paths.collect()
}
