use ndarray::{Array3, ArrayD, Axis, Ix3, s};
use nifti::writer::WriterOptions;
use nifti::{Endianness, NiftiHeader};
use safetensors::Dtype;

use crate::support::{TestDirectory, list_devices};

const FAST_OPTIONS: &str = "-s 3.5 -d 0.4 -t 2 --scale-initial-sphere 0.7";

fn create_directory_with_brain() -> TestDirectory {
    let directory = TestDirectory::new();
    directory
        .write("brain.nii.gz", include_bytes!("../../../../tests/fixtures/levelset/mni_t1.nii.gz"));
    directory.write(
        "cmtk.nii.gz",
        include_bytes!("../../../../tests/fixtures/levelset/mni_t1.fast.phi.nii.gz"),
    );
    directory
}

impl TestDirectory {
    fn write_volume(&self, name: &str, voxels: ArrayD<f32>, header: &NiftiHeader) {
        let intensities = voxels.reversed_axes().as_standard_layout().mapv(|value| value as i16);
        let writer = WriterOptions::new(self.path(name)).reference_header(header);
        writer.write_nifti(&intensities.t()).unwrap();
    }

    fn patch_file(&self, name: &str, offset: usize, bytes: &[u8]) {
        let mut file = self.read(name);
        file[offset..][..bytes.len()].copy_from_slice(bytes);
        self.write(name, file);
    }
}

fn compute_max_difference(a: &ArrayD<f32>, b: &ArrayD<f32>) -> f32 {
    (a - b).fold(0.0, |maximum, difference| difference.abs().max(maximum))
}

#[test]
fn segment_brain_matches_cmtk_and_preserves_geometry() {
    let directory = create_directory_with_brain();
    let ((_, input_header), (expected, _)) =
        (directory.read_volume("brain.nii.gz"), directory.read_volume("cmtk.nii.gz"));
    for device in list_devices() {
        directory
            .run(&format!("--device {device} segment {FAST_OPTIONS} brain.nii.gz sub-1.phi.nii"));
        let (phi, header) = directory.read_volume("sub-1.phi.nii");
        assert!(compute_max_difference(&phi, &expected) < 1e-3, "{device}");
        assert_eq!((header.pixdim, header.srow_x), (input_header.pixdim, input_header.srow_x));
    }
    directory
        .run(&format!("segment {FAST_OPTIONS} -b brain.nii.gz mask.nii.gz --preview preview.png"));
    let (mask, header) = directory.read_volume("mask.nii.gz");
    assert_eq!((header.bitpix, mask.sum()), (8, 166_387.0));
    // Voxels of 2 × 2 × 3 mm, with the longest side of 234 mm as 512 pixels.
    let preview = directory.read_image("preview.png").into_rgb8();
    assert_eq!(preview.dimensions(), (433 + 8 + 433 + 8 + 512, 512));
    assert!(
        (3000..20_000).contains(&preview.pixels().filter(|pixel| pixel[0] != pixel[2]).count())
    );
}

