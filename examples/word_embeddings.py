"""Skip-gram embeddings: words that appear in the same company end up close together."""

import itertools

import numpy as np

import tensorstream_jax as ts

# A sentence takes one word from each group of one topic.
TOPICS = [
    [("cats", "dogs", "foxes"), ("chase", "hunt", "smell"), ("mice", "birds", "rabbits")],
    [("cooks", "bakers", "chefs"), ("slice", "roast", "serve"), ("bread", "onions", "fish")],
]
GROUPS = [group for topic in TOPICS for group in topic]
WORDS = [word for group in GROUPS for word in group]


def word_pairs() -> np.ndarray:
    """The numbers of each two words that share a sentence, in both orders."""
    sentences = [words for topic in TOPICS for words in itertools.product(*topic)]
    numbered = [map(WORDS.index, words) for words in sentences]
    return np.array([pair for numbers in numbered for pair in itertools.permutations(numbers, 2)])


def main() -> None:
    ts.set_random_seed(0)
    word, neighbour = ts.placeholder("int32", [None]), ts.placeholder("int32", [None])
    table = ts.variable(ts.random_normal([len(WORDS), 8], stddev=0.1), name="embeddings")
    logits = ts.nn.embedding_lookup(table, word) @ ts.get_variable("output", shape=[8, len(WORDS)])
    losses = ts.nn.sparse_softmax_cross_entropy_with_logits(labels=neighbour, logits=logits)
    train_op = ts.train.AdagradOptimizer(0.5).minimize(ts.reduce_mean(losses))

    unit = ts.nn.l2_normalize(table, axis=1)
    closest = ts.argmax(ts.matmul(unit, unit, transpose_b=True) - 2 * ts.eye(len(WORDS)), axis=1)

    pairs = word_pairs()
    with ts.session() as sess:
        sess.run(ts.global_variables_initializer())
        ts.train.fit(
            sess, train_op, {word: pairs[:, 0], neighbour: pairs[:, 1]}, batch_size=36, epochs=50
        )
        matches = dict(zip(WORDS, np.take(WORDS, sess.run(closest))))

    for each, match in matches.items():
        print(f"{each} is most like {match}")
    learned = all(matches[each] in group for group in GROUPS for each in group)
    assert learned, "the model did not learn"


if __name__ == "__main__":
    main()
