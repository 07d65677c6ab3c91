//! 3-D operations on NIfTI files, TIFF stacks and tensors. `tests/fixtures/volume_files.py` writes
//! the inputs and the expected outputs with NiBabel, SciPy and tifffile.

use nifti::NiftiHeader;
use safetensors::Dtype;
use serde_json::{Value, json};
use tiff::decoder::ifd;
use tiff::tags::Tag;

use crate::support::{COPY, StoredTensor, TestDirectory};

fn create_directory() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.copy_files("tests/volumes");
    directory
}

/// The fields of the transforms that are set, after the voxel size.
fn list_geometry_fields(header: &NiftiHeader) -> Vec<f32> {
    let mut fields = header.pixdim[1..=usize::from(header.dim[0])].to_vec();
    if header.qform_code > 0 {
        fields.extend([header.pixdim[0], header.quatern_b, header.quatern_c, header.quatern_d]);
        fields.extend([header.quatern_x, header.quatern_y, header.quatern_z]);
    }
    if header.sform_code > 0 {
        fields.extend([header.srow_x, header.srow_y, header.srow_z].concat());
    }
    fields
}

/// Runs `command` on the CPU, and compares its `out.nii.gz` with the file `expected_name`.
#[track_caller]
fn assert_output(directory: &TestDirectory, command: &str, expected_name: &str) {
    directory.run(&format!("--device cpu {command}"));
    let (actual, header) = directory.read_volume("out.nii.gz");
    let (expected, expected_header) = directory.read_volume(&format!("{expected_name}.nii.gz"));
    let get_codes = |header: &NiftiHeader| {
        let transforms = (header.qform_code, header.sform_code, header.xyzt_units);
        (header.dim, header.datatype, header.scl_slope, header.scl_inter, transforms)
    };
    assert_eq!(get_codes(&header), get_codes(&expected_header), "{command}");
    let [fields, expected_fields] = [&header, &expected_header].map(list_geometry_fields);
    let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-5 * b.abs().max(1.0);
    assert!(
        fields.iter().zip(&expected_fields).all(is_close),
        "{command}: {fields:?}; expected {expected_fields:?}"
    );
    // An interpolated integer can be rounded to the other side of a tie.
    let is_rounded = command.starts_with("resize") && header.bitpix == 16;
    let tolerance = if is_rounded { header.scl_slope } else { 1e-4 };
    let differences = (&actual - &expected).mapv(f32::abs);
    assert!(differences.iter().all(|&value| value <= tolerance), "{command}: {differences}");
    assert!(differences.mean().unwrap() <= tolerance / 4.0, "{command}: {differences}");
}

fn read_json(directory: &TestDirectory, command: &str) -> Value {
    serde_json::from_str(&directory.run(&format!("{command} --json --device cpu"))).unwrap()
}

#[test]
fn resize_nifti_matches_scipy_and_preserves_world_coordinates() {
    let directory = create_directory();
    for (input, options, expected) in [
        ("oblique.nii.gz", "--size 9x7x10", "oblique.size"),
        ("oblique.nii.gz", "--size 9x7", "oblique.slices"),
        ("oblique.nii.gz", "--scale 1.3", "oblique.scale"),
        ("oblique.nii.gz", "--spacing 0.7,1.1,1.3", "oblique.spacing"),
        ("oblique.nii.gz", "--spacing 0.7,1.1", "oblique.pixel_spacing"),
        ("qform_microns.nii.gz", "--spacing 1.1", "qform_microns.spacing"),
        ("sform.nii.gz", "--spacing 1.1", "sform.spacing"),
        ("no_transform.nii.gz", "--spacing 1.1", "no_transform.spacing"),
        ("no_transform.nii.gz", "--spacing 0.7,1.1", "no_transform.pixel_spacing"),
        ("series.hdr", "--spacing 1.1", "series.spacing"),
    ] {
        assert_output(&directory, &format!("resize {input} out.nii.gz {options}"), expected);
    }
}

#[test]
fn resize_nifti_with_label_intent_preserves_labels() {
    let directory = create_directory();
    directory.run("resize labels.nii.gz out.safetensors --scale 1x1x2 --device cpu");
    let labels = [0, 16_777_217, 0, 16_777_217, -7, 3, -7, 3];
    let expected = StoredTensor::new(Dtype::I32, &[4, 1, 2], &labels);
    assert_eq!(directory.read_tensor("out.safetensors", "output"), expected);
    directory.run("resize labels.nii.gz out.nii --scale 1x1x2 --device cpu");
    assert_eq!(directory.read("out.nii")[352..], expected.bytes);
    assert_eq!(directory.read_volume("out.nii").1.intent_code, 1002);
}

