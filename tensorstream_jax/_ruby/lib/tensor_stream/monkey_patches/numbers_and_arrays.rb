# frozen_string_literal: true

module TensorStream
  # What the gem adds to Ruby's numbers and arrays.
  module MonkeyPatch
    def t(name = nil, dtype: nil)
      TensorStream.convert_to_tensor(self, name: name, dtype: dtype)
    end

    def shape
      TensorStream.shape_eval(self)
    end
  end

  { Float => :float, Integer => :int }.each do |number, kind|
    number.include(MonkeyPatch)
    number.define_singleton_method(:placeholder) do |name: nil, width: 32, shape: nil|
      TensorStream.placeholder(:"#{kind}#{width}", name: name, shape: shape)
    end
  end
end

# Operators that arrays lack, for a tensor on their right.
class Array
  include TensorStream::MonkeyPatch

  %i[/ % **].each do |operator|
    define_method(operator) do |other|
      TensorStream::Bridge.call(other.is_a?(TensorStream::Tensor) ? self : t, operator, other)
    end
  end

  def max_index
    first.is_a?(Array) ? map(&:max_index) : index(max)
  end

  def min_index
    first.is_a?(Array) ? map(&:min_index) : index(min)
  end
end
