import io
import sys

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, check_op, run

Image = pytest.importorskip("PIL.Image")

RGB = np.uint8([[[10, 200, 30], [0, 0, 0]], [[255, 255, 255], [100, 50, 0]]])
RGBA = np.dstack([RGB, np.full((2, 2), 255, np.uint8)])


def file_of(pixels, format="PNG"):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format)
    return file.getvalue()


def pixels_of(contents):
    return np.asarray(Image.open(io.BytesIO(contents)))


@pytest.mark.parametrize(
    ("channels", "expected"),
    [(0, RGBA), (4, RGBA), (3, RGB), (1, np.uint8([[[124], [0]], [[255], [60]]]))],
)
def test_png_channels(channels, expected):
    check_op(
        lambda contents: ts.image.decode_png(contents, channels), file_of(RGB), expected=expected
    )


@pytest.mark.parametrize(
    ("pixels", "format"),
    [(RGB, "PNG"), (RGBA, "PNG"), (RGBA[..., ::3], "PNG"), (RGB[..., 0], "PNG"), (RGB, "BMP")],
)
def test_decode_image_gives_the_channels_of_the_file(pixels, format):
    check_op(ts.image.decode_image, file_of(pixels, format), expected=np.atleast_3d(pixels))


def test_decode_image_names_the_formats_that_it_reads():
    contents, cause = file_of(RGB, "TIFF"), "not a PNG or JPEG or BMP image"
    check_error(ts.image.decode_image, contents, match=cause, error=ts.InvalidArgumentError)


def test_decoded_pixels_keep_their_range_in_any_dtype():
    check_op(
        lambda c: ts.image.decode_png(c, 3, "float32") / 2,
        file_of(RGB),
        expected=np.float32(RGB) / 2,
    )
    check_op(
        lambda c: ts.image.decode_png(c, 1),
        file_of(np.uint16([[0x8000]])),
        expected=np.uint8([[[128]]]),
    )


def test_resampling_uses_half_pixel_centres():
    ramp = file_of(np.uint8([[0, 100]]))
    check_op(
        lambda c: ts.image.decode_png(c, 1, new_shape=[1, 4]),
        ramp,
        expected=np.uint8([[[0], [25], [75], [100]]]),
    )


def test_jpeg():
    colour, grey = file_of(RGB, "JPEG"), file_of(RGB[..., 0], "JPEG")
    check_op(ts.image.decode_jpeg, colour, expected=pixels_of(colour))
    check_op(ts.image.decode_jpeg, grey, expected=np.dstack([pixels_of(grey)] * 3))
    check_op(lambda c: ts.image.decode_jpeg(c, 1), grey, expected=pixels_of(grey)[..., None])
    check_error(lambda c: ts.image.decode_jpeg(c, 1), colour, match="colour JPEG")


@pytest.mark.parametrize("pixels", [RGB, RGBA, RGB[..., :1], np.uint16(RGB), RGB.tolist()])
def test_encode_png(pixels):
    assert_same(pixels_of(run(ts.image.encode_png(pixels, 9))), np.uint8(pixels).squeeze())


def test_encode_png_resamples():
    contents = run(ts.image.encode_png(RGB, new_shape=[2, 4], resample_method="nearest_neighbor"))
    assert_same(pixels_of(contents), RGB.repeat(2, 1))


def test_bad_contents():
    invalid = ts.InvalidArgumentError
    check_error(ts.image.decode_png, file_of(RGB, "JPEG"), match="not a PNG", error=invalid)
    check_error(ts.image.decode_png, file_of(RGB)[:45], match="cannot decode", error=invalid)
    check_error(ts.image.encode_png, np.uint16([[[256]]]), match="0 to 255", error=invalid)
    check_error(ts.image.encode_png, RGB[:0], match="no pixels", error=invalid)


def test_bad_options():
    check_error(lambda: ts.image.decode_png(b"", 2), match="channels must be")
    check_error(lambda: ts.image.decode_png(b"", new_shape=[3]), match="new_shape is")
    check_error(lambda: ts.image.encode_png(RGB, 10), match="compression is")
    check_error(lambda: ts.image.encode_png(RGB, resample_method="cubic"), match="resample_method")
    check_error(ts.image.encode_png, RGB[..., :2], match="1, 3 or 4 channels")
    check_error(ts.image.encode_png, np.float32(RGB), match="uint8 or uint16")


def test_without_pillow_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(ts.ImportError, match="pip install pillow"):
        ts.image.decode_png(b"")


def test_sixteen_bit_grey_keeps_its_transparency():
    file = io.BytesIO()
    Image.fromarray(np.uint16([[0x8000, 0x8001]])).save(file, "PNG", transparency=0x8000)
    pixels = run(ts.image.decode_png(file.getvalue()))
    assert_same(pixels, np.uint8([[[128, 128, 128, 0], [128, 128, 128, 255]]]))
