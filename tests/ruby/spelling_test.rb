# frozen_string_literal: true

require_relative "test_helper"

# The gem's modules, classes and ways of calling.
class SpellingTest < BridgeTest
  include TensorStream::OpHelper
  include TensorStream::Train::Utils
  include TensorStream::Train::LearningRateDecay

  def test_modules_and_constants
    assert_same TensorStream::NN, ts.nn
    assert_same TensorStream::Train, TensorStream::Trainer
    assert_equal ts.version, TensorStream::VERSION
    assert_equal "variables", TensorStream::GraphKeys::GLOBAL_VARIABLES
    assert_equal %i[float32 int64], [ts.float32, TensorStream::Types.int64]
    assert_raises(NameError) { TensorStream::Math }
    assert_equal(%w[version], %w[version versions].select { |name| ts.respond_to?(name) })
  end

  def test_the_gems_require_paths
    %w[opencl version utils/freezer evaluator/ruby_evaluator].each do |path|
      assert require("tensor_stream/#{path}")
    end
  end

  def test_classes
    kinds = [ts.variable(1.0), Float.placeholder, 1.t, 1.t + 1].map(&:class)
    names = %w[Variable Placeholder Constant Operation]
    assert_equal(names.map { |name| ts.const_get(name) }, kinds)
    assert(kinds.all? { |kind| kind < TensorStream::Tensor })
    assert_kind_of TensorStream::Train::Optimizer, TensorStream::Train::AdamOptimizer.new
    assert_error(TensorStream::TypeError, /subclass/) { Class.new(TensorStream::Session).new }
  end

  def test_symbols_come_back
    sum = ts.add(1, 2, name: :total)
    assert_equal [:int32, :add, "total"], [sum.data_type, sum.operation, sum.name]
    assert_equal :add, sum.to_h.fetch(:op)
    image = ts.ones([1, 2, 2, 1])
    assert_equal :SAME,
                 ts.nn.conv2d(image, image.reshape([2, 2, 1, 1]), [1] * 4, :SAME).options[:padding]
    ts.get_default_graph.add_to_collection(:mine, sum)
    assert_equal [sum], ts.get_default_graph.collections.fetch(:mine)
  end

  def test_a_hash_in_last_place
    options = { keepdims: true }
    assert_value [3], ts.reduce_sum([1, 2], 0, options)
    assert_value 2, ts.case(1.t > 2 => -> { 1 }, 1.t < 2 => -> { 2 }, default: -> { 3 })
    assert_equal "v", TensorStream::Variable.new(:float32, 0, [], name: "v").name
    assert_equal 1, sess.run(one: 1.t)[:one]
    assert_error(ArgumentError, /nmae/) { ts.add(1, 2, nmae: "sum") }
  end

  def test_questions_bangs_and_setters
    assert_equal [true, false, false],
                 [ts.variable(1).trainable?, sess.closed?, ts.executing_eagerly?]
    assert_value [true, false], [0, 1].t.zero?.and([true, true].t)
    ts.get_default_graph.random_seed = 3
    assert_equal 3, ts.get_default_graph.random_seed
    refute TensorStream::Eager::Context.default.function?("absent")
  end

  def test_operators_with_a_number_or_an_array_on_either_side
    t = ts.constant([4.0, 8.0], dtype: :float64)
    assert_value [[-3.0, -7.0], [0.5, 0.25], [16.0, 256.0], [1.0, 5.0]], [1 - t, 2 / t, 2**t, 5 % t]
    assert_value [[false, true], [-4.0, -8.0]], [5.0.public_send(:<, t), -t]
    assert_value [[2.0, 2.0], [true, false], [false, true]], [[8, 16] / t, t == 4, t != [4, 4]]
    assert_equal :float64, (0.1 * t).dtype
    require "tensor_stream/monkey_patches/op_patch"
    assert_value [-3.0, -6.0], [1, 2] - t
    assert_equal [1], [1, 2] - [2]
  end

  def test_ranges
    t = [[1, 2], [3, 4], [5, 6]].t[Range.new(0, -1), 0]
    assert_value [[1, 3], [1, 3], [3, 5], [3], 5], [t[0..1], t[0...2], t[1..], t[1...-1], t[-1]]
  end

  def test_patched_numbers_and_arrays
    t = [[1, 2]].t("pair", dtype: :int64)
    assert_equal ["pair", :int64, [1, 2]], [t.name, t.dtype, t.shape.shape]
    assert_equal %i[float64 int32], [Float.placeholder(width: 64).dtype, Integer.placeholder.dtype]
    assert_equal [[1, 2], 1, [0]], [[[1, 2]].shape, [1, 3, 2].max_index, [[1, 3]].min_index]
  end

  def test_tensors_in_rubys_collections
    a, b, c = ts.split([1, 2, 3], 3)
    pair = [a, b]
    assert_equal "first", { a => "first" }[ts.get_default_graph[a.name]]
    assert_equal [false, 1, [a, b]],
                 [pair.include?(c), pair.index(b), [[a], [b, a]].flatten.uniq]
    refute_equal [a], [b]
    refute_nil a
    assert_value [6], [a, b, c].sum
    assert_output("#{a.name}\n") { puts a }
  end

  def test_blocks_give_their_value_and_close
    result = Object.new
    assert_same(result, ts.variable_scope("a") { ts.device("cpu:0") { result } })
    assert_equal("a/b", ts.name_scope("a") { ts.name_scope("b") { |scope| break scope } })
    assert_raises(ZeroDivisionError) { ts.name_scope("a") { 1 / 0 } }
    assert_equal "Const", 1.t.name
    assert_predicate ts.session(&:itself), :closed?
    ts.graph.as_default { |graph| assert_same graph, 1.t.graph }
    assert_error(TensorStream::TypeError, /no block/) { ts.constant(1) { 2 } }
  end

  def test_lambdas_and_blocks_are_called_back
    x = Float.placeholder
    assert_value 4.0, ts.cond(x > 1, -> { ts.name_scope("a") { x * 2 } }, -> { x }), x => 2
    seen = []
    sum = (1.t + 2).breakpoint! { |tensor, *values| seen << tensor.operation << values }
    assert_value 3, sum
    assert_equal [:add, [1, 2, 3]], seen
  end

  def test_a_callback_may_raise_or_jump
    failure = RuntimeError.new
    assert_same failure, assert_raises(RuntimeError) {
                           ts.cond(true, -> { raise failure }, lambda {
                                                                 1
                                                               })
                         }
    assert_equal :left, catch(:out) { sess.run((1.t + 2).breakpoint! { throw :out, :left }) }
    assert_equal "Const_9", ts.constant(1, name: "Const_9").name
  end

  def test_mixins
    assert_value 3, _op(:add, cons(1), 2)
    assert_value [0.5, 0.5], _op(:softmax, [1.0, 1.0])
    assert_equal [[1, 2], true], [shape_eval([[1, 2]]), fp_type?(:float32)]
    rate = exponential_decay(1.0, create_global_step, 1, 0.5)
    sess.run(ts.global_variables_initializer, get_global_step.assign_add(1))
    assert_value 0.5, rate
    assert_value 6.0, TensorStream::MathGradients.derivative((x = 3.0.t) * x, x)
  end

  def test_the_functions_as_a_mixin
    model = Object.new.extend(TensorStream::Ops, TensorStream::Debugging)
    assert_value [[3]], [model.add([1], 2)].flatten
    assert_raises(NoMethodError) { model.absent }
    assert_raises(TensorStream::TensorStreamError) do
      ts.check_allowed_types(1.t, TensorStream::Ops::FLOATING_POINT_TYPES)
    end
    model.add_check_numerics_ops
    assert_raises(TensorStream::InvalidArgumentError) { model.sqrt(-1.0).eval }
  end

  def test_extensions_are_there
    x = Float.placeholder(shape: [nil, 1])
    loss = ts.reduce_mean(ts.layers.dense(x, 1, activation: ts.method(:tanh))**2)
    train = ts.train::GradientDescentOptimizer.new(0.5).minimize(loss)
    sess.run(ts.global_variables_initializer)
    stop = ->(state) { state.stop if state.epoch == 2 }
    history = ts.train.fit(sess, train, { x => [[1], [2]] },
                           batch_size: 2, epochs: 5, metrics: { loss: loss }, callbacks: [stop])
    assert_equal 2, history[:loss].size
    assert_equal [[[2.0]], [[4.0]]], sess.run_steps(x * 2, step_feeds: { x => [[[1]], [[2]]] })
  end

  def test_a_splat_runs_no_op_and_tensors_have_no_order
    step = ts.variable([1.0]).assign_add([1.0])
    assert_equal [[step], [step], [1, 2]], [Array(step), [*step], Array([1, 2].t)]
    assert_raises(ArgumentError) { [1.t, 2.t].sort }
  end

  def test_a_block_may_end_with_anything
    IO.pipe do |reader, _|
      [Object.new, reader, [Time.now]].each do |last|
        assert_value(3, (1.t + 2).breakpoint! { last })
      end
    end
    assert_error(TensorStream::TensorStreamError, /cannot take a Object/) do
      ts.cond(true, -> { Object.new }, -> { 1 })
    end
  end

  def test_a_function_takes_a_block_and_keywords
    scaled = ts.function { |x, by: 2| x * by }
    assert_equal [6, 12], [scaled.call(3.t).to_i, scaled.call(3.t, by: 4).to_i]
  end

  def test_loops_take_lambdas_and_arrays
    assert_value [2, 4], ts.map_fn(->(x) { x * 2 }, [1, 2])
    assert_value [3, 1], ts.py_func(->(x) { x.reverse }, [[1, 3]], :int32)
    start = TensorStream::TensorArray.new(:int32, dynamic_size: true)
    _, seen = ts.while_loop(->(i, _) { i < 2 }, ->(i, a) { [i + 1, a.write(i, i)] }, [0, start])
    assert_value [0, 1], seen.stack
  end

  def test_members_are_real_methods
    assert_equal 3, (1.t + 2).send(:eval)
    assert_kind_of TensorStream::Operation, ts.method(:print).call(1.t, [1.t])
    assert_includes TensorStream::Session.instance_methods, :run
    assert_includes TensorStream::Graph.singleton_methods, :create_default
  end

  def test_a_session_takes_the_gems_choice_of_classes
    evaluator = TensorStream::Evaluator::RubyEvaluator
    assert_equal 1, ts.session(evaluator, thread_pool_class: ThreadGroup).run(1.t)
    assert_error(TensorStream::TensorStreamError, /Float/) { ts.constant(1, dtype: Float) }
  end
end
