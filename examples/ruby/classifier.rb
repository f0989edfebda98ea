# frozen_string_literal: true

# Tell three spirals apart, then save, restore and freeze the model.
# Run it with: tensorstream ruby classifier.rb [FOLDER]

require "tmpdir"
require "tensor_stream"
require "tensor_stream/utils/freezer"

ts = TensorStream
folder = ARGV.first || Dir.mktmpdir
classes = Array.new(300) { |index| index % 3 }
points = classes.each_with_index.map do |arm, index|
  Complex.polar(0.1 + (index / 300.0), (index / 100.0) + (arm * 2 * Math::PI / 3)).rectangular
end

def dense(input, name, width)
  TensorStream.variable_scope(name) do
    weights = TensorStream.get_variable("weights", shape: [input.shape[1], width])
    input.dot(weights) + TensorStream.zeros([width]).var(name: "bias")
  end
end

ts.set_random_seed(0)
x = Float.placeholder(shape: [nil, 2], name: "x")
labels = Integer.placeholder(shape: [nil])
logits = dense(ts.nn.relu(dense(x, "hidden", 32)), "output", 3)
guess = ts.argmax(logits, 1, name: "guess")
accuracy = ts.reduce_mean(ts.cast(guess == labels, :float32))
losses = ts.nn.sparse_softmax_cross_entropy_with_logits(labels: labels, logits: logits)
train = TensorStream::Train::AdamOptimizer.new(0.05).minimize(ts.reduce_mean(losses))
saver = TensorStream::Train::Saver.new
feed = { x => points, labels => classes }

trained = ts.session do |sess|
  sess.run(ts.global_variables_initializer)
  200.times { sess.run(train, feed_dict: feed) }
  saver.save(sess, folder)
  sess.run(guess, feed_dict: feed)
end

ts.session do |sess|
  sess.run(ts.global_variables_initializer)
  saver.restore(sess, folder)
  share = sess.run(accuracy, feed_dict: feed)
  puts "accuracy after restoring: #{share}"
  raise "the model has not learned the spirals" unless share > 0.95

  TensorStream::Freezer.new.convert(sess, folder, File.join(folder, "frozen.yaml"))
end

frozen = TensorStream::YamlLoader.new(ts.graph).load_from_file(File.join(folder, "frozen.yaml"))
served = ts.session.run(frozen["guess"], feed_dict: { "x" => points })
raise "the frozen model guesses differently" unless served == trained

puts "the frozen model in #{folder} agrees"