#[test]
fn morph_nifti_matches_scipy() {
    let directory = create_directory();
    for (operation, input, element, expected) in [
        ("close", "oblique.nii.gz", "ball:2", "oblique.ball"),
        ("dilate", "oblique.nii.gz", "box:3x1x2 --anchor 0,0,1", "oblique.box"),
        ("erode", "oblique.nii.gz", "cross:3x3x3", "oblique.cross"),
        ("erode", "oblique.nii.gz", "cross.safetensors", "oblique.cross"),
        ("erode", "oblique.nii.gz", "cross:3x3", "oblique.cross_2d"),
        ("dilate", "qform_microns.nii.gz", "ball:3mm", "qform_microns.ball"),
        ("dilate", "qform_microns.nii.gz", "ball:3000um", "qform_microns.ball"),
        ("erode", "series.img", "box:3x3x3", "series.erode"),
        ("gradient", "series.img", "box:3x3x3", "series.gradient"),
    ] {
        let command = format!("morph {operation} {input} out.nii.gz --element {element}");
        assert_output(&directory, &command, expected);
    }
}

#[test]
fn label_and_distance_of_nifti_series_match_scipy() {
    let directory = create_directory();
    assert_output(&directory, "label masks.nii.gz out.nii.gz --connectivity 6", "masks.label");
    assert_output(&directory, "distance masks.nii.gz out.nii.gz", "masks.distance");
}

#[test]
fn stats_and_histogram_of_nifti_series_match_numpy() {
    let directory = create_directory();
    let expected: Value = serde_json::from_slice(&directory.read("series.json")).unwrap();
    let volumes = read_json(&directory, "stats series.hdr --quantiles 0,0.25,0.995");
    assert_eq!(volumes.as_array().unwrap().len(), 2);
    for index in 0..2 {
        let (actual, expected) = (&volumes[index], &expected["statistics"][index]);
        for key in ["sum", "min", "max", "min_at", "max_at"] {
            assert_eq!(actual[key], expected[key], "{key}");
        }
        for index in 0..3 {
            let [actual, expected] =
                [actual, expected].map(|volume| volume["quantiles"][index].as_f64().unwrap());
            assert!((actual - expected).abs() < 1e-3, "{actual}; expected {expected}");
        }
    }
    let slices = read_json(&directory, "stats series.hdr --slices");
    assert_eq!((slices.as_array().unwrap().len(), slices[0].get("quantiles")), (8, None));
    let table = directory.run("stats series.hdr --quantiles 0.5 --device cpu");
    assert!(table.starts_with("volume") && table.contains("at x,y,z  nonzero"), "{table}");
    assert!(table.lines().next().unwrap().ends_with("q0.5"), "{table}");

    directory.run("histogram series.hdr out.safetensors --bins 4 --range -1024,0 --device cpu");
    let counts = directory.read_tensor("out.safetensors", "output");
    assert_eq!(counts.shape, [2, 4]);
    assert_eq!(json!(counts.values::<i32>()), expected["histogram"]);
}

#[test]
fn operators_use_z_axis_of_each_channel_of_stack() {
    let directory = create_directory();
    // The pages are `[Z, C]`, and each is filled with its index.
    let create_stack = |pages: &[u8]| {
        let values: Vec<u8> = pages.iter().flat_map(|&page| [page; 35]).collect();
        StoredTensor::new(Dtype::U8, &[pages.len() / 2, 2, 5, 7], &values)
    };
    for name in ["hyperstack.tif", "stack.ome.tif"] {
        directory.run(&format!("resize {name} out.tif --size 7x5x6 --filter nearest --device cpu"));
        assert_eq!(
            directory.decode("out.tif"),
            create_stack(&[0, 1, 0, 1, 2, 3, 2, 3, 4, 5, 4, 5])
        );
        directory.run("morph dilate out.tif out.tif --element box:1x1x3 --device cpu");
        assert_eq!(
            directory.decode("out.tif"),
            create_stack(&[0, 1, 2, 3, 2, 3, 4, 5, 4, 5, 4, 5])
        );
    }
    let channels = read_json(&directory, "stats hyperstack.tif --volume");
    assert_eq!([&channels[0]["sum"], &channels[1]["sum"]], [6.0 * 35.0, 9.0 * 35.0]);
    assert_eq!(channels[1]["max_at"], json!([0, 0, 2]));

    // Transparent pixels contribute no color.
    directory.run("resize rgba_stack.tif out.safetensors --size 2x1x1 --device cpu");
    let expected = StoredTensor::new(Dtype::U8, &[1, 4, 1, 2], &[0u8, 0, 200, 0, 0, 90, 128, 128]);
    assert_eq!(directory.read_tensor("out.safetensors", "output"), expected);
}

