//! Validation, serialization and shapes.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::Method;
use burn_imgproc::prelude::*;

use crate::support::devices;

#[test]
fn morph_names_invalid_argument() {
    let device = &devices()[0].1;
    let square = || MorphOptions::new(Element::rect([3, 3]));
    let stripes = Element::mask([129, 256], (0..129 * 256).map(|index| index % 2 == 0));
    for (options, expected_start) in [
        (Element::rect([0, 3]).into(), "`element` is 0 high and 3 wide"),
        (Element::disc(usize::MAX).into(), "`element` is 18446744073709551615 high"),
        (Element::rect([3, 3]).anchor([1, 3]).into(), "`anchor` is at row 1 and column 3"),
        (Element::mask([2, 2], [false; 4]).into(), "`element` is empty"),
        (Element::mask([2, 2], [true; 3]).into(), "the length of `entries` is 3"),
        (stripes.into(), "the number of horizontal runs of nonzero entries in `element` is 16512"),
        (square().iterations(4097), "`iterations` is 4097"),
        (square().region([2, 2], [3, 1]), "`region` is size [3, 1] at origin [2, 2]"),
        (square().border(Border::Constant(f64::NAN)), "the constant of `border` is NaN"),
        (MorphOptions::new(Element::disc(2)).method(Method::Lines), "`method` is Lines"),
        (MorphOptions::new(Element::disc(64)).method(Method::Registers), "`method` is Registers"),
        (
            MorphOptions::new(Element::mask([1, 3], [true, false, true]))
                .method(Method::NestedChords),
            "`method` is NestedChords",
        ),
    ] {
        let image = Tensor::<2, Int>::zeros([4, 4], (device, DType::U8));
        let error = Morph::new(Operation::Open, options).try_forward(image).unwrap_err();
        assert!(error.to_string().starts_with(expected_start), "{error}");
    }
    let labels = Tensor::<2, Int>::zeros([4, 4], (device, DType::I64));
    let error = Morph::new(Operation::Open, square()).try_forward(labels).unwrap_err();
    assert!(error.argument().contains("dtype"), "{error}");
}

#[test]
fn morph_rejects_disc_above_255_only_if_tensor_requires_gradient() {
    let morph = Morph::new(Operation::Dilate, Element::disc(128));
    let image = Tensor::<2>::ones([2, 2], &devices()[0].1.clone().autodiff());
    assert_eq!(morph.forward(image.clone()).sum().into_scalar::<f32>(), 4.0);
    let message = morph.try_forward(image.require_grad()).unwrap_err().to_string();
    assert!(
        message.contains("is 257 × 257") && message.contains("requires a gradient"),
        "{message}"
    );
}

#[test]
fn morph_round_trips_through_json() {
    let options = MorphOptions::new(Element::disc(2)).border(Border::Constant(0.5));
    let morph = Morph::new(Operation::Close, options);
    let json = serde_json::to_string(&morph).unwrap();
    assert_eq!(serde_json::from_str::<Morph>(&json).unwrap(), morph);
}

#[test]
fn morph_keeps_shape_of_empty_batch() {
    for (_, device) in devices() {
        let output = Tensor::<5>::zeros([2, 0, 3, 4, 5], device).close(Element::disc(2));
        assert_eq!(output.dims(), [2, 0, 3, 4, 5]);
    }
}
