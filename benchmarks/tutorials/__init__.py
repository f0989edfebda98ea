"""Whole TensorFlow 1 programs in the style of the well-known tutorials, for either `tf`.

The tests compare what they return, and the benchmark times them from import to exit.
"""

from benchmarks.tutorials import classifiers, generative, sequences

PROGRAMS = {
    name: getattr(module, name)
    for module in (classifiers, generative, sequences)
    for name in module.__all__
}
