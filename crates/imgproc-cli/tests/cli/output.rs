//! Output paths, interrupted writes, and the standard streams.

use std::process::Stdio;

use crate::support::{COPY, TestDirectory};

/// Returns a pipe without a reader, so that every write to it fails.
fn create_broken_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

#[test]
fn invalid_output_path_fails_before_input_is_read() {
    let directory = TestDirectory::new();
    for (path, expected_text) in
        [("out.gif", "must end in"), ("missing/out.png", "directory does not exist")]
    {
        directory.assert_fails(&format!("{COPY} missing.png {path}"), 1, expected_text);
    }
}

#[test]
fn error_message_escapes_control_characters() {
    let directory = TestDirectory::new();
    let (name, escaped) = ("a\nb\u{1b}[2J\u{202e}.png", r"a\nb\u{1b}[2J\u{202e}.png");
    directory.assert_fails(&format!("stats {name}"), 1, escaped);
    directory.assert_fails(&format!("{COPY} plain.png missing/{name}"), 1, escaped);
    directory.assert_fails(&format!("stats plain.png {name}"), 2, escaped);
}

#[test]
fn closed_standard_output_does_not_prevent_output_file() {
    let directory = TestDirectory::new();
    directory.write("graph.onnx", include_bytes!("../../../../models/graphs/letterbox.onnx"));
    for (arguments, name) in [
        ("locate plain.png", "out.png"),
        ("run graph.onnx plain.png --plan --output", "out.safetensors"),
    ] {
        let mut command = directory.build_command(&format!("--device cpu {arguments} {name}"));
        let output = command.stdout(create_broken_pipe()).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(1), &b""[..]), "{arguments}");
        assert!(directory.path(name).exists(), "{arguments}");
    }
}

#[test]
fn closed_standard_error_does_not_change_exit_status() {
    let directory = TestDirectory::new();
    for (arguments, expected_status) in [
        ("resize plain.png out.png --scale 2", 0),
        ("segment -v -n 1 stack.tif out.tif --device cpu", 0),
        ("devices", 0),
        ("stats missing.png", 1),
        ("stats", 2),
    ] {
        let output = directory.build_command(arguments).stderr(create_broken_pipe()).output();
        assert_eq!(output.unwrap().status.code(), Some(expected_status), "{arguments}");
    }
    assert!(directory.path("out.png").exists() && directory.path("out.tif").exists());
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::symlink;
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::process::ExitStatus;
    use std::time::Duration;

    use super::*;
    use crate::support::assert_failure;

    #[test]
    fn write_follows_symbolic_link_even_if_dangling() {
        let directory = TestDirectory::new();
        std::fs::create_dir(directory.path("links")).unwrap();
        symlink("../target.png", directory.path("links/inner.png")).unwrap();
        symlink("links/inner.png", directory.path("link.png")).unwrap();
        for width in [3, 5] {
            directory.run(&format!("resize plain.png link.png --size {width}x1 --device cpu"));
            assert!(directory.path("link.png").is_symlink());
            assert_eq!(directory.read_image("target.png").width(), width);
        }
        symlink("loop.png", directory.path("loop.png")).unwrap();
        directory.assert_fails(&format!("{COPY} plain.png loop.png"), 1, "loop of symbolic links");
    }

    /// Starts a slow write with `action` for `signal`, and sends it once the temporary file exists.
    fn signal_during_write(directory: &TestDirectory, signal: i32, action: usize) -> ExitStatus {
        let file_count = directory.list_files().len();
        let mut command = directory.build_command(
            "resize gray.bmp out.jpg --size 4000x4000 --filter nearest --device cpu",
        );
        // SAFETY: `signal` is async-signal-safe, and `action` is `SIG_DFL` or `SIG_IGN`.
        unsafe {
            command.pre_exec(move || {
                libc::signal(signal, action);
                Ok(())
            })
        };
        let mut child = command.spawn().unwrap();
        while directory.list_files().len() == file_count {
            assert!(child.try_wait().unwrap().is_none(), "no temporary file was seen");
            std::thread::sleep(Duration::from_millis(1));
        }
        // SAFETY: the child has not been waited for, so its process ID is not reused.
        unsafe { libc::kill(child.id() as i32, signal) };
        child.wait().unwrap()
    }

    #[test]
    fn interrupt_during_write_deletes_temporary_file_and_keeps_output() {
        let directory = TestDirectory::new();
        directory.write("out.jpg", "original");
        let names = directory.list_files();
        for signal in [libc::SIGINT, libc::SIGTERM] {
            assert!(signal_during_write(&directory, signal, libc::SIG_DFL).signal().is_some());
            assert_eq!(directory.list_files(), names);
            assert_eq!(directory.read("out.jpg"), b"original");
        }
        // As under `nohup`.
        assert!(signal_during_write(&directory, libc::SIGHUP, libc::SIG_IGN).success());
    }

    #[test]
    fn segment_keeps_preview_if_output_write_fails() {
        let directory = TestDirectory::new();
        let square = |x, y| [u8::from((100..400).contains(&x) && (100..400).contains(&y))].into();
        image::GrayImage::from_fn(512, 512, square).save(directory.path("square.png")).unwrap();
        directory.write("preview.png", "original");
        let names = directory.list_files();
        // The preview is below this limit of 400 KiB, and the 1 MiB of floats is above it.
        let output = directory.run_in_shell(
            "trap '' XFSZ; ulimit -f 800",
            "segment -n 1 square.png out.safetensors --preview preview.png --device cpu",
        );
        assert_failure(&output, 1, "cannot write out.safetensors");
        assert_eq!(directory.read("preview.png"), b"original");
        assert_eq!(directory.list_files(), names);
    }
}
