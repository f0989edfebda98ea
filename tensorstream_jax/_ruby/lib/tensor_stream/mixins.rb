# frozen_string_literal: true

module TensorStream
  # The gem's helpers for building nodes, by way of the public functions.
  module OpHelper
    def _op(name, *arguments)
      home = TensorStream.respond_to?(name) ? TensorStream : TensorStream.nn
      Bridge.call(home, name, *arguments)
    end
    alias i_op _op

    { cons: :constant, i_cons: :constant, shape_eval: :shape_eval, fp_type?: :fp_type?,
      int_type?: :int_type? }.each do |name, function|
      define_method(name) { |*arguments| Bridge.call(TensorStream, function, *arguments) }
    end
  end
  extend OpHelper

  # The module's functions, for a class that includes this.
  module Ops
    FLOATING_POINT_TYPES = %i[float32 float64 float float16].freeze
    INTEGER_TYPES = %i[uint8 int32 int int16 uint16 int64 uint32 uint64].freeze
    NUMERIC_TYPES = (FLOATING_POINT_TYPES + INTEGER_TYPES).freeze

    private

    def method_missing(name, *arguments, &block)
      TensorStream.respond_to?(name) ? Bridge.call(TensorStream, name, *arguments, &block) : super
    end

    def respond_to_missing?(name, include_private)
      TensorStream.respond_to?(name) || super
    end
  end

  # One of those functions, under the gem's name for it as a mixin.
  module Debugging
    def add_check_numerics_ops
      TensorStream.add_check_numerics_ops
    end
  end

  # Python's `train`, and two mixins for its functions.
  module Train
    extend Bridge::Namespace

    { Utils: %i[create_global_step get_global_step],
      LearningRateDecay: %i[exponential_decay] }.each do |name, functions|
      mixin = const_set(name, Module.new)
      functions.each do |function|
        mixin.define_method(function) { |*arguments| Bridge.call(Train, function, *arguments) }
      end
    end
  end

  # The gem's gradient of one tensor.
  module MathGradients
    def self.derivative(tensor, source, options = {})
      TensorStream.gradients(tensor, [source], options.slice(:stop_gradients)).first
    end
  end

  # Only a name, by which the gem's users pick or describe an evaluator. JAX evaluates.
  Evaluator.const_set(:RubyEvaluator, Class.new)
end
