//! The metadata of new files, and of files that are replaced in place.

use image::{ImageDecoder, ImageEncoder, ImageReader};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use tiff::tags::Tag;

use crate::support::{COPY, TestDirectory};

fn write_annotated_tensor(directory: &TestDirectory) {
    let tensor = TensorView::new(Dtype::U8, vec![1, 1], &[7]).unwrap();
    let header = [("note".into(), "Test comment".into())].into();
    directory
        .write("a.safetensors", safetensors::serialize([("a", tensor)], Some(header)).unwrap());
}

#[test]
fn write_preserves_icc_profile() {
    let directory = TestDirectory::new();
    let profile = [&[0; 16][..], b"RGB ", &[7; 108]].concat();
    let mut tagged = Vec::new();
    let mut encoder = image::codecs::png::PngEncoder::new(&mut tagged);
    encoder.set_icc_profile(profile.clone()).unwrap();
    directory.read_image("cat.jpg").write_with_encoder(encoder).unwrap();
    directory.write("0.png", tagged);
    // Each file is the input for the next, which tests the readers too.
    for [input, output] in ["0.png", "1.jpg", "2.webp", "3.tiff", "4.png"].array_windows() {
        directory.run(&format!("{COPY} {input} {output}"));
        let mut decoder =
            ImageReader::open(directory.path(output)).unwrap().into_decoder().unwrap();
        assert_eq!(decoder.icc_profile().unwrap(), Some(profile.clone()), "{output}");
    }
}

#[test]
fn write_in_place_preserves_annotations_that_new_file_omits() {
    let directory = TestDirectory::new();
    write_annotated_tensor(&directory);
    for (name, texts) in [
        ("annotated.jpg", &["Test artist", "Test comment", "Test caption"][..]),
        ("annotated.png", &["Test artist", "Test comment", "pHYs"]),
        ("geo.tif", &["Test comment"]),
        ("stack.ome.tif", &["<OME"]),
        ("a.safetensors", &["Test comment"]),
    ] {
        let copy_name = format!("copy-{name}");
        directory.run(&format!("{COPY} {name} {copy_name}"));
        directory.run(&format!("{COPY} {name} ./{name}"));
        assert_eq!(directory.decode(name), directory.decode(&copy_name), "{name}");
        for text in texts {
            assert!(directory.contains_text(name, text), "{name} lacks {text}");
            assert!(!directory.contains_text(&copy_name, text), "{copy_name} has {text}");
        }
    }
    let tiepoint = directory.open_tiff("geo.tif").get_tag_f64_vec(Tag::ModelTiepointTag).unwrap();
    assert_eq!(tiepoint, [0.0, 0.0, 0.0, 500_000.0, 4_000_000.0, 0.0]);
}

#[test]
fn write_in_place_resets_orientation() {
    let directory = TestDirectory::new();
    for name in ["rotated.jpg", "rotated.png", "rotated.webp", "rotated.tiff"] {
        directory.run(&format!("{COPY} {name} {name}"));
        assert_eq!(directory.read_image(name).width(), 24, "{name}");
        assert_eq!(directory.decode(name).shape, [3, 16, 24], "{name}");
        assert!(directory.contains_text(name, "Test artist"), "{name}");
    }
}

#[test]
fn write_in_place_fails_if_content_would_be_lost() {
    let directory = TestDirectory::new();
    for (name, content) in [
        ("labels.png", "palette indices"),
        ("cmyk.jpg", "CMYK"),
        ("cmyk.tiff", "CMYK"),
        ("two_images.jpg", "additional images"),
        ("xmp.webp", "XMP"),
        ("geo.tif", "georeferencing"),
        ("stack.ome.tif", "OME-XML"),
        ("animated.png", "animated PNG"),
        ("animated.webp", "animated WebP"),
    ] {
        let original = directory.read(name);
        directory.assert_fails(&format!("resize {name} {name} --scale 2 --device cpu"), 1, content);
        assert_eq!(directory.read(name), original, "{name}");
    }
}

#[test]
fn label_distance_and_segment_in_place_preserve_annotations_or_fail() {
    for command in ["label", "distance", "segment -b -n 0"] {
        let directory = TestDirectory::new();
        write_annotated_tensor(&directory);
        for name in ["geo.tif", "a.safetensors"] {
            directory.run(&format!("{command} {name} copy-{name} --device cpu"));
            assert!(!directory.contains_text(&format!("copy-{name}"), "Test comment"), "{name}");
            directory.run(&format!("{command} {name} {name} --device cpu"));
            assert!(directory.contains_text(name, "Test comment"), "{command} {name}");
        }
        let tiepoint = directory.open_tiff("geo.tif").get_tag_f64_vec(Tag::ModelTiepointTag);
        assert_eq!(tiepoint.unwrap()[3], 500_000.0);
        directory.copy_files("tests/volumes");
        for (name, content) in [("cmyk.tiff", "CMYK"), ("zyx.ome.tif", "OME-XML")] {
            let original = directory.read(name);
            directory.assert_fails(&format!("{command} {name} {name} --device cpu"), 1, content);
            assert_eq!(directory.read(name), original, "{name}");
        }
    }
}
