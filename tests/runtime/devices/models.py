"""A model whose state is mostly large variables, and a way to see what each device holds."""

import collections

import jax
import numpy as np

import tensorstream_jax as ts
from tensorstream_jax._graph.variable import cell_of

WIDTH = 96


def wide_model(optimizer=None, first=0):
    """Its second layer starts from NumPy's numbers, seeded with `first`."""
    ts.reset_default_graph()
    ts.set_random_seed(0)
    words = ts.placeholder("int32", [None], name="words")
    labels = ts.placeholder("int32", [None], name="labels")
    table = ts.get_variable("table", shape=[401, WIDTH])
    start = np.random.default_rng(first).normal(0, 0.1, (WIDTH, 2 * WIDTH)).astype("f")
    hidden = ts.tanh(ts.nn.embedding_lookup(table, words) @ ts.variable(start, name="w"))
    logits = ts.layers.dense(ts.nn.dropout(hidden, 0.8), 24, name="top")
    loss = ts.reduce_mean(ts.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
    optimizer = optimizer or ts.train.AdamOptimizer(0.01, epsilon=1e-3)
    return loss, optimizer.minimize(loss, global_step=ts.train.create_global_step())


def batches(steps, rows):
    random = np.random.default_rng(1)
    return {
        "words": random.integers(0, 401, (steps, rows)),
        "labels": random.integers(0, 24, (steps, rows)),
    }


def each_step(feeds):
    return [dict(zip(feeds, rows)) for rows in zip(*feeds.values())]


def values():
    return {variable.name: variable.read_value() for variable in ts.global_variables()}


def shard_shapes():
    arrays = {variable.name: cell_of(variable).value for variable in ts.global_variables()}
    return {name: array.sharding.shard_shape(array.shape) for name, array in arrays.items()}


def largest_share(before=()):
    """Of the state's size, how much the fullest device holds in any arrays not among `before`."""
    known, buffers = set(map(id, before)), {}
    for array in jax.live_arrays():
        for shard in array.addressable_shards if id(array) not in known else ():
            buffers[shard.device, shard.data.unsafe_buffer_pointer()] = shard.data.nbytes
    for array in before:
        for shard in () if array.is_deleted() else array.addressable_shards:
            buffers.pop((shard.device, shard.data.unsafe_buffer_pointer()), None)
    held = collections.Counter()
    for (device, _), size in buffers.items():
        held[device] += size
    return max(held.values()) / sum(cell_of(v).value.nbytes for v in ts.global_variables())
