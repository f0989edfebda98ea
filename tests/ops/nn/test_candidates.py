import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, run

SAMPLERS = {
    ts.nn.uniform_candidate_sampler: np.full(6, 1 / 6),
    ts.nn.log_uniform_candidate_sampler: np.diff(np.log(np.arange(1, 8))) / np.log(7),
}
ALL_CLASSES = np.arange(6).reshape(3, 2)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_draws_with_repeats(sampler):
    drawn, true_counts, counts = run(sampler(ALL_CLASSES, 2, 20_000, False, 6, seed=1))
    expected = np.float32(20_000 * SAMPLERS[sampler])
    assert drawn.dtype == np.int64
    np.testing.assert_allclose(np.bincount(drawn), expected, rtol=0.08)
    assert_same([true_counts, counts], [expected[ALL_CLASSES], expected[drawn]])


def one_at_a_time(random, probabilities, count):
    """The first `count` distinct classes of a long run of draws, and the draws that they took."""
    draws = random.choice(len(probabilities), 400, p=probabilities)
    firsts = np.sort(np.unique(draws, return_index=True)[1])[:count]
    return *draws[firsts], firsts[-1] + 1


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_unique_draws_are_those_of_one_at_a_time(sampler, sess):
    p, random = SAMPLERS[sampler], np.random.default_rng(0)
    sample = sampler([[0]], 1, 5, True, 6, seed=1)
    drawn, counts, _ = map(np.array, zip(*(sess.run(sample) for _ in range(2000))))
    assert all(len(set(row)) == 5 for row in drawn)
    is_lucky = np.isclose(counts.ravel(), 5 * p[0])
    tries = np.where(is_lucky, 5, np.log1p(-counts.ravel().clip(0, 0.9999)) / np.log1p(-p[0]))
    reference = np.array([one_at_a_time(random, p, 5) for _ in range(2000)])
    np.testing.assert_allclose(drawn.mean(0), reference[:, :5].mean(0), atol=0.2)
    np.testing.assert_allclose(tries.clip(0, 20).mean(), reference[:, 5].clip(0, 20).mean(), 0.05)


def test_all_classes_can_be_drawn_eagerly():
    ts.enable_eager_execution()
    drawn = ts.nn.log_uniform_candidate_sampler([[0]], 1, 100, True, 100)[0]
    assert sorted(np.asarray(drawn)) == list(range(100))


def test_errors():
    sample = ts.nn.uniform_candidate_sampler
    with pytest.raises(ts.ValueError, match="cannot draw 7 distinct classes out of 6"):
        sample([[0]], 1, 7, True, 6)
    with pytest.raises(ts.ValueError, match=r"need shape \[batch, num_true\]"):
        sample([0, 1], 1, 2, True, 6)
    with pytest.raises(ts.InvalidArgumentError, match=r"class 6 is not in \[0, 6\)"):
        run(sample([[6]], 1, 2, True, 6))
