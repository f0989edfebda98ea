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
