# frozen_string_literal: true

module TensorStream
  module Bridge
    # Nested arrays to and from packed elements.
    module Arrays
      EXACT_IN_A_DOUBLE = 2**53
      BITS = { false => 0, true => 1 }.freeze
      NUMO_TYPES = {
        "SFloat" => "f4", "DFloat" => "f8", "Int8" => "i1", "Int16" => "i2", "Int32" => "i4",
        "Int64" => "i8", "UInt8" => "u1", "UInt16" => "u2", "UInt32" => "u4", "UInt64" => "u8"
      }.transform_keys { |name| "Numo::#{name}" }.freeze

      module_function

      # Appends a rectangular array of numbers or booleans, and says where it is; else gives nil.
      def pack(array, packed)
        shape, flat = flatten(array)
        case flat&.first
        when Numeric then pack_numbers(flat, shape, packed)
        when true, false then append(flat.map(&BITS).pack("C*"), packed) << shape << "?" << false
        end
      rescue ::TypeError
        nil # Some element is of another kind.
      end

      def pack_numbers(flat, shape, packed)
        bytes = flat.pack("E*")
        whole = flat.first.is_a?(Integer) && flat.sum.is_a?(Integer)
        return if whole && [flat.max, -flat.min].max > EXACT_IN_A_DOUBLE

        append(bytes, packed) << shape << "<f8" << whole
      end

      def numo?(value)
        NUMO_TYPES.key?(value.class.name)
      end

      def pack_numo(array, packed)
        append(array.to_binary, packed) << array.shape << NUMO_TYPES[array.class.name] << false
      end

      def append(bytes, packed)
        [(packed << bytes).bytesize - bytes.bytesize]
      end

      # Level by level, which never looks at the numbers, and so is faster than `Array#flatten`.
      def flatten(rows)
        shape = [rows.size]
        while rows.first.is_a?(Array)
          size = rows.first.size
          return unless shape.size < 64 && rows.all? { |row| row.is_a?(Array) && row.size == size }

          shape << size
          rows = rows.flatten(1)
        end
        [shape, rows]
      end

      def unpack(packed, start, shape, directive)
        rows = packed.unpack("@#{start}#{directive}#{shape.inject(:*)}")
        rows.map!(&:positive?) if directive == "C"
        (shape.size - 1).downto(1) do |axis|
          size = shape[axis]
          flat = rows
          rows = Array.new(shape.take(axis).inject(:*)) { |row| flat[row * size, size] }
        end
        rows
      end
    end
  end
end