#[test]
fn resize_by_spacing_updates_calibration_of_tiff() {
    let directory = create_directory();
    // Their voxels are 0.25 × 0.25 × 2.5 µm.
    for (name, slice_count) in [("stack.tif", 24), ("zyx.ome.tif", 6)] {
        directory.run(&format!("resize {name} out.tif --spacing 0.5,1,1.25 --device cpu"));
        assert_eq!(directory.decode("out.tif").shape, [slice_count, 6, 12]);
        let mut decoder = directory.open_tiff("out.tif");
        let description = decoder.get_tag_ascii_string(Tag::ImageDescription).unwrap();
        for line in [format!("slices={slice_count}").as_str(), "unit=um", "spacing=1.25"] {
            assert!(description.lines().any(|actual| actual == line), "{description}");
        }
        let Ok(ifd::Value::Rational(numerator, denominator)) = decoder.get_tag(Tag::XResolution)
        else {
            panic!("expected a rational");
        };
        assert_eq!(f64::from(numerator) / f64::from(denominator), 2.0);
        directory.run(&format!("{COPY} out.tif out.nii"));
        assert_eq!(directory.read_volume("out.nii").1.pixdim[1..4], [0.5e-3, 1e-3, 1.25e-3]);
    }
}

#[test]
fn write_volume_of_three_slices_gives_gray_pages() {
    let directory = create_directory();
    directory.write_tensor("in", &StoredTensor::new(Dtype::U8, &[1, 1, 2], &[5u8, 6]));
    for commands in [
        &["resize in out.tif --size 2x1x3"][..],
        &["resize in in.nii --size 2x1x3", "morph open in.nii out.tif --element disc:0"],
    ] {
        for command in commands {
            directory.run(&format!("{command} --device cpu"));
        }
        let mut decoder = directory.open_tiff("out.tif");
        assert_eq!(decoder.colortype().unwrap(), tiff::ColorType::Gray(8));
        assert_eq!(directory.decode("out.tif").bytes, [5, 6, 5, 6, 5, 6]);
    }
}

#[test]
fn write_nifti_in_place_preserves_extensions_or_fails() {
    let directory = create_directory();
    let (expected, _) = directory.read_volume("extension.nii");
    directory.run(&format!("{COPY} extension.nii copy.nii"));
    assert!(!directory.contains_text("copy.nii", "Test comment"));
    directory.run(&format!("{COPY} extension.nii extension.nii"));
    assert!(directory.contains_text("extension.nii", "Test comment"));
    assert_eq!(directory.read_volume("extension.nii").0, expected);
    directory.assert_fails("resize extension.nii extension.nii --scale 2", 1, "header extensions");
}

#[test]
fn volume_commands_reject_invalid_input() {
    let directory = create_directory();
    directory.write("no_data.hdr", directory.read("series.hdr"));
    directory.write("no_header.img", directory.read("series.img"));
    directory.write("analyze.hdr", [&directory.read("series.hdr")[..344], &[0; 4]].concat());
    for (arguments, status, cause) in [
        ("stats nifti2.nii.gz", 1, "NIfTI-2 is not supported"),
        ("stats analyze.hdr", 1, "Analyze 7.5"),
        ("stats no_data.hdr", 1, "the .img file is missing"),
        ("stats no_header.img", 1, "the .hdr file"),
        ("stats channels.tif --volume", 1, "its pages are channels"),
        ("stats series.hdr --quantiles 50", 2, "from 0 to 1"),
        ("resize series.hdr out.hdr --scale 1", 1, "must end in .nii"),
        ("resize series.hdr out.nii --size 1x1x40000", 1, "at most 32767"),
        ("resize plain.png out.png --size 2x2x2", 1, "2 slices"),
        ("resize shaped.tif out.tif --spacing 1", 1, "no voxel size"),
        ("resize frames.tif out.tif --spacing 1", 1, "no spacing of its slices"),
        ("resize series.hdr out.nii --spacing 1,0,1", 2, "positive values"),
        ("morph open gray.npy out.nii --element ball:2mm", 1, "no voxel size"),
        ("morph open series.hdr out.nii --element ball:2.5", 2, "with a unit"),
        ("morph open series.hdr out.nii --element ball:1 --anchor 0,0", 1, "expected 3"),
    ] {
        directory.assert_fails(&format!("--device cpu {arguments}"), status, cause);
    }
}