#[test]
fn segment_result_is_independent_of_nifti_encoding() {
    let directory = create_directory_with_brain();
    // With even sides, the center voxel depends on the orientation.
    let brain =
        directory.read_volume("brain.nii.gz").0.slice_move(s![1..;3, ..114;3, 1..;2]).into_dyn();
    let brain = brain.slice_move(s![..32, .., ..30]).into_dyn();
    let plain =
        NiftiHeader { pixdim: [1.0, 2.0, 1.5, 3.0, 1.0, 1.0, 1.0, 1.0], ..Default::default() };
    let segment = |voxels, header: &NiftiHeader, patch: &[u8]| {
        directory.write_volume("in.nii", voxels, header);
        directory.patch_file("in.nii", 112, patch);
        directory.run("--device cpu segment -n 4 in.nii out.nii.gz");
        directory.read_volume("out.nii.gz").0
    };
    let expected = segment(brain.clone(), &plain, &[]);

    let writer = WriterOptions::new(directory.path("in.nii")).reference_header(&plain);
    let stored = brain.t().as_standard_layout().into_owned().reversed_axes();
    let writes: [&dyn Fn() -> nifti::Result<()>; 4] = [
        &|| writer.write_nifti(&stored),
        &|| writer.write_nifti(&stored.mapv(f64::from)),
        &|| writer.write_nifti(&stored.mapv(|intensity| intensity as u16)),
        &|| writer.write_nifti(&stored.mapv(|intensity| intensity as i32)),
    ];
    for write in writes {
        write().unwrap();
        directory.run("--device cpu segment -n 4 in.nii out.nii");
        assert_eq!(directory.read_volume("out.nii").0, expected);
    }

    let big_endian = NiftiHeader { endianness: Endianness::Big, ..plain.clone() };
    assert_eq!(segment(brain.clone(), &big_endian, &[]), expected);
    let microns =
        NiftiHeader { xyzt_units: 3, pixdim: plain.pixdim.map(|h| h * 1e3), ..plain.clone() };
    assert_eq!(segment(brain.clone(), &microns, &[]), expected);
    assert_eq!(segment(brain.clone(), &plain, bytemuck::bytes_of(&[f32::NAN; 2])), expected);
    let scaled = segment(&brain * -2.0 + 10.0, &plain, bytemuck::bytes_of(&[-0.5f32, 5.0]));
    assert_eq!(scaled, expected);
    directory.patch_file("in.nii", 72, &[0; 2]);
    directory.write("decompressed.nii.gz", directory.read("in.nii"));
    directory.run("--device cpu segment -n 4 decompressed.nii.gz out.nii");
    assert_eq!(directory.read_volume("out.nii").0, expected);
    let four_axes = segment(brain.clone().insert_axis(Axis(3)), &plain, &[]);
    assert_eq!(four_axes.remove_axis(Axis(3)), expected);

    // The stored axes point posterior, inferior and right.
    let reorient = |volume: &ArrayD<f32>| -> Array3<f32> {
        let volume = volume.view().into_dimensionality::<Ix3>().unwrap();
        volume.permuted_axes([1, 2, 0]).slice_move(s![..;-1, ..;-1, ..]).to_owned()
    };
    let reoriented =
        NiftiHeader { pixdim: [1.0, 1.5, 3.0, 2.0, 1.0, 1.0, 1.0, 1.0], ..plain.clone() };
    let by_matrix = NiftiHeader {
        qform_code: 0,
        srow_x: [0.0, 0.0, 2.0, 0.0],
        srow_y: [-1.5, 0.0, 0.0, 0.0],
        srow_z: [0.0, -3.0, 0.0, 0.0],
        ..reoriented.clone()
    };
    let by_quaternion =
        NiftiHeader { quatern_b: -0.5, quatern_c: 0.5, quatern_d: -0.5, ..reoriented };
    for header in [by_matrix, by_quaternion] {
        assert_eq!(
            segment(reorient(&brain).into_dyn(), &header, &[]),
            reorient(&expected).into_dyn()
        );
        let get_geometry = |header: &NiftiHeader| {
            let quaternion = [header.quatern_b, header.quatern_c, header.quatern_d];
            (
                header.pixdim,
                header.qform_code,
                quaternion,
                header.sform_code,
                [header.srow_x, header.srow_y, header.srow_z],
            )
        };
        assert_eq!(get_geometry(&directory.read_volume("out.nii.gz").1), get_geometry(&header));
    }
}

