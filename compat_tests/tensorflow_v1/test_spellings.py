"""The names in `tf.math`, `tf.linalg` and the like, most of which are other names for something."""

import inspect
from operator import attrgetter

import pytest

from compat_tests.tensorflow_v1.twins import on_both, ours

INITIALIZERS = """constant glorot_normal glorot_uniform ones orthogonal random_normal random_uniform
truncated_normal uniform_unit_scaling variance_scaling zeros global_variables local_variables
variables"""
RENAMED = {
    "math": {
        **{name: f"nn.{name}" for name in ["softmax", "log_softmax", "softplus", "softsign"]},
        **{name: f"nn.{name}" for name in ["top_k", "in_top_k", "l2_normalize", "zero_fraction"]},
        "divide_no_nan": "div_no_nan",
    },
    "linalg": {
        "band_part": "matrix_band_part",
        "det": "matrix_determinant",
        "diag": "matrix_diag",
        "diag_part": "matrix_diag_part",
        "eigh": "self_adjoint_eig",
        "inv": "matrix_inverse",
        "l2_normalize": "nn.l2_normalize",
        "solve": "matrix_solve",
        "tensor_diag": "diag",
        "tensor_diag_part": "diag_part",
        "transpose": "matrix_transpose",
        "triangular_solve": "matrix_triangular_solve",
    },
    "random": {
        "log_uniform_candidate_sampler": "nn.log_uniform_candidate_sampler",
        "normal": "random_normal",
        "shuffle": "random_shuffle",
        "uniform": "random_uniform",
        "uniform_candidate_sampler": "nn.uniform_candidate_sampler",
    },
    "initializers": {name: f"{name}_initializer" for name in INITIALIZERS.split()},
    "dtypes": {},
}


@pytest.mark.parametrize("module", RENAMED)
@on_both
def test_each_name_stands_for_the_same_function(tf, module):
    def behind(path):
        return inspect.unwrap(attrgetter(path)(tf))  # TensorFlow wraps its older names, to warn.

    names = getattr(ours, module).__all__
    others = {name: name for name in names if hasattr(ours, name) and name != "identity"}
    others |= RENAMED[module]
    return [name for name, other in others.items() if behind(f"{module}.{name}") is behind(other)]
