use serde_json::Value;

use crate::support::{TestDirectory, assert_failure, list_devices};

/// timm's results for `cat.jpg`, from `tests/fixtures/top_five.py`.
const TIMM_RESULTS: &str = include_str!("../top_five.json");

#[test]
fn classify_top_five_matches_timm() {
    let directory = TestDirectory::new();
    let expected: serde_json::Map<String, Value> = serde_json::from_str(TIMM_RESULTS).unwrap();
    for (model, expected) in &expected {
        // ResNet-50 is too slow on a software adapter.
        for device in
            list_devices().iter().filter(|device| *device == "cpu" || model.contains("18"))
        {
            let output = directory
                .run(&format!("classify cat.jpg --json --model {model} --device {device}"));
            let top = &serde_json::from_str::<Value>(&output).unwrap()[0]["top"];
            for rank in 0..5 {
                assert_eq!(top[rank]["class"], expected[rank]["class"], "{model} on {device}");
                let [actual, reference] =
                    [top, expected].map(|top| top[rank]["probability"].as_f64().unwrap());
                assert!(
                    (actual - reference).abs() < 0.02,
                    "{model} on {device}: {actual}, expected {reference}"
                );
            }
        }
    }
}

#[test]
fn classify_continues_after_unreadable_image() {
    let output = TestDirectory::new()
        .run_unchecked("classify missing.jpg cat.jpg --json --top 1 --device cpu");
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot read missing.jpg"));
    let output: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.len(), &output[0]["file"]), (1, &"cat.jpg".into()));
    assert!(output[0]["top"][0]["label"].as_str().unwrap().contains("cat"));
}

#[test]
#[cfg(unix)]
fn classify_continues_after_unreadable_directory() {
    // Each level of the search uses a file descriptor, and that limit also applies to root.
    let directory = TestDirectory::new();
    std::fs::create_dir_all(directory.path(&format!("album{}", "/ddd".repeat(300)))).unwrap();
    directory.write("album/tom.jpg", directory.read("cat.jpg"));
    let output = directory.run_in_shell("ulimit -n 200", "classify album --device cpu");
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot read album/ddd"));
    assert!(output.stdout.starts_with(b"album/tom.jpg\n"));
}

#[test]
fn classify_rejects_invalid_model_directory() {
    let directory = TestDirectory::new();
    let command = "classify cat.jpg --device cpu --model .";
    directory.assert_fails(
        "classify cat.jpg --model ./nowhere",
        1,
        "neither a directory nor a Hub name",
    );
    directory.assert_fails(command, 1, "config.json");
    directory.write("config.json", r#"{"architecture": "vit_base", "num_classes": 2}"#);
    directory.assert_fails(command, 1, "vit_base");
    directory.write(
        "config.json",
        r#"{"architecture": "resnet18", "num_classes": 2, "pretrained_cfg": {}}"#,
    );
    directory.write("model.safetensors", "not weights");
    directory.assert_fails(command, 1, "model.safetensors");
}

#[test]
fn classify_directory_keeps_name_order_across_batches() {
    let directory = TestDirectory::new();
    std::fs::create_dir_all(directory.path("album/later")).unwrap();
    let names: Vec<_> = (10..45).map(|index| format!("album/{index}.JPG")).collect();
    names.iter().for_each(|name| directory.write(name, directory.read("cat.jpg")));
    directory.write("album/later/plain.png", directory.read("plain.png"));
    directory.write("album/._10.JPG", "a resource fork");
    directory.write("album/notes.txt", "not an image");
    let output: Vec<Value> = serde_json::from_str(&directory.run("classify album --json")).unwrap();
    let files: Vec<_> = output.iter().map(|entry| entry["file"].as_str().unwrap()).collect();
    assert_eq!(
        (&files[..35], files[35]),
        (&names.iter().map(|name| &name[..]).collect::<Vec<_>>()[..], "album/later/plain.png")
    );
    let get_class = |index: usize| &output[index]["top"][0]["class"];
    assert!(get_class(34) == get_class(0) && get_class(35) != get_class(0));

    std::fs::create_dir(directory.path("empty")).unwrap();
    directory.assert_fails("classify empty", 1, "no images in empty");
}

#[test]
fn classify_directory_reads_or_reports_every_image_extension() {
    let directory = TestDirectory::new();
    std::fs::create_dir(directory.path("album")).unwrap();
    directory.write("album/a.JPE", directory.read("cat.jpg"));
    directory.write("album/b.heif", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic");
    let output = directory.run_unchecked("classify album --device cpu");
    assert!(output.stdout.starts_with(b"album/a.JPE\n"));
    assert_failure(&output, 1, "album/b.heif: the HEIC (HEIF) format is not supported");
}

#[test]
fn classify_stack_prints_entry_for_each_page() {
    let output = TestDirectory::new().run("classify rgba_stack.tif plain.png --json --device cpu");
    let entries: Vec<Value> = serde_json::from_str(&output).unwrap();
    let pages: Vec<_> = entries.iter().map(|entry| entry.get("page").cloned()).collect();
    assert_eq!(pages, [Some(0.into()), Some(1.into()), None]);
    assert_ne!(entries[0]["top"], entries[1]["top"]);
}
