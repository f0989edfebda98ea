import inspect
from operator import attrgetter

import pytest

import tensorstream_jax as ts

# The parameters of the gem's calls, which ported code passes by position or by keyword.
SIGNATURES = {
    "session": "evaluator=None, thread_pool_class=None, log_device_placement=False, "
    "profile_enabled=False",
    "name_scope": "name, default_name=None, default=None, values=None",
    "variable_scope": "scope=None, default_name=None, reuse=None, initializer=None",
    "control_dependencies": "control_inputs",
    "device": "device_uri",
    "colocate_with": "op, ignore_existing=False",
    "get_collection": "name, options=None",
    "constant": "value, dtype=None, shape=None, internal=False, name='Const'",
    "convert_to_tensor": "value, dtype=None, name=None",
    "placeholder": "dtype, shape=None, …",
    "variable": "value, name=None, initializer=None, graph=None, dtype=None, trainable=True",
    "get_variable": "name, dtype=None, shape=None, initializer=None, trainable=True, "
    "collections=None, validate_shape=False",
    "assign": "ref, value, …",
    "zeros ones": "shape, dtype='float32', …",
    "fill": "dims, value, …",
    "zeros_like ones_like": "tensor, dtype=None, …",
    "eye": "num_rows, num_columns=None, dtype='float32', …",
    "range": "start=0, limit=0, delta=1, name='range', dtype=None, output_type='int32'",
    "random_uniform": "shape, name=None, dtype='float32', minval=0, maxval=1, seed=None",
    "random_normal truncated_normal": "shape, dtype='float32', mean=0.0, stddev=1.0, seed=None, …",
    "constant_initializer": "value, dtype=None, verify_shape=False",
    "glorot_uniform_initializer": "seed=None, dtype=None",
    "random_uniform_initializer": "minval=0, maxval=1, seed=None, dtype=None",
    "abs reciprocal identity invert_permutation sin rank nn.sigmoid": "input, …",
    "add max equal logical_and": "input_a, input_b, …",
    "add_n group": "inputs, …",
    "matmul": "input_a, input_b, transpose_a=False, transpose_b=False, …",
    "reduce_sum reduce_prod reduce_mean": "input_tensor, axis=None, keepdims=False, …",
    "reduce": "op, input, axis=None, keepdims=False, …",
    "argmax argmin": "input_a, axis=None, name=None, dimension=None, output_type='int32'",
    "top_k": "input, k=1, sorted=True, …",
    "cumprod": "x, axis=0, exclusive=False, reverse=False, …",
    "clip_by_norm": "tensor, clip_norm, axes=None, …",
    "cast": "input, dtype, …",
    "shape size": "input, name=None, out_type='int32'",
    "shape_n": "inputs, name=None, out_type='int32'",
    "reshape": "tensor, shape, …",
    "tile": "input, multiples, …",
    "transpose": "tensor, perm=None, name='transpose'",
    "expand_dims": "input, axis=None, …",
    "squeeze": "value, axis=(), …",
    "concat": "values, axis, name='concat'",
    "stack": "values, axis=0, name='stack'",
    "unstack": "value, num=None, axis=0, name='unstack'",
    "split": "value, num_or_size_splits, axis=0, num=None, name='split'",
    "slice": "input, start, size, …",
    "strided_slice": "input, _begin, _end, strides=None, …",
    "index": "tensor, sel, …",
    "gather": "params, indices, validate_indices=None, name=None, axis=0",
    "pad": "tensor, paddings, mode='CONSTANT', …",
    "dynamic_partition": "data, partitions, num_partitions, …",
    "dynamic_stitch": "indices, data, …",
    "setdiff1d": "x, y, index_dtype='int32', …",
    "where": "condition, true_t=None, false_t=None, …",
    "cond": "pred, true_fn, false_fn, …",
    "case": "pred_fn_pairs, default=None, exclusive=False, strict=False, …",
    "check_numerics": "tensor, message, …",
    "assert_equal": "x, y, data=None, summarize=None, message=None, …",
    "print": "input, data, message=None, …",
    "gradients": "tensor_ys, wrt_xs, name='gradients', stop_gradients=None",
    "nn.relu nn.relu6": "features, …",
    "nn.softmax": "logits, axis=None, …",
    "nn.log_softmax": "logits, axis=-1, …",
    "nn.dropout": "x, keep_prob, noise_shape=None, seed=None, …",
    "nn.conv2d": "input, filter, strides, padding, …",
    "nn.bias_add": "value, bias, data_format=None, …",
    "nn.embedding_lookup": "params, ids, partition_strategy='mod', name=None, "
    "validate_indices=True, max_norm=None",
    "math.l2_normalize": "x, axis=None, epsilon=1e-12, …",
    "image.decode_png image.decode_jpeg": "contents, channels=0, dtype='uint8', …, new_shape=None",
    "image.encode_png": "contents, compression=-1, …, new_shape=None, resample_method=None",
    "train.exponential_decay": "learning_rate, global_step, decay_steps, decay_rate, "
    "staircase=False, …",
    "train.Optimizer.minimize": "self, loss, var_list=None, grad_loss=None, global_step=None, …",
    "train.MomentumOptimizer": "learning_rate, momentum, use_nesterov=False",
    "train.AdamOptimizer": "learning_rate=0.001, beta1=0.9, beta2=0.999, epsilon=1e-08",
    "train.AdadeltaOptimizer": "learning_rate=0.001, rho=0.95, epsilon=1e-08",
    "train.AdagradOptimizer": "learning_rate, initial_accumulator_value=0.1",
    "train.RMSPropOptimizer": "learning_rate, decay=0.9, momentum=0.0, epsilon=1e-10, "
    "centered=False",
}


@pytest.mark.parametrize(("names", "expected"), SIGNATURES.items(), ids=list(SIGNATURES))
def test_a_call_begins_with_the_gems_parameters(names, expected):
    wanted = expected.replace("…", "name=None").split(", ")
    for name in names.split():
        parameters = inspect.signature(attrgetter(name)(ts)).parameters.values()
        assert [str(p.replace(annotation=p.empty)) for p in parameters][: len(wanted)] == wanted


def test_the_gems_other_names():
    assert (ts.NN, ts.Maths, ts.Images, ts.Train, ts.Trainer) == (
        ts.nn,
        ts.math,
        ts.image,
        ts.train,
        ts.train,
    )
    assert ts.version() == ts.__version__


def test_the_gems_evaluators_change_nothing():
    with ts.session(["opencl_evaluator", "ruby_evaluator"], thread_pool_class=object) as sess:
        assert sess.run(ts.add(1, 2)) == 3
