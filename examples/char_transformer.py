"""Train a small character-level transformer with Optax, then let it write.

The text is four lines by Shakespeare, short enough to learn by heart in seconds. Training is one
compiled step, and writing is one compiled loop.
"""

import numpy as np
import optax

import tensorstream_jax as ts

TEXT = """Shall I compare thee to a summer's day?
Thou art more lovely and more temperate:
Rough winds do shake the darling buds of May,
And summer's lease hath all too short a date.
"""
ALPHABET = sorted(set(TEXT))
CONTEXT, WIDTH, HEADS, BLOCKS = 16, 32, 2, 1
STEPS, BATCH_SIZE = 300, 16


def attention(x: ts.Tensor) -> ts.Tensor:
    """Each position takes a weighted mean of itself and those before it."""
    heads = ts.reshape(ts.layers.dense(x, 3 * WIDTH), [-1, CONTEXT, 3, HEADS, WIDTH // HEADS])
    queries, keys, values = ts.unstack(heads, axis=2)
    scores = ts.einsum("bqhd,bkhd->bhqk", queries, keys) / (WIDTH // HEADS) ** 0.5
    future = np.triu(np.full((CONTEXT, CONTEXT), -1e9), 1)
    mixed = ts.einsum("bhqk,bkhd->bqhd", ts.nn.softmax(scores + future), values)
    return ts.layers.dense(ts.reshape(mixed, [-1, CONTEXT, WIDTH]), WIDTH)


def transformer(characters: ts.Tensor) -> ts.Tensor:
    """For each of `[batch, CONTEXT]` characters, the logits of the next. Calls share weights."""
    with ts.variable_scope("transformer", reuse=True):
        x = ts.gather(ts.get_variable("characters", shape=[len(ALPHABET), WIDTH]), characters)
        x += ts.get_variable("positions", shape=[CONTEXT, WIDTH])
        for _ in range(BLOCKS):
            x += attention(ts.layers.layer_normalization(x))
            hidden = ts.layers.dense(ts.layers.layer_normalization(x), 2 * WIDTH, ts.nn.gelu)
            x += ts.layers.dense(hidden, WIDTH)
        return ts.layers.dense(ts.layers.layer_normalization(x), len(ALPHABET))


def continuation(prompt: np.ndarray, length: int) -> ts.Tensor:
    """The likeliest character after the prompt, then after that one, and so on."""

    def slide(window: ts.Tensor, _: ts.Tensor) -> ts.Tensor:
        likeliest = ts.argmax(transformer(window[None])[0, -1])
        return ts.concat([window[1:], [likeliest]], 0)

    return ts.scan(slide, ts.range(length), prompt)[:, -1]


def main() -> None:
    ts.set_random_seed(0)
    encoded = np.int32([ALPHABET.index(character) for character in TEXT])
    starts = ts.random_uniform([BATCH_SIZE, 1], dtype="int32", maxval=len(TEXT) - CONTEXT)
    windows = ts.gather(encoded, starts + ts.range(CONTEXT + 1))
    logits = transformer(windows[:, :-1])
    loss = ts.reduce_mean(ts.nn.sparse_softmax_cross_entropy_with_logits(windows[:, 1:], logits))
    adamw = optax.adamw(optax.cosine_decay_schedule(0.01, STEPS))
    step = ts.train.OptaxOptimizer(optax.chain(optax.clip_by_global_norm(1), adamw)).minimize(loss)
    writing = continuation(encoded[:CONTEXT], len(TEXT) - CONTEXT)

    with ts.session() as sess:
        sess.run(ts.global_variables_initializer())
        for count in range(1, STEPS + 1):
            _, value = sess.run(step, loss)
            if count % 50 == 0:
                print(f"step {count}: loss {value:.3f}")
        written = TEXT[:CONTEXT] + "".join(ALPHABET[index] for index in sess.run(writing))

    print(written)
    assert value < 0.5, "the model has not learned the text"
    assert written.splitlines()[0] == TEXT.splitlines()[0]


if __name__ == "__main__":
    main()
