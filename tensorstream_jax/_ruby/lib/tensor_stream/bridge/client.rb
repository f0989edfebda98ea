# frozen_string_literal: true

require "monitor"
require_relative "child"
require_relative "stand_ins"
require_relative "values"

module TensorStream
  # Carries calls to Python. Nothing in here is for programs to use.
  module Bridge
    LIBRARY = File.expand_path("../..", __dir__)
    @starting = Monitor.new
    @client = nil

    # This process's own, which is started on first use, after a fork, and after Python has ended.
    def self.client
      return @client if @client&.alive?

      @starting.synchronize { @client&.alive? ? @client : @client = Client.new }
    end

    def self.call(target, name, *arguments, &block)
      client.call(target, name, arguments, block)
    end

    # The conversation with one child. Requests nest where Python calls a Ruby function.
    #
    # An exception may leave a request at any point. Python is then interrupted, and what it still
    # has to say is read before the next message.
    class Client
      OUT_OF_ORDER = "of fibers that are suspended in callbacks, the latest must finish first"

      def initialize
        @child = Child.new
        @values = Values.new
        @lock = Monitor.new
        @open = 1 # Requests that Python has yet to answer; at first, for its greeting.
        @awaited = 0 # Those of them for which Ruby still waits.
        @our_turn = @waiting = @calling_back = false
        await_greeting
      end

      def alive?
        @child.alive?
      end

      def call(target, name, arguments, block)
        number = block && @values.register(block)
        origin = caller_locations(2, 6).find { |at| !at.path.start_with?(LIBRARY, "<internal") }
        kind, value = request("call") do |packed|
          place = [folder, origin&.path || "ruby", origin&.lineno || 1, target]
          [*place.map { |item| @values.write(item, packed) }, name,
           *@values.write_arguments(name, arguments, packed), number]
        end
        kind == "scope" ? block.call(value) : value # Other threads have their turn meanwhile.
      ensure
        request("leave") { [number] } if number && alive?
      end

      private

      def await_greeting
        Bridge.define(*receive.last)
      ensure
        @child.close unless @our_turn # The start was interrupted, and the next call starts anew.
      end

      def request(verb)
        kind, value = in_turn do
          raise BridgeError, "a signal's handler cannot use TensorStream; set a flag" if @waiting

          thread = python_thread unless verb == "thread"
          packed = String.new
          body = yield packed
          catch_up
          converse([verb, @values.write(thread, packed), @values.released, *body], packed)
        end
        kind == "error" ? fail_with(*value) : [kind, value]
      end

      # The monitor belongs to a fiber, but a callback may drive an Enumerator, or be part of one.
      def in_turn(&block)
        @calling_back == Thread.current ? yield : @lock.synchronize(&block)
      end

      def folder
        Dir.pwd
      rescue SystemCallError
        ""
      end

      def python_thread
        return if Thread.current == Thread.main

        owner, thread = Thread.current.thread_variable_get(:tensor_stream)
        return thread if owner.equal?(self)

        thread = request("thread") { [] }.last
        Thread.current.thread_variable_set(:tensor_stream, [self, thread]).last
      end

      def converse(message, packed)
        awaited = @awaited
        @awaited += 1
        transmit(message, packed, opens: 1)
        kind, value = receive
        kind, value = call_back(*value) while kind == "call"
        [kind, value]
      ensure
        @awaited = awaited if awaited < @awaited
        @child.interrupt unless @our_turn
      end

      def call_back(*call)
        packed = String.new
        result = @values.write_result(open_to_fibers { @values.invoke(*call) }, packed)
        catch_up
        transmit(["return", result], packed)
        receive
      end

      # Not to a scheduler's, which take turns like threads.
      def open_to_fibers
        awaited = @awaited
        @calling_back = Thread.current unless Fiber.respond_to?(:scheduler) && Fiber.scheduler
        yield.tap { raise BridgeError, OUT_OF_ORDER unless awaited == @awaited }
      ensure
        @calling_back = false if awaited == 1
      end

      def catch_up
        @our_turn ? transmit(["abort"], "") : receive(abandoned: true) while @open > @awaited
      end

      def transmit(message, packed, opens: 0)
        raise BridgeError, Values::STALE unless alive?

        @child.write(message, packed) do
          @open += opens
          @our_turn = false
        end
      end

      def receive(abandoned: false)
        @waiting = true
        loop do
          @child.interrupt_until_it_speaks if abandoned
          kind, value, dropped, packed = @child.read { |message, bytes| note(bytes, *message) }
          @values.forget(dropped) if dropped
          return [kind, @values.read(value, packed)] if @our_turn

          (kind == "stdout" ? $stdout : $stderr).write(value)
        end
      ensure
        @waiting = false
      end

      def note(packed, kind, value, dropped = nil)
        @our_turn = !%w[stdout stderr].include?(kind)
        @open -= 1 if dropped
        [kind, value, dropped, packed]
      end

      def fail_with(name, message)
        trace = caller.drop_while { |line| line.start_with?(LIBRARY) }
        raise TensorStream.const_get(name), message, trace
      end
    end
  end
end
