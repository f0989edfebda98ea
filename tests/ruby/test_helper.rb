# frozen_string_literal: true

require "minitest/autorun"
require "rbconfig"
require "timeout"
require "tmpdir"
require "tensor_stream"

# Each test has a new default graph.
class BridgeTest < Minitest::Test
  def setup
    TensorStream::Graph.create_default
  end

  def ts
    TensorStream
  end

  def sess
    @sess ||= ts.session
  end

  def assert_value(expected, tensor, feed = {})
    assert_equal expected.inspect, sess.run(tensor, feed_dict: feed).inspect
  end

  def assert_error(kind, pattern, &block)
    assert_match pattern, assert_raises(kind, &block).message
  end
end
