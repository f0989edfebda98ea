# frozen_string_literal: true

module TensorStream
  module Bridge
    # Sends each unknown method to Python.
    module Forwarding
      # Ruby tries these on any object, as in `flatten` and `puts`.
      CONVERSIONS = %i[to_ary to_hash to_int to_io to_path to_proc to_regexp to_str].freeze

      private

      def method_missing(name, *arguments, &block)
        CONVERSIONS.include?(name) ? super : Bridge.call(self, name, *arguments, &block)
      end

      def respond_to_missing?(name, _include_private)
        !CONVERSIONS.include?(name) && Bridge.call(self, :respond_to?, name)
      end
    end

    # A module or class that stands for one of Python's.
    module Namespace
      include Forwarding

      def const_missing(constant)
        Bridge.client # Which defines the modules and classes.
        return const_get(constant, false) if const_defined?(constant, false)
        return super unless Bridge.call(self, :respond_to?, constant)

        Bridge.call(self, constant)
      end
    end

    # Stands for one of Python's objects. Several may stand for the same.
    class Remote
      include Forwarding

      attr_reader :python_handle

      def self.new(*arguments, &block)
        Bridge.call(self, :new, *arguments, &block)
      end

      def bind_to(handle)
        @python_handle = handle
        self
      end

      def eql?(other)
        other.is_a?(Remote) && python_handle == other.python_handle
      end
      alias equal? eql?
      alias === eql?

      def hash
        python_handle.key.hash
      end

      def ==(other)
        eql?(other) || ((other.is_a?(Remote) || other.is_a?(Array)) && Bridge.call(self, :==,
                                                                                   other))
      end

      %i[to_s inspect].each { |name| define_method(name) { Bridge.call(self, name) } }

      def to_proc
        proc { |*arguments| call(*arguments) }
      end

      # Marshal and YAML would store a handle that means nothing to a later process.
      def marshal_dump(*)
        raise TypeError, "#{inspect} lives in Python; store models with Train::Saver"
      end
      alias encode_with marshal_dump
    end

    def self.define(outline, methods)
      rows = outline.to_h { |path, *row| [path, row] }
      rows.each_key { |path| define_constant(path, rows) }
      methods.each do |path, static, names|
        home = Object.const_get(path)
        define_methods(static ? home.singleton_class : home, names.map(&:to_sym))
      end
    end

    # `method_missing` alone would lose to `Kernel#eval` under `send`, and to any `def` in irb.
    def self.define_methods(home, names)
      names.each do |name|
        next if home.method_defined?(name) && !(Object <= home.instance_method(name).owner)

        home.define_method(name) { |*given, &block| Bridge.client.call(self, name, given, block) }
      end
    end

    def self.define_constant(path, rows)
      outer, _, name = path.rpartition("::")
      home = outer.empty? ? Object : define_constant(outer, rows)
      return home.const_get(name, false) if home.const_defined?(name, false)

      kind, other = rows.fetch(path)
      other &&= define_constant(other, rows)
      made = { "module" => -> { Module.new }, "class" => -> { Class.new(other || Remote) } }[kind]
      home.const_set(name, made ? made.call.extend(Namespace) : other)
    end
  end

  extend Bridge::Namespace
end
