//! `Preprocess::from_pretrained` on directories. The tests of the models cover the Hub.

use burn_imgproc::Preprocess;
use tempfile::TempDir;

const SAM: &str = r#"{"image_processor_type": "SamImageProcessor"}"#;
const TIMM: &str = r#"{"pretrained_cfg": {"input_size": [3, 8, 8]}}"#;

/// Loads a directory with these texts of `config.json`, `processor_config.json` and
/// `preprocessor_config.json`. An empty text omits the file.
fn load_directory(texts: [&str; 3]) -> burn_imgproc::Result<Preprocess> {
    let directory = TempDir::new().unwrap();
    let filenames = ["config.json", "processor_config.json", "preprocessor_config.json"];
    for (filename, text) in filenames.into_iter().zip(texts).filter(|(_, text)| !text.is_empty()) {
        std::fs::write(directory.path().join(filename), text).unwrap();
    }
    Preprocess::from_pretrained(directory.path())
}

#[test]
fn from_pretrained_selects_file_like_transformers() {
    let nested = r#"{"image_processor": {"image_processor_type": "DPTImageProcessor"}}"#;
    let untyped = r#"{"size": 16}"#;
    let owl = r#"{"image_processor_type": "Owlv2ImageProcessor", "size": 16}"#;
    for (texts, expected) in [
        (["", "", SAM], SAM),
        ([TIMM, "", ""], TIMM),
        ([TIMM, nested, SAM], TIMM),
        ([r#"{"model_type": "vit"}"#, nested, SAM], nested),
        ([r#"{"limit": Infinity}"#, r#"{"processor_class": "SamProcessor"}"#, SAM], SAM),
        ([r#"{"model_type": "owlv2"}"#, "", untyped], owl),
        (
            [
                r#"{"model_type": "vit", "image_processor_type": "Owlv2ImageProcessor"}"#,
                "",
                untyped,
            ],
            owl,
        ),
        (["", "", untyped], untyped),
    ] {
        assert_eq!(load_directory(texts).unwrap(), Preprocess::from_config(expected).unwrap());
    }
}

#[test]
fn from_pretrained_rejects_missing_config_and_unsupported_model_type() {
    for (texts, argument) in [
        (["", "", ""], "`model`"),
        ([r#"{"model_type": "vit"}"#, "{}", ""], "`model`"),
        ([r#"{"model_type": "nougat"}"#, "", r#"{"size": 16}"#], "`model_type`"),
        (["", "", "["], "`json`"),
    ] {
        assert_eq!(load_directory(texts).unwrap_err().argument(), argument, "{texts:?}");
    }
    let missing_path = TempDir::new().unwrap().path().join("preprocessor_config.json");
    assert_eq!(Preprocess::from_pretrained(missing_path).unwrap_err().argument(), "`model`");
}
