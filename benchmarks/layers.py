"""Single ops at the shapes of well-known networks, as graph code for either library."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.backends.graph_code import Library, Tensor
from benchmarks.models import EPSILON, Shape


class Case(NamedTuple):
    """`build(tf, *operands)` for operands of `shapes`, of which the first two get gradients."""

    build: Callable[..., Tensor]
    shapes: tuple[Shape, ...]


def _images(size: int, channels: int, batch: int = 8) -> Shape:
    return batch, size, size, channels


def _conv(images: Shape, window: int, features: int, stride: int = 1) -> Case:
    def build(tf: Library, x: Tensor, filter: Tensor) -> Tensor:
        return tf.nn.conv2d(x, filter, [1, stride, stride, 1], "SAME")

    return Case(build, (images, (window, window, images[3], features)))


def _transposed(images: Shape, window: int, features: int) -> Case:
    def build(tf: Library, x: Tensor, filter: Tensor) -> Tensor:
        doubled = _images(2 * images[1], features, images[0])
        return tf.nn.conv2d_transpose(x, filter, doubled, [1, 2, 2, 1])

    return Case(build, (images, (window, window, features, images[3])))


def _depthwise(images: Shape, window: int, stride: int = 1, times: int = 1, rate: int = 1) -> Case:
    def build(tf: Library, x: Tensor, filter: Tensor) -> Tensor:
        return tf.nn.depthwise_conv2d(x, filter, [1, stride, stride, 1], "SAME", [rate, rate])

    return Case(build, (images, (window, window, images[3], times)))


def _pool(kind: str, images: Shape, window: int, stride: int, padding: str = "SAME") -> Case:
    def build(tf: Library, x: Tensor) -> Tensor:
        pool = getattr(tf.nn, f"{kind}_pool")
        return pool(x, [1, window, window, 1], [1, stride, stride, 1], padding)

    return Case(build, (images,))


def _normalization(shape: Shape, axes: list[int]) -> Case:
    def build(tf: Library, x: Tensor, gain: Tensor, offset: Tensor) -> Tensor:
        mean, variance = tf.nn.moments(x, axes, keep_dims=True)
        return tf.nn.batch_normalization(x, mean, variance, offset, gain, EPSILON)

    return Case(build, (shape, shape[-1:], shape[-1:]))


def _product(first: Shape, second: Shape, transpose_b: bool = False) -> Case:
    return Case(lambda tf, a, b: tf.matmul(a, b, transpose_b=transpose_b), (first, second))


def _softmax(*shape: int) -> Case:
    return Case(lambda tf, x: tf.nn.softmax(x), (shape,))


CASES = {
    "LeNet 5x5, grey": _conv(_images(28, 1, 50), 5, 32),
    "LeNet 5x5": _conv(_images(14, 32, 50), 5, 64),
    "AlexNet 11x11 stride 4, RGB": _conv(_images(224, 3, 4), 11, 64, 4),
    "Inception 5x5": _conv(_images(28, 16), 5, 32),
    "VGG 3x3, RGB": _conv(_images(112, 3, 4), 3, 64),
    "VGG 3x3": _conv(_images(28, 256, 2), 3, 256),
    "CIFAR ResNet 3x3, thin": _conv(_images(32, 16, 32), 3, 16),
    "CIFAR ResNet 3x3": _conv(_images(16, 32, 32), 3, 32),
    "ResNet 7x7 stride 2, RGB": _conv(_images(224, 3, 4), 7, 64, 2),
    "ResNet 3x3, early": _conv(_images(56, 64), 3, 64),
    "ResNet 3x3, one image": _conv(_images(56, 64, 1), 3, 64),
    "ResNet 3x3, late": _conv(_images(7, 512), 3, 512),
    "ResNet 3x3 stride 2": _conv(_images(56, 64), 3, 128, 2),
    "ResNet 1x1, widening": _conv(_images(56, 64), 1, 256),
    "ResNet 1x1, narrowing": _conv(_images(14, 1024), 1, 256),
    "ResNet 1x1 stride 2": _conv(_images(28, 256), 1, 512, 2),
    "MobileNet 1x1": _conv(_images(112, 32, 4), 1, 16),
    "MobileNet depthwise, early": _depthwise(_images(112, 32, 4), 3),
    "MobileNet depthwise, late": _depthwise(_images(14, 512), 3),
    "MobileNet depthwise stride 2": _depthwise(_images(56, 128), 3, stride=2),
    "EfficientNet depthwise 5x5": _depthwise(_images(28, 240), 5),
    "EfficientNet depthwise 5x5 stride 2": _depthwise(_images(56, 144, 4), 5, stride=2),
    "ConvNeXt depthwise 7x7": _depthwise(_images(28, 192, 4), 7),
    "DeepLab depthwise, dilated": _depthwise(_images(33, 256, 4), 3, rate=2),
    "Inception depthwise 7x7 stride 2, RGB times 8": _depthwise(_images(112, 3), 7, 2, times=8),
    "Depthwise times 2": _depthwise(_images(32, 64), 3, times=2),
    "DCGAN transposed 5x5": _transposed(_images(8, 256, 16), 5, 128),
    "DCGAN transposed 4x4, to RGB": _transposed(_images(32, 64, 16), 4, 3),
    "U-Net transposed 2x2": _transposed(_images(28, 128), 2, 64),
    "LeNet max pooling": _pool("max", _images(28, 32, 50), 2, 2),
    "ResNet max pooling 3x3 stride 2": _pool("max", _images(112, 64, 4), 3, 2),
    "Inception max pooling 3x3": _pool("max", _images(28, 192), 3, 1),
    "YOLO max pooling 5x5": _pool("max", _images(20, 256), 5, 1),
    "Inception average pooling 3x3": _pool("avg", _images(35, 192), 3, 1),
    "DenseNet average pooling": _pool("avg", _images(56, 128), 2, 2),
    "ResNet global pooling": _pool("avg", _images(7, 2048, 16), 7, 1, "VALID"),
    "ResNet batch normalisation": _normalization(_images(56, 64), [0, 1, 2]),
    "BERT layer normalisation": _normalization((8, 128, 768), [2]),
    "BERT scores": _product((8, 12, 128, 64), (8, 12, 128, 64), transpose_b=True),
    "BERT mixing": _product((8, 12, 128, 128), (8, 12, 128, 64)),
    "BERT projection": _product((4, 128, 768), (768, 768)),
    "BERT softmax": _softmax(8, 12, 128, 128),
    "ImageNet softmax": _softmax(256, 1000),
    "Language model softmax": _softmax(64, 32_000),
}
