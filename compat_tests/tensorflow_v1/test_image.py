"""`tf.image`."""

import io

import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import Static, Unnamed, on_both, raised

PHOTOS = np.random.default_rng(0).integers(0, 256, (2, 5, 4, 3), np.uint8)
FLOATS = np.float32(PHOTOS / 255)


def file_of(pixels, format):
    file = io.BytesIO()
    pytest.importorskip("PIL.Image").fromarray(pixels).save(file, format)
    return file.getvalue()


@pytest.mark.parametrize("pixels", [PHOTOS, FLOATS[0]], ids=["batch", "one"])
@on_both
def test_geometry(tf, pixels):
    x, image = tf.constant(pixels), tf.image
    named = [image.flip_left_right(x), image.flip_up_down(x), image.central_crop(x, 0.5)]
    others = [
        *[image.crop_to_bounding_box(x, 1, 0, 3, 2), image.pad_to_bounding_box(x, 1, 2, 7, 6)],
        *[image.resize_images(x, [3, 8], method) for method in range(4)],
        image.resize(x, (10, 10), image.ResizeMethod.BILINEAR, preserve_aspect_ratio=True),
        *[image.resize(x, [5, 4]), image.resize_image_with_crop_or_pad(x, 2, 7)],
        *[image.resize_with_crop_or_pad(x, 8, 1), image.transpose(x), image.transpose_image(x)],
    ]
    return named, Unnamed(others), tf.Session().run([image.rot90(x, k) for k in (0, 1, 2, -1)])


@on_both
def test_resizing_batches(tf):
    free = tf.placeholder(tf.float32, [None, None, None, 3])
    return [
        tf.image.resize_bilinear(PHOTOS, [2, 6], align_corners=True),
        tf.image.resize_nearest_neighbor(PHOTOS, [2, 6]),
        Static(tf.image.resize_images(free, [2, 6])),
        tf.Session().run(tf.image.central_crop(free, 0.5), {free: FLOATS}),
        Static(Unnamed(tf.image.resize_with_crop_or_pad(free, 2, 6))),
    ]


@pytest.mark.parametrize("pixels", [PHOTOS, FLOATS[0]], ids=["bytes", "floats"])
@on_both
def test_colours(tf, pixels):
    grey = tf.image.rgb_to_grayscale(pixels)
    dtypes = tf.uint8, tf.int16, tf.int8, tf.float32
    return [
        *[grey, tf.image.grayscale_to_rgb(grey), tf.image.per_image_standardization(pixels)],
        Unnamed([tf.image.convert_image_dtype(pixels, dtype) for dtype in dtypes]),
        Unnamed([tf.image.adjust_brightness(pixels, 0.3), tf.image.adjust_contrast(pixels, 1.7)]),
    ]


@on_both
def test_hue_and_saturation(tf):
    x, image = np.concatenate([FLOATS[0, 0], np.float32([[0] * 3, [0.5] * 3])])[None], tf.image
    changed = [image.adjust_hue(x, -0.3), image.adjust_saturation(x, 1.7)]
    drawn = [image.random_hue(PHOTOS, 0.2), image.random_saturation(PHOTOS, 0.5, 2)]
    return changed, image.rgb_to_hsv(x), image.hsv_to_rgb(x), Static(Unnamed(drawn))


@on_both(tolerance=0.05)
def test_random_changes(tf):
    tf.set_random_seed(1)
    x = np.float32([[[0], [1]], [[2], [3]]]) / 3
    changed = [
        *[tf.image.random_brightness(x, 0.5), tf.image.random_contrast(x, 0.5, 1.5)],
        *[tf.image.random_flip_left_right(x), tf.image.random_flip_up_down(x)],
        tf.image.random_crop(x, [1, 2, 1]),
    ]
    with tf.Session() as sess:
        runs = [sess.run(changed) for _ in range(200)]
    return Static(Unnamed(changed)), [[np.min(y, 0), np.max(y, 0)] for y in zip(*runs)]


@on_both
def test_files(tf):
    colour, grey = file_of(PHOTOS[0], "PNG"), file_of(PHOTOS[0, ..., 0], "PNG")
    jpeg = file_of(PHOTOS[0, ..., 0], "JPEG")
    return [
        [tf.image.decode_png(file, channels) for file in (colour, grey) for channels in (0, 1, 3)],
        tf.image.decode_jpeg(jpeg, 3, dct_method="INTEGER_ACCURATE"),
        tf.image.decode_png(tf.image.encode_png(PHOTOS[1]), 4),
        tf.Session().run(tf.image.decode_image(colour, dtype=tf.float32)),
    ]


@on_both
def test_a_dataset_reads_pictures_by_their_paths(tf, tmp_path):
    paths = [tmp_path / "a.png", tmp_path / "b.png"]
    for path, photo in zip(paths, PHOTOS):
        path.write_bytes(file_of(photo, "PNG"))
    names = tf.data.Dataset.from_tensor_slices(list(map(str, paths)))
    pictures = names.map(lambda name: tf.image.decode_png(tf.read_file(name), 3)).batch(2)
    with tf.Session() as sess:
        missing = raised(tf, sess.run, tf.io.read_file(str(tmp_path / "c.png")))
        batch = sess.run(pictures.make_one_shot_iterator().get_next())
    return batch, missing, tf.read_file(str(paths[0]))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda tf: tf.image.resize_images(FLOATS[0, 0], [2, 2]),
        lambda tf: tf.image.pad_to_bounding_box(FLOATS, 1, 0, 5, 4),
        lambda tf: tf.image.grayscale_to_rgb(tf.constant(FLOATS)),
        lambda tf: tf.image.per_image_standardization(FLOATS[0, 0]),
        lambda tf: tf.image.random_brightness(FLOATS, -1),
        lambda tf: tf.image.random_contrast(FLOATS, 2, 1),
        lambda tf: tf.image.random_hue(FLOATS, 0.6),
        lambda tf: tf.image.central_crop(FLOATS, 0),
        lambda tf: tf.Session().run(tf.image.decode_png(b"no picture")),
    ],
)
@on_both
def test_mistakes(tf, mistake):
    return raised(tf, mistake, tf)
