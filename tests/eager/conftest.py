import pytest

import tensorstream_jax as ts


@pytest.fixture
def eagerly(_fresh_default_graph):
    ts.enable_eager_execution()
