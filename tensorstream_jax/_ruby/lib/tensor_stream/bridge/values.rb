# frozen_string_literal: true

require_relative "arrays"

module TensorStream
  module Bridge
    # Values to and from one child, and who holds what. `values.py` is the other half.
    class Values
      STALE = "this belongs to a Python process that has ended, or that another Ruby process " \
              "started before a fork. Build or load the model again in this process"
      FLOATS = { "nan" => Float::NAN, "inf" => Float::INFINITY, "-inf" => -Float::INFINITY }.freeze
      # Hashes from Python have strings as keys, which a symbol finds too.
      BY_SYMBOL = ->(hash, key) { hash.fetch(key.to_s, nil) if key.is_a?(Symbol) }
      # Python keeps an object for as long as one of these lives. Copies of a stand-in share it.
      # The ballast is never touched, but Ruby collects sooner for it, and so frees large tensors.
      Handle = Struct.new(:owner, :key, :ballast)

      def initialize
        @functions = {}
        @numbers = 0
        @released = []
        @lock = Mutex.new
      end

      def register(function)
        @lock.synchronize { (@numbers += 1).tap { |number| @functions[number] = function } }
      end

      def invoke(number, arguments, keywords)
        function = @functions.fetch(number)
        keywords.empty? ? function.call(*arguments) : function.call(*arguments, **keywords)
      end

      def forget(numbers)
        numbers.each { |number| @functions.delete(number) }
      end

      def released
        @released.shift(@released.size)
      end

      # The positional arguments and the keywords, which may share a hash in last place.
      def write_arguments(name, arguments, packed)
        return [arguments.map { |item| write_index(item, packed) }, {}] if name == :[]

        keywords = {}
        rest = {}
        if arguments.last.is_a?(Hash)
          arguments.pop.each do |key, item|
            key.is_a?(Symbol) ? keywords[key] = write(item, packed) : rest[key] = item
          end
        end
        arguments << rest unless rest.empty?
        [arguments.map { |item| write(item, packed) }, keywords]
      end

      # The JSON for a value, whose arrays are appended to `packed`.
      def write(value, packed)
        case value
        when nil, true, false then value
        when Remote then { "object" => key_of(value) }
        when String, Symbol then write_text(value.to_s, packed)
        when Array then write_array(value, packed)
        when Hash then { "hash" => value.map { |pair| pair.map { |item| write(item, packed) } } }
        when Numeric then write_number(value)
        when Proc, Method then { "function" => register(value) }
        when Namespace then { "constant" => path_of(value) }
        else write_other(value, packed)
        end
      end

      # A block ends with any value at all, which is an error only if Python uses it.
      def write_result(value, packed)
        write(value, packed)
      rescue TypeError => e
        { "unusable" => "a lambda's result (#{e.message})" }
      end

      def read(item, packed)
        return item.map { |part| read(part, packed) } if item.is_a?(Array)

        item.is_a?(Hash) ? read_tagged(*item.first, packed) : item
      end

      private

      def read_tagged(kind, body, packed)
        case kind
        when "array" then Arrays.unpack(packed, *body)
        when "object" then stand_in(*body)
        when "symbol" then body.to_sym
        when "hash" then Hash.new(&BY_SYMBOL).update(read(body, packed).to_h)
        when "constant" then Object.const_get(body)
        when "bytes" then packed.byteslice(*body)
        when "integer" then body.to_i(16)
        else FLOATS.fetch(body)
        end
      end

      def stand_in(key, path, size)
        handle = Handle.new(self, key, (String.new(capacity: size) if size.positive?))
        ObjectSpace.define_finalizer(handle, releaser(key))
        (path ? Object.const_get(path) : Remote).allocate.bind_to(handle)
      end

      # Made here, where it cannot hold on to the handle.
      def releaser(key)
        proc { @released << key }
      end

      def key_of(remote)
        handle = remote.python_handle
        handle.owner.equal?(self) ? handle.key : raise(BridgeError, STALE)
      end

      def path_of(namespace)
        return namespace.name if namespace.name&.match?(/\ATensorStream\b/)

        raise TypeError, "Python's classes can have no subclass in Ruby; wrap one, or pass a lambda"
      end

      def write_number(number)
        if number.is_a?(Integer)
          number.bit_length < 64 ? number : { "integer" => number.to_s(16) }
        else
          number.to_f.then { |float| float.finite? ? float : { "float" => float.to_s } }
        end
      end

      def write_array(array, packed)
        place = Arrays.pack(array, packed)
        place ? { "list" => place } : array.map { |item| write(item, packed) }
      end

      def write_text(text, packed)
        return text if text.ascii_only?

        known = text.valid_encoding? && text.encoding != Encoding::BINARY
        utf8 = known ? text.encode(Encoding::UTF_8) : text.dup.force_encoding(Encoding::UTF_8)
        utf8.valid_encoding? ? utf8 : { "bytes" => Arrays.append(text.b, packed) << text.bytesize }
      end

      def write_index(index, packed)
        return write(index, packed) unless index.is_a?(Range)

        stop = index.end
        stop = stop.equal?(-1) ? nil : stop + 1 unless stop.nil? || index.exclude_end?
        { "slice" => [write(index.begin, packed), write(stop, packed)] }
      end

      def write_other(value, packed)
        return { "array" => Arrays.pack_numo(value, packed) } if Arrays.numo?(value)
        return { "unusable" => value.inspect } if value.is_a?(Module) # As a `thread_pool_class`.
        return write(value.to_path, packed) if value.respond_to?(:to_path)
        return write(value.to_a, packed) if value.respond_to?(:to_a) && finite?(value)

        raise TypeError, "TensorStream cannot take a #{value.class}"
      end

      # Unlike a stream, which `to_a` would consume. A `Matrix` has rows, but no size.
      def finite?(values)
        values.respond_to?(:size) ? values.size.is_a?(Integer) : values.respond_to?(:row_count)
      end
    end
  end
end
