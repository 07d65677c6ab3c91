//! Size limits and allocation failures.

use std::fs::File;

use tiff::encoder::TiffEncoder;
use tiff::tags::Tag;

use crate::support::{COPY, TestDirectory};

#[test]
fn read_rejects_header_above_pixel_limit() {
    let directory = TestDirectory::new();
    let mut jpeg = directory.read("rotated.jpg");
    let frame_offset = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    jpeg[frame_offset + 5..frame_offset + 9].fill(0xf0);
    let mut gif = directory.read("palette.gif");
    gif[6..10].fill(0xf0);
    let mut png = Vec::new();
    drop(png::Encoder::new(&mut png, 61_680, 61_680).write_header().unwrap());
    for bytes in [jpeg, gif, png, b"P5 61680 61680 255 ".into()] {
        directory.write("huge", bytes);
        directory.assert_fails(&format!("{COPY} huge out.png"), 1, "61680x61680");
    }
}

#[test]
fn read_rejects_stack_above_decoded_size_limit() {
    let directory = TestDirectory::new();
    let mut encoder = TiffEncoder::new(File::create(directory.path("bomb.tif")).unwrap()).unwrap();
    for _ in 0..17 {
        let mut page = encoder.image_directory().unwrap();
        for (tag, value) in [
            (Tag::ImageWidth, 16_384u16),
            (Tag::ImageLength, 16_384),
            (Tag::BitsPerSample, 8),
            (Tag::PhotometricInterpretation, 1),
            (Tag::StripOffsets, 8),
            (Tag::StripByteCounts, 1),
        ] {
            page.write_tag(tag, value).unwrap();
        }
        page.finish().unwrap();
    }
    directory.assert_fails("stats bomb.tif", 1, "17 pages decode to 4563402752 bytes");
}

#[cfg(target_os = "linux")]
mod memory {
    use super::*;
    use crate::support::assert_failure;

    /// 6 GB of address space. Each thread reserves some, so their number is limited too.
    const MEMORY_LIMIT: &str = "ulimit -v 6000000; export RAYON_NUM_THREADS=2";

    #[test]
    fn read_above_memory_limit_fails_with_message() {
        let directory = TestDirectory::new();
        let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (100000, 80000)}\n";
        let prefix =
            [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()];
        directory.write("large.npy", prefix.concat());
        // The file is sparse, so it takes no disk space.
        let file = File::options().append(true).open(directory.path("large.npy")).unwrap();
        file.set_len(file.metadata().unwrap().len() + 8_000_000_000).unwrap();
        let output = directory.run_in_shell(MEMORY_LIMIT, "stats large.npy --device cpu");
        assert_failure(&output, 1, "out of memory: cannot allocate 8000000000 bytes");
    }

    #[test]
    fn resize_above_memory_limit_fails_with_message() {
        let directory = TestDirectory::new();
        for (input, size) in [("plain.png", "60000x60000"), ("gray_alpha.tif", "20000x20000")] {
            let arguments = format!("resize {input} out.safetensors --size {size} --device cpu");
            assert_failure(&directory.run_in_shell(MEMORY_LIMIT, &arguments), 1, "allocate");
        }
        assert!(!directory.path("out.safetensors").exists());
    }
}
