use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use ndarray::ArrayD;
use nifti::{IntoNdArray, NiftiHeader, NiftiObject, ReaderOptions};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tempfile::TempDir;

pub const CAT_IMAGE_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/cat.jpg");

/// A command that converts a file without changing its pixels.
pub const COPY: &str = "--device cpu resize --scale 1";

pub const GRADIENT_PIXEL_COUNT: usize = 16 * 24;

/// The values of `--device` to test: `cpu`, and the first adapter of each runtime.
pub fn list_devices() -> &'static [String] {
    static DEVICES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let list = TestDirectory::new().run("devices");
        let names = list.lines().filter_map(|line| line.split_whitespace().next());
        names.filter(|name| *name == "cpu" || name.ends_with(":0")).map(Into::into).collect()
    });
    assert!(
        DEVICES.len() > 1 || std::env::var_os("IMGPROC_REQUIRE_GPU").is_none(),
        "no GPU adapter"
    );
    &DEVICES
}

/// A temporary working directory that contains the test images and `cat.jpg`.
pub struct TestDirectory(TempDir);

/// A tensor of a safetensors file.
#[derive(Debug, PartialEq)]
pub struct StoredTensor {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl StoredTensor {
    pub fn new<T: bytemuck::Pod>(dtype: Dtype, shape: &[usize], values: &[T]) -> Self {
        Self { dtype, shape: shape.into(), bytes: bytemuck::cast_slice(values).into() }
    }

    pub fn values<T: bytemuck::Pod>(&self) -> Vec<T> {
        self.bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }
}

impl TestDirectory {
    pub fn new() -> Self {
        let directory = Self(TempDir::new().unwrap());
        directory.copy_files("tests/images");
        std::fs::copy(CAT_IMAGE_PATH, directory.path("cat.jpg")).unwrap();
        directory
    }

    /// Copies the files in `source_directory`, which is relative to this package.
    pub fn copy_files(&self, source_directory: &str) {
        let source_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join(source_directory);
        for entry in source_directory.read_dir().unwrap().map(Result::unwrap) {
            std::fs::copy(entry.path(), self.0.path().join(entry.file_name())).unwrap();
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `arguments` are separated by single spaces.
    pub fn build_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_imgproc"));
        command.current_dir(&self.0).args(arguments.split(' '));
        command
    }

    pub fn run_unchecked(&self, arguments: &str) -> Output {
        self.build_command(arguments).output().unwrap()
    }

    /// Runs the program after the shell commands in `setup`, such as `ulimit`.
    #[cfg(unix)]
    pub fn run_in_shell(&self, setup: &str, arguments: &str) -> Output {
        let script = format!(r#"{setup}; exec "$0" {arguments}"#);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_imgproc")]).current_dir(&self.0);
        shell.output().unwrap()
    }

    /// Runs a command that must succeed, and returns its standard output.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        let Output { status, stdout, stderr } = self.run_unchecked(arguments);
        assert!(status.success(), "{arguments}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    pub fn assert_fails(&self, arguments: &str, status: i32, expected_text: &str) {
        assert_failure(&self.run_unchecked(arguments), status, expected_text);
    }

    /// Returns the tensor that the program reads from the file `name`.
    #[track_caller]
    pub fn decode(&self, name: &str) -> StoredTensor {
        self.run(&format!("{COPY} {name} decoded.safetensors --filter nearest"));
        self.read_tensor("decoded.safetensors", "output")
    }

    /// The sorted names of the directory's entries.
    pub fn list_files(&self) -> Vec<std::ffi::OsString> {
        let entries = self.0.path().read_dir().unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        names
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read_image(&self, name: &str) -> image::DynamicImage {
        image::open(self.path(name)).unwrap()
    }

    /// Returns the scaled voxels `[i, j, k, ..]` of a NIfTI file, and its header.
    pub fn read_volume(&self, name: &str) -> (ArrayD<f32>, NiftiHeader) {
        let file = ReaderOptions::new().read_file(self.path(name)).unwrap();
        let header = file.header().clone();
        (file.into_volume().into_ndarray().unwrap(), header)
    }

    pub fn contains_text(&self, name: &str, text: &str) -> bool {
        self.read(name).windows(text.len()).any(|window| window == text.as_bytes())
    }

    pub fn open_tiff(&self, name: &str) -> tiff::decoder::Decoder<std::fs::File> {
        tiff::decoder::Decoder::new(std::fs::File::open(self.path(name)).unwrap()).unwrap()
    }

    pub fn read_tensor(&self, file: &str, name: &str) -> StoredTensor {
        let bytes = self.read(file);
        let tensor = SafeTensors::deserialize(&bytes).unwrap().tensor(name).unwrap();
        StoredTensor::new(tensor.dtype(), tensor.shape(), tensor.data())
    }

    pub fn write_tensor(&self, file: &str, StoredTensor { dtype, shape, bytes }: &StoredTensor) {
        let view = TensorView::new(*dtype, shape.clone(), bytes).unwrap();
        self.write(file, safetensors::serialize([("image", view)], None).unwrap());
    }
}

/// Asserts that a command ended with `status` and an error message that contains `expected_text`.
#[track_caller]
pub fn assert_failure(output: &Output, status: i32, expected_text: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains(expected_text), "expected {expected_text:?} in: {message}");
    assert!(!message.contains("panicked"), "{message}");
    assert_eq!(output.status.code(), Some(status), "{message}");
}

/// The `[3, 16, 24]` gradient that most test images hold. See `tests/fixtures/images.py`.
pub fn create_gradient() -> Vec<u8> {
    let get_value = |index: usize| {
        let (y, x) = (index / 24 % 16, index % 24);
        [x * 10, y * 15, 250 - x * 4 - y * 6][index / GRADIENT_PIXEL_COUNT] as u8
    };
    (0..3 * GRADIENT_PIXEL_COUNT).map(get_value).collect()
}
