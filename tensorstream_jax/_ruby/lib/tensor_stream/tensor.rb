# frozen_string_literal: true

module TensorStream
  # Python has the methods and operators. Here is only what Ruby would decide by itself.
  class Tensor < Bridge::Remote
    extend Bridge::Namespace

    # Methods of Ruby's own that search with `==`, and would take any op for a yes.
    SEARCHES = %w[== != <=> include? member? index rindex find_index count delete assoc rassoc
                  value? has_value? key].freeze

    # The number in `2.0 * tensor`, which thus takes the tensor's dtype.
    Coerced = Struct.new(:number) do
      %i[+ - * / % ** < <= > >=].each do |operator|
        define_method(operator) { |tensor| Bridge.call(number, operator, tensor) }
      end
    end
    private_constant :SEARCHES, :Coerced

    def coerce(number)
      [Coerced.new(number), self]
    end

    def ==(other)
      builds_op?(other) ? Bridge.call(self, :==, other) : eql?(other)
    end

    def !=(other)
      builds_op?(other) ? Bridge.call(self, :!=, other) : !eql?(other)
    end

    # `Array(op)` and `*op` ask this. They must wrap the op, as in the gem, and not run it.
    def respond_to?(name, *)
      name == :to_a ? value.is_a?(Array) : super
    end

    private

    def builds_op?(other)
      case other
      when Tensor, Numeric, Array, true, false then !searching?(*caller_locations(2, 2))
      when String then data_type == :string && !searching?(*caller_locations(2, 2))
      end
    end

    # A method that is written in C has the line of its caller.
    def searching?(inner = nil, outer = nil)
      outer && SEARCHES.include?(inner.base_label) && inner.lineno == outer.lineno
    end
  end
end
