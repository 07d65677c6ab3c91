//! Several devices, and servers on loopback.

use crate::support::TestDirectory;

#[test]
fn only_classify_and_detect_take_several_devices() {
    let command = "stats plain.png --device cpu --device cpu";
    TestDirectory::new().assert_fails(command, 1, "only classify and detect");
}

#[test]
fn classify_on_two_devices_prints_same_output_as_on_one() {
    let directory = TestDirectory::new();
    let command = "classify cat.jpg plain.png cat.jpg --top 2 --device cpu";
    assert_eq!(directory.run(&format!("{command} --device cpu")), directory.run(command));
}

#[test]
#[cfg(not(feature = "remote"))]
fn remote_commands_name_missing_feature() {
    for command in ["serve", "stats plain.png --device ws://127.0.0.1:1"] {
        TestDirectory::new().assert_fails(command, 1, "--features remote");
    }
}

#[cfg(feature = "remote")]
mod servers {
    use std::io::{BufRead, BufReader, Read};
    use std::process::{Child, Command, Stdio};

    use crate::support::{TestDirectory, assert_failure, list_devices};

    /// An `imgproc serve` that is killed when this value is dropped.
    struct Server {
        process: Child,
        url: String,
    }

    impl Server {
        fn start(directory: &TestDirectory, device: &str, token: &str) -> Self {
            let mut command =
                directory.build_command(&format!("serve --listen 127.0.0.1:0 --device {device}"));
            let mut process =
                command.env("IMGPROC_TOKEN", token).stdout(Stdio::piped()).spawn().unwrap();
            let mut output = BufReader::new(process.stdout.take().unwrap());
            let mut line = String::new();
            output.read_line(&mut line).unwrap();
            std::thread::spawn(move || std::io::copy(&mut output, &mut std::io::sink()));
            Self { process, url: line.trim().strip_prefix("listening on ").unwrap().into() }
        }

        fn send_signal(&self, signal: &str) {
            let script = format!("kill -{signal} {}", self.process.id());
            assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
        }
    }

    impl Drop for Server {
        fn drop(&mut self) {
            self.process.kill().and_then(|()| self.process.wait()).unwrap();
        }
    }

    #[test]
    fn commands_on_server_write_same_files_as_on_its_device() {
        let directory = TestDirectory::new();
        for device in list_devices() {
            let server = Server::start(&directory, device, "");
            for command in [
                "resize cat.jpg OUT.png --size 64x48",
                "morph open plain.png OUT.png --element disc:2",
            ] {
                for (output, device) in [("local", device), ("remote", &server.url)] {
                    directory.run(&format!("{} --device {device}", command.replace("OUT", output)));
                }
                assert_eq!(
                    directory.read("remote.png"),
                    directory.read("local.png"),
                    "{command} on {device}"
                );
            }
        }
    }

    #[test]
    fn token_is_required_beyond_loopback_and_checked() {
        let directory = TestDirectory::new();
        let run_with_token = |command: &str, token: &str| {
            directory.build_command(command).env("IMGPROC_TOKEN", token).output().unwrap()
        };
        assert_failure(&run_with_token("serve --listen 0.0.0.0:0", ""), 1, "IMGPROC_TOKEN");
        let server = Server::start(&directory, "cpu", "secret");
        let command = format!("stats plain.png --device {}", server.url);
        assert!(run_with_token(&command, "secret").status.success());
        assert_failure(&run_with_token(&command, "guess"), 1, "rejected the credential");
        let url = server.url.clone();
        drop(server);
        assert_failure(
            &run_with_token(&command, "secret"),
            1,
            &format!("{url}: it is unreachable"),
        );
    }

    /// Classifies with `server_count` servers, and sends `signal` to the first after the first result.
    /// Returns the exit status, the names of the classified files and the messages.
    fn classify_and_signal(
        server_count: usize,
        signal: &str,
    ) -> (Option<i32>, Vec<String>, String) {
        let directory = TestDirectory::new();
        let config = create_small_input_model(&directory);
        std::fs::create_dir(directory.path("album")).unwrap();
        for index in 1000..1000 + FILE_COUNT {
            directory.write(&format!("album/{index}.png"), directory.read("plain.png"));
        }
        let servers: Vec<_> =
            (0..server_count).map(|_| Server::start(&directory, "cpu", "")).collect();
        let mut command =
            directory.build_command(&format!("classify album --top 1 --model {config}"));
        servers.iter().for_each(|server| _ = command.args(["--device", &server.url]));
        let mut client = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(client.stdout.take().unwrap()).lines().map(Result::unwrap);
        let first_line = lines.next();
        servers[0].send_signal(signal);
        let names =
            first_line.into_iter().chain(lines).filter(|line| line.starts_with("album")).collect();
        let mut messages = String::new();
        client.stderr.take().unwrap().read_to_string(&mut messages).unwrap();
        assert!(messages.contains(&format!("{}: it is lost", servers[0].url)), "{messages}");
        (client.wait().unwrap().code(), names, messages)
    }

    /// Eight batches, so that each server still has work when it gets its signal.
    const FILE_COUNT: usize = 8 * 32;

    /// The default ResNet-18 for 32 × 32 images, which makes many batches quick. Returns its directory.
    fn create_small_input_model(directory: &TestDirectory) -> &'static str {
        directory.run("classify plain.png --device cpu");
        let repository =
            burn_imgproc::extension::hub::Repository::new("timm", "resnet18.a1_in1k").unwrap();
        let weights = repository.find_cached_file("model.safetensors", "main").unwrap();
        std::fs::create_dir(directory.path("model")).unwrap();
        std::fs::copy(weights, directory.path("model/model.safetensors")).unwrap();
        let config = r#"{"architecture": "resnet18", "num_classes": 1000,
            "pretrained_cfg": {"input_size": [3, 32, 32]}}"#;
        directory.write("model/config.json", config);
        "model"
    }

    #[test]
    #[cfg(unix)]
    fn other_server_finishes_batches_of_killed_or_suspended_one() {
        for signal in ["KILL", "STOP"] {
            let (status, names, messages) = classify_and_signal(2, signal);
            let expected: Vec<_> =
                (1000..1000 + FILE_COUNT).map(|index| format!("album/{index}.png")).collect();
            assert_eq!((status, names), (Some(0), expected), "{signal}: {messages}");
        }
    }

    #[test]
    #[cfg(unix)]
    fn loss_of_only_server_is_error_that_names_it() {
        let (status, names, messages) = classify_and_signal(1, "KILL");
        assert!(status == Some(1) && names.len() < FILE_COUNT, "{messages}");
    }
}
