# frozen_string_literal: true

# Fit a line, one point at a time. Run it with: tensorstream ruby linear_regression.rb

require "tensor_stream"

ts = TensorStream
random = Random.new(0)
inputs = Array.new(20) { random.rand(-1.0..1.0) }
targets = inputs.map { |input| (3 * input) + 2 + random.rand(-0.1..0.1) }

x = Float.placeholder
y = Float.placeholder
slope = 0.0.t.var(name: "slope")
offset = 0.0.t.var(name: "offset")
cost = ts.reduce_mean(((slope * x) + offset - y)**2)
train = TensorStream::Train::GradientDescentOptimizer.new(0.05).minimize(cost)

ts.session do |sess|
  sess.run(ts.global_variables_initializer)
  30.times do
    inputs.zip(targets) { |input, target| sess.run(train, feed_dict: { x => input, y => target }) }
  end
  error, a, b = sess.run(cost, slope, offset, feed_dict: { x => inputs, y => targets })
  puts format("y = %<a>.2f x + %<b>.2f, with a mean squared error of %<error>.4f", a: a, b: b,
                                                                                   error: error)
  raise "the line does not fit" unless error < 0.01
end
