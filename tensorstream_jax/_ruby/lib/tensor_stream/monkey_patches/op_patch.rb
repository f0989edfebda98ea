# frozen_string_literal: true

require_relative "../../tensor_stream"

module TensorStream
  # Gives arrays' own operators another meaning, for a tensor on their right.
  module OpPatch
    %i[+ - *].each do |operator|
      define_method(operator) do |other|
        other.is_a?(Tensor) ? Bridge.call(self, operator, other) : super(other)
      end
    end

    Array.prepend(self)
  end
end
