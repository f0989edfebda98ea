"""What TensorBoard is given."""

import tempfile
from pathlib import Path

from compat_tests.tensorflow_v1.twins import Static, numbers, on_both, theirs


def contents(summary):
    """An image's encoding and a histogram's sums may differ in their last bits."""
    return [
        (item.tag, item.simple_value, list(item.histo.bucket), item.image.height)
        for item in summary.value
    ]


@on_both
def test_summaries(tf):
    nothing, x = tf.summary.merge_all(), tf.placeholder(tf.float32, [None, 4, 4, 1])
    with tf.name_scope("layer"):
        made = [tf.summary.scalar("the loss", tf.reduce_max(x)) for _ in range(2)]
        made.append(tf.summary.scalar("count", 3, family="main"))
    made += [tf.summary.histogram("w:0", x), tf.summary.image("input", x, 2)]
    made += [tf.summary.scalar("apart", 1.0, ["other"])]
    merged = [tf.summary.merge_all(), tf.summary.merge(made[-2:]), tf.summary.merge_all("other")]
    with tempfile.TemporaryDirectory() as folder, tf.Session() as sess:
        writer = tf.summary.FileWriter(f"{folder}/logs", sess.graph)
        for step, summary in enumerate(sess.run(merged, {x: numbers(3, 4, 4, 1)})):
            writer.add_summary(summary, step)
        own = tf.Summary(value=[tf.Summary.Value(tag="own", simple_value=0)])
        own.value.add(tag="counts", histo=tf.HistogramProto(bucket=[2], bucket_limit=[1]))
        own.value.add(tag="picture", image=tf.Summary.Image(height=3))
        writer.add_summary(own, 7)
        writer.close()
        (path,) = Path(writer.get_logdir()).iterdir()
        events = list(theirs.train.summary_iterator(str(path)))
    written = [(event.step, contents(event.summary)) for event in events if event.summary.value]
    return nothing, Static([made, merged]), written, any(event.graph_def for event in events)
