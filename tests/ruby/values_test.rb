# frozen_string_literal: true

require "pathname"
require_relative "test_helper"

begin
  require "numo/narray"
rescue LoadError
  module Numo
    # As much of Numo's class as the bridge uses, for machines without that gem.
    class SFloat
      attr_reader :shape, :to_binary

      def self.[](*rows)
        new(rows)
      end

      def initialize(rows)
        @shape = [rows.size, rows.first.size]
        @to_binary = rows.flatten.pack("f*")
      end
    end
  end
end

# What crosses the pipes: values, errors and prints.
class ValuesTest < BridgeTest
  def test_a_float32_is_its_shortest_decimal
    assert_value [1.1, [0.1, 1.0e-20], [0.3] * 200], [1.1.t, [0.1, 1e-20].t, ts.fill([200], 0.3)]
    assert_value 0.1 + 0.2, ts.constant(0.1, dtype: :float64) + 0.2
    assert_equal [[1.1], 1.1, [1.1]], [[1.1].t.to_a, 1.1.t.to_f, [1.1].t.collect(&:itself)]
  end

  def test_values_come_back_as_they_went
    [true, [[true], [false]], -7, [[[1, 2]], [[3, 4]]], [(2**63) - 1, -(2**63)], [], [[], []],
     [Float::INFINITY, -0.0], Float::NAN, -Float::INFINITY, "é", ["a", ""], "\xFF\x00".b]
      .each { |value| assert_value value, ts.identity(value) }
    assert_value [(2**64) - 1], ts.constant([(2**64) - 1], dtype: :uint64)
    assert_value [nil, [[[], []]]], [ts.group([1.t]), ts.zeros([1, 2, 0])]
  end

  def test_an_array_gets_the_dtype_that_a_python_list_would
    dtypes = [[1, 2], [1, 2.5], [2**40], [Rational(1, 2)], 1..3].map { |x| ts.constant(x).dtype }
    assert_equal %i[int32 float32 int64 float32 int32], dtypes
    assert_equal :float32, ts.variable([1, 2]).dtype
  end

  def test_feeds
    x = Float.placeholder(name: "x")
    [[x, [[1, 2]]], ["x", [[1.0, 2]]], [:x, [[1, 2]]], [x, Numo::SFloat[[1, 2]]],
     [x, [[1.0.t, 2.0.t]].t]].each { |key, value| assert_value [[2.0, 4.0]], x * 2, key => value }
    [[[1, 2], [3]], [[1], 2], [1, [2]]].each do |ragged|
      assert_error(TensorStream::ValueError, /dense/) { sess.run(x, feed_dict: { x => ragged }) }
    end
  end

  def test_text_in_any_encoding
    assert_value %w[é é], ts.constant(["é".encode("ISO-8859-1"), "é".b])
  end

  def test_marshal_and_yaml_refuse_what_lives_in_python
    [Marshal, YAML].product([ts.get_default_graph, ts.variable(1.0)]) do |format, part|
      assert_error(TensorStream::TypeError, /Train::Saver/) { format.dump([part]) }
    end
  end

  def test_what_cannot_cross_is_named
    assert_error(TensorStream::TypeError, /Object/) { ts.constant(Object.new) }
    assert_error(TensorStream::TypeError, /Enumerator/) { ts.constant(loop) }
  end

  def test_errors_have_the_gems_classes_and_name_the_line
    picked = ts.gather([1, 2], index = Integer.placeholder)
    assert_equal "#{__FILE__}:#{__LINE__ - 1}", picked.source
    error = assert_raises(TensorStream::InvalidArgumentError) { picked.eval(index => 5) }
    assert_includes error.message, "made at #{picked.source}"
    assert_includes error.backtrace.first, "#{__FILE__}:#{__LINE__ - 2}"
    assert_raises(TensorStream::ValueError) { [1, 2].t + [1, 2, 3] }
    assert_raises(TensorStream::KeyError) { picked.graph.get_tensor_by_name("absent") }
    assert_raises(TensorStream::Evaluator::EvaluatorExcecutionException) { ts.variable(1).eval }
  end

  def test_prints_and_warnings_go_through_ruby
    assert_output("before\nk [1, 2]\nafter\n", /values_test.rb:\d+: warning: nothing restored/) do
      puts "before"
      sess.run([1, 2].t.print!("k"))
      puts "after"
      TensorStream::Train::Saver.new.restore(sess, "absent")
    end
  end

  def test_paths_follow_rubys_folder
    sess.run(ts.variable(1.0).initializer)
    Dir.mktmpdir do |folder|
      Dir.chdir(folder) { TensorStream::Train::Saver.new.save(sess, Pathname("model")) }
      assert File.exist?(File.join(folder, "model", "model.meta"))
    end
  end

  def test_only_public_names_can_be_reached
    t = 1.t
    [[t, :_def], [t, :__class__], [ts, :_core], [ts, :__dict__], [ts, :errors], [sess, :_placement],
     [TensorStream::Types, :format], [TensorStream::Graph, :mro], [ts.name_scope("a"), :gen],
     [ts.logger, :manager]].each do |target, name|
      assert_raises(NoMethodError) { TensorStream::Bridge.call(target, name) }
    end
    assert_raises(NoMethodError) { ts.add = 1 }
    assert_raises(NoMethodError) { sess.run = 1 }
    assert_equal "", ts.__v_scope_name
  end

  def test_integers_of_any_size_cross_whole
    graph = ts.get_default_graph
    numbers = [2**63, -(2**64) - 1, 10**400]
    numbers.each { |number| graph.add_to_collection(:numbers, number) }
    assert_equal numbers, graph.get_collection(:numbers)
  end

  def test_rubys_folder_may_be_deleted_or_made_anew
    Dir.mktmpdir do |outer|
      folder = File.join(outer, "work")
      2.times do
        Dir.mkdir(folder)
        Dir.chdir(folder) { ts.train.write_graph(ts.get_default_graph, ".", "graph.yaml") }
        FileUtils.rm_r(folder)
      end
      Dir.mkdir(folder)
      Dir.chdir(folder) do
        Dir.rmdir(folder)
        assert_value 3, 1.t + 2
        assert_raises(TensorStream::OSError) { ts.train.write_graph(ts.graph, ".", "graph.yaml") }
      end
    end
  end

  def test_logged_warnings_go_through_ruby
    ts.variable(1.0)
    optimizer = TensorStream::Train::GradientDescentOptimizer.new(0.1)
    assert_output("", /depends on none/) { optimizer.minimize(1.0.t) }
  end

  def test_a_fed_number_may_overflow_quietly
    x = Float.placeholder
    assert_silent { assert_value [Float::INFINITY], x, x => [1e300] }
  end
end
