use crate::support::TestDirectory;

#[cfg(not(feature = "surf"))]
#[test]
fn surf_without_feature_names_the_feature() {
    TestDirectory::new().assert_fails("surf cat.jpg out.png", 1, "--features surf");
}

#[cfg(feature = "surf")]
#[test]
fn surf_matches_opencv_at_every_bit_depth() {
    use safetensors::Dtype;

    use crate::support::StoredTensor;

    let directory = TestDirectory::new();
    directory.write("8.png", include_bytes!("../../../../tests/fixtures/surf/coffee.png"));
    directory.write(
        "opencv.safetensors",
        include_bytes!("../../../../tests/fixtures/surf/coffee.extended.safetensors"),
    );
    directory.read_image("8.png").into_rgba16().save(directory.path("16.png")).unwrap();
    let gray = directory.read_image("8.png").into_luma8();
    let intensities: Vec<_> = gray.iter().map(|&intensity| f64::from(intensity)).collect();
    let shape = [gray.height(), gray.width()].map(|side| side as usize);
    directory.write_tensor("f64.safetensors", &StoredTensor::new(Dtype::F64, &shape, &intensities));
    for device in crate::support::list_devices() {
        for input in ["8.png", "16.png", "f64.safetensors --range 0,255"] {
            let options = format!("--device {device} --threshold 400 --extended");
            directory.run(&format!("surf {input} out.safetensors {options}"));
            for name in
                ["x", "y", "size", "angle", "response", "octave", "laplacian", "descriptors"]
            {
                let [actual, reference] = ["out.safetensors", "opencv.safetensors"]
                    .map(|file| directory.read_tensor(file, name));
                assert_eq!((actual.dtype, &actual.shape), (reference.dtype, &reference.shape));
                let [actual, reference] = [actual, reference].map(|stored| match stored.dtype {
                    Dtype::F32 => stored.values::<f32>(),
                    _ => stored.values::<i32>().into_iter().map(|value| value as f32).collect(),
                });
                let is_mismatch = |(a, b): &(&f32, &f32)| (*a - *b).abs() > 0.01 + 1e-4 * b.abs();
                let mismatch_count = actual.iter().zip(&reference).filter(is_mismatch).count();
                assert!(
                    mismatch_count <= actual.len() / 100,
                    "{device}, {input}: {mismatch_count} of {name}"
                );
            }
        }
    }
}

#[cfg(feature = "surf")]
#[test]
fn surf_draws_keypoints_and_accepts_blank_image() {
    let directory = TestDirectory::new();
    directory.run("surf cat.jpg out.png --max-features 20");
    let drawn = directory.read_image("out.png").into_rgb8();
    assert!((500..9000).contains(&drawn.pixels().filter(|pixel| pixel[0] != pixel[2]).count()));
    image::GrayImage::new(30, 20).save(directory.path("blank.png")).unwrap();
    directory.run("surf blank.png out.safetensors");
    assert_eq!(directory.read_tensor("out.safetensors", "descriptors").shape, [0, 64]);
    directory.assert_fails("surf cat.jpg out.png --threshold -1", 1, "threshold");
}
