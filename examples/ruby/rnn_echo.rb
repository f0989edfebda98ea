# frozen_string_literal: true

# An unrolled recurrent network learns to repeat random bits three steps later.
# Run it with: tensorstream ruby rnn_echo.rb

require "tensor_stream"

BATCH = 8
LENGTH = 15
STATE = 8
DELAY = 3

ts = TensorStream
ts.set_random_seed(0)
random = Random.new(0)
streams = Array.new(BATCH) { Array.new(LENGTH * 400) { random.rand(2) } }
echoes = streams.map { |bits| ([0] * DELAY) + bits[0...-DELAY] }

inputs = ts.placeholder(:float32, shape: [BATCH, LENGTH])
labels = ts.placeholder(:int32, shape: [BATCH, LENGTH])
first_state = ts.placeholder(:float32, shape: [BATCH, STATE])
cell = ts.variable(ts.random_normal([STATE + 1, STATE], stddev: 0.3))
cell_bias = ts.variable(ts.zeros([STATE]))
head = ts.variable(ts.random_normal([STATE, 2], stddev: 0.3))

state = first_state
losses = ts.unstack(inputs, axis: 1).zip(ts.unstack(labels, axis: 1)).map do |bit, label|
  state = ts.tanh(ts.concat([ts.reshape(bit, [BATCH, 1]), state], 1).dot(cell) + cell_bias)
  ts.nn.sparse_softmax_cross_entropy_with_logits(labels: label, logits: state.dot(head))
end
loss = ts.reduce_mean(losses)
train = TensorStream::Train::AdagradOptimizer.new(0.3).minimize(loss)

ts.session do |sess|
  sess.run(ts.global_variables_initializer)
  carried = ts.zeros([BATCH, STATE]).eval
  history = Array.new(400) do |step|
    bits, echo = [streams, echoes].map { |rows| rows.map { |row| row[step * LENGTH, LENGTH] } }
    feed = { inputs => bits, labels => echo, first_state => carried }
    value, _, carried = sess.run([loss, train, state], feed_dict: feed)
    puts "step #{step}: loss #{value}" if (step % 100).zero?
    value
  end
  raise "the network has not learned the echo" unless history.last < 0.05
end
