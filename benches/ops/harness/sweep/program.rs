//! Times `imgproc` from an input file to an output file.

use std::cell::Cell;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use burn::tensor::DType;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use tempfile::TempDir;

use super::bound::LowerBound;
use super::inputs::Input;

pub struct Program {
    path: PathBuf,
    device_name: String,
    directory: TempDir,
    /// The name and dtype of the input that the input file holds.
    stored_input: Cell<Option<(&'static str, DType)>>,
    /// The time to read and write the files, or to start and open the device.
    pub bound: LowerBound,
}

impl Program {
    /// The program that `cargo build --release` built, if it exists.
    pub fn find(device_name: &str) -> Option<Self> {
        let benchmark = std::env::current_exe().expect("the executable has a path");
        let mut candidates = benchmark.ancestors().skip(1).map(|parent| parent.join("imgproc"));
        let Some(path) = candidates.find(|path| path.is_file()) else {
            eprintln!("`imgproc` is not built, so the sweep skips it");
            return None;
        };
        let mut program = Self {
            path,
            device_name: device_name.into(),
            directory: TempDir::new().expect("the temporary directory is writable"),
            stored_input: None.into(),
            bound: LowerBound::default(),
        };
        let (input, output) = (program.get_path("IN"), program.get_path("OUT"));
        std::fs::write(&input, vec![1; 250_000_000]).expect("the disk has space");
        let start = Instant::now();
        std::fs::write(output, std::fs::read(input).expect("the file exists"))
            .expect("the disk has space");
        let per_gigabyte = start.elapsed() * 2;
        program.write_input(Dtype::U8, &[1, 1], &[0]);
        program.bound = LowerBound { per_gigabyte, per_call: program.time_arguments("stats IN") };
        Some(program)
    }

    pub fn time_command(&self, command: &str, input: &Input) -> Duration {
        let requested = Some((input.name, input.dtype));
        if self.stored_input.replace(requested) != requested {
            let dtype = match input.dtype {
                DType::F32 => Dtype::F32,
                DType::F16 => Dtype::F16,
                _ => Dtype::U8,
            };
            let data = input.generate_data(input.shape.iter().product());
            self.write_input(dtype, &input.shape, data.as_bytes());
        }
        self.time_arguments(command)
    }

    fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name).with_extension("safetensors")
    }

    fn write_input(&self, dtype: Dtype, shape: &[usize], bytes: &[u8]) {
        let view = TensorView::new(dtype, shape.into(), bytes).expect("`bytes` matches `shape`");
        safetensors::serialize_to_file([("input", view)], None, &self.get_path("IN"))
            .expect("the disk has space");
    }

    /// The faster of two runs, or a single run if that takes a second or more.
    fn time_arguments(&self, arguments: &str) -> Duration {
        let mut command = Command::new(&self.path);
        command.args(["--device", &self.device_name]).stdout(Stdio::null());
        command.args(arguments.split(' ').map(|word| match word {
            "IN" | "OUT" => self.get_path(word),
            _ => word.into(),
        }));
        let mut time_run = || {
            _ = std::fs::remove_file(self.get_path("OUT"));
            let start = Instant::now();
            assert!(command.status().is_ok_and(|status| status.success()));
            start.elapsed()
        };
        let first = time_run();
        if first.as_secs() > 0 { first } else { first.min(time_run()) }
    }
}