#[test]
fn segment_image_writes_mask_or_tensor() {
    let directory = TestDirectory::new();
    let is_foreground = |x: u32, y: u32| (10..50).contains(&x) && (8..30).contains(&y);
    let image =
        image::RgbImage::from_fn(64, 40, |x, y| [0, 200 * is_foreground(x, y) as u8, 9].into());
    image.save(directory.path("box.png")).unwrap();
    directory.run("segment -s 0 -f box.png mask.png --preview preview.png");
    let mask = directory.read_image("mask.png").into_luma8();
    assert!(
        mask.enumerate_pixels().all(|(x, y, pixel)| pixel[0] == 255 * is_foreground(x, y) as u8)
    );
    assert_eq!(directory.read_image("preview.png").into_rgb8().dimensions(), (512, 320));
    directory.run("segment -s 0 -f -b box.png mask.nii");
    directory.run("segment -s 0 -f mask.nii again.png");
    assert_eq!(directory.read_image("again.png").into_luma8(), mask);
    let axial = directory.read_volume("mask.nii").0.slice_move(s![.., ..;-1, 0]).into_dyn();
    for axis in [0, 1] {
        directory.write_volume(
            "upright.nii",
            axial.clone().insert_axis(Axis(axis)),
            &Default::default(),
        );
        directory.run("segment -s 0 -f upright.nii again.png");
        assert_eq!(directory.read_image("again.png").into_luma8(), mask);
    }
    directory.run("segment box.png phi.safetensors");
    let phi = directory.read_tensor("phi.safetensors", "output");
    assert_eq!((phi.dtype, phi.shape), (Dtype::F32, vec![1, 40, 64]));
}

#[test]
fn segment_rejects_invalid_input_and_keeps_output() {
    let directory = create_directory_with_brain();
    let header = &NiftiHeader::default();
    directory.write_volume("series.nii", ArrayD::zeros(vec![4, 4, 4, 2]), header);
    for name in ["flat.nii", "huge.nii", "zero_spacing.nii"] {
        directory.write_volume(name, ArrayD::zeros(vec![8, 8, 8]), header);
    }
    directory.patch_file("huge.nii", 42, bytemuck::bytes_of(&[30_000u16; 3]));
    directory.patch_file("zero_spacing.nii", 80, &[0; 4]);
    directory.write("short.nii", &directory.read("flat.nii")[..500]);
    let mut compressed = directory.read("brain.nii.gz");
    directory.write("short.nii.gz", &compressed[..50_000]);
    *compressed.iter_mut().nth_back(6).unwrap() ^= 1;
    directory.write("corrupt.nii.gz", compressed);
    directory.write("text.nii", "a note");
    directory.write("out.nii", "kept");
    for (arguments, cause) in [
        ("series.nii", "time series"),
        ("huge.nii", "2^31 voxels"),
        ("zero_spacing.nii", "voxel spacing"),
        ("short.nii", "truncated"),
        ("short.nii.gz", "truncated"),
        ("corrupt.nii.gz", "corrupt or"),
        ("text.nii", "NIfTI-1 header"),
        ("flat.nii", "empty foreground"),
        ("-t 0.5 brain.nii.gz", "threshold"),
        ("-s 90 brain.nii.gz", "spacing of 2x2x3"),
        ("-d -1 brain.nii.gz", "delta"),
    ] {
        directory.assert_fails(&format!("--device cpu segment {arguments} out.nii"), 1, cause);
    }
    directory.assert_fails("segment brain.nii.gz out.png", 1, "63 slices");
    directory.assert_fails("segment cat.jpg out.png --preview ./out.png", 1, "the same file");
    directory.assert_fails("segment cat.jpg out.nii --preview ./cat.jpg", 1, "the same file");
    // The image is blank, so this error shows that the size is checked before the segmentation.
    image::GrayImage::new(40_000, 2).save(directory.path("strip.png")).unwrap();
    directory.assert_fails("segment strip.png out.nii", 1, "at most 32767");
    directory.assert_fails(
        "segment cat.jpg nowhere/out.nii --preview preview.png",
        1,
        "its directory",
    );
    assert!(directory.read("out.nii") == b"kept" && !directory.path("preview.png").exists());
}
