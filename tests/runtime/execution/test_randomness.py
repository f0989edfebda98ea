import pytest

import tensorstream_jax as ts


def draws(op, count=3):
    sess = ts.session()
    return [float(sess.run(op)) for _ in range(count)]


@pytest.mark.parametrize(
    ("graph_seed", "op_seed"), [(1, None), (None, 2), (1, 2), (0, None), (None, 0)]
)
def test_a_seed_makes_each_session_replay_one_sequence(graph_seed, op_seed):
    ts.set_random_seed(graph_seed)
    op = ts.random_normal([], seed=op_seed)
    assert draws(op) == draws(op)
    assert len(set(draws(op))) == 3


def test_without_a_seed_draws_are_fresh():
    op = ts.random_normal([])
    assert draws(op) != draws(op)


def test_ops_differ_unless_they_share_a_seed():
    ts.set_random_seed(1)
    assert draws(ts.random_normal([])) != draws(ts.random_normal([]))
    assert draws(ts.random_normal([], seed=5)) == draws(ts.random_normal([], seed=5))


def test_draws_do_not_depend_on_what_else_is_run(sess):
    ts.set_random_seed(1)
    a, b = ts.random_normal([]), ts.random_normal([])
    mixed = [sess.run(a, b)[1], sess.run(a), sess.run(b), sess.run(b, a)[0]]
    assert [mixed[0], *mixed[2:]] == pytest.approx(draws(b))


def test_a_failed_run_draws_nothing(sess):
    op, n = ts.random_normal([], seed=1), ts.placeholder("int32", [])
    fetches = [op, 1 / n]
    first = sess.run(fetches, {n: 1})[0]
    with pytest.raises(ts.InvalidArgumentError):
        sess.run(fetches, {n: 0})
    assert [first, sess.run(fetches, {n: 1})[0]] == pytest.approx(draws(op, 2))
