# frozen_string_literal: true

# These are defined here, so that a `rescue` clause needs no Python.
module TensorStream
  TensorStreamError = Class.new(RuntimeError)

  module Evaluator
    EvaluatorExcecutionException = Class.new(TensorStreamError)
  end

  # Python cannot be started, has ended, or belongs to another process.
  BridgeError = Class.new(TensorStreamError)

  %i[ValueError TypeError KeyError NotImplementedError ImportError OSError
     InvalidArgumentError].each { |name| const_set(name, Class.new(TensorStreamError)) }
  %i[FailedPreconditionError ResourceExhaustedError].each do |name|
    const_set(name, Class.new(Evaluator::EvaluatorExcecutionException))
  end
end
