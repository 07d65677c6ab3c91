use serde_json::Value;

use crate::support::{TestDirectory, assert_failure};

/// Only the CPU runs the network here, because a software GPU takes minutes for it.
#[test]
fn detect_matches_transformers_and_draws_boxes() {
    let directory = TestDirectory::new();
    std::fs::create_dir_all(directory.path("in/pets")).unwrap();
    directory.write("in/pets/cat.jpg", directory.read("cat.jpg"));
    directory.write("in/broken.png", "not an image");
    let output =
        directory.run_unchecked("detect in --threshold 0.05 --json --output out --device cpu");
    assert_failure(&output, 1, "1 of 2 files were not processed");

    let entries: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((entries.len(), &entries[0]["file"]), (1, &"in/pets/cat.jpg".into()));
    let actual = entries[0]["objects"].as_array().unwrap();
    let expected: Vec<Value> = serde_json::from_str(include_str!("../detr_objects.json")).unwrap();
    assert_eq!(actual.len(), expected.len(), "{actual:?}");
    for (actual, expected) in actual.iter().zip(&expected) {
        let get_error = |pointer: &str| {
            let [a, b] = [actual, expected].map(|object| object.pointer(pointer)?.as_f64());
            (a.unwrap() - b.unwrap()).abs()
        };
        let box_error = (0..4).map(|index| get_error(&format!("/box/{index}"))).fold(0.0, f64::max);
        assert_eq!([&actual["class"], &actual["label"]], [&expected["class"], &expected["label"]]);
        assert!(get_error("/score") < 0.01 && box_error < 1.0, "{actual} is not {expected}");
    }

    let [input, drawn] =
        ["cat.jpg", "out/pets/cat.jpg"].map(|name| directory.read_image(name).into_rgb8());
    assert_eq!(drawn.dimensions(), input.dimensions());
    let [x, y, _, height]: [f32; 4] = serde_json::from_value(actual[0]["box"].clone()).unwrap();
    let get_change = |x: f32| {
        let position = (x.round() as u32, (y + height / 2.0) as u32);
        (0..3).map(|channel| drawn[position][channel].abs_diff(input[position][channel])).max()
    };
    assert!(get_change(x) > Some(50) && get_change(x + 100.0) < Some(20));
}

#[test]
fn detect_rejects_wrong_arguments_before_loading_model() {
    let directory = TestDirectory::new();
    std::fs::create_dir(directory.path("other")).unwrap();
    directory.write("other/cat.jpg", directory.read("cat.jpg"));
    let files = directory.list_files();
    for (arguments, status, message) in [
        ("cat.jpg --threshold 50", 2, "from 0 to 1"),
        ("cat.jpg --output out.xyz", 1, "must end in"),
        ("cat.jpg other --output out.png", 1, "2 images need a directory"),
        ("cat.jpg other --output out", 1, "would both be written to"),
        ("other --output other", 1, "is an input"),
        ("cat.jpg --output out", 1, "neither a directory nor a Hub name"),
    ] {
        directory.assert_fails(
            &format!("detect --model none --device cpu {arguments}"),
            status,
            message,
        );
    }
    assert_eq!(directory.list_files(), files);
    directory.write("other/config.json", r#"{"architecture": "resnet18"}"#);
    directory.assert_fails("detect cat.jpg --model other --device cpu", 1, "`model_type` is null");
}
