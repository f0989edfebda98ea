# frozen_string_literal: true

require "io/wait"
require "json"

module TensorStream
  module Bridge
    # The Python process and its two pipes. `channel.py` has the format of a message.
    class Child
      PACKAGE = File.expand_path("../../../..", __dir__)
      SIZES = "Q<Q<"
      UNINTERRUPTED = { Object => :never }.freeze

      def initialize
        @owner = Process.pid
        @python = find_python
        @pid = @reader = @writer = nil
        @partial = @has_spoken = false
        start
        defer_ctrl_c
      end

      # A forked process finds its parent's child here, and lets go of the pipes.
      def alive?
        close unless @owner == Process.pid
        !@writer.closed?
      end

      # The block is run with the writing, or else neither is.
      def write(message, packed)
        text = JSON.generate(message)
        whole do
          @writer.write([text.bytesize, packed.bytesize].pack(SIZES), text, packed)
          yield
        end
      end

      # Waiting can be interrupted. The block is given the message, or else that stays unread.
      def read
        @reader.wait_readable
        whole do
          text_size, packed_size = take(16).unpack(SIZES)
          text = take(text_size).force_encoding(Encoding::UTF_8)
          @has_spoken = true
          yield JSON.parse(text), take(packed_size)
        end
      end

      def interrupt
        Process.kill(:INT, @pid) if alive?
      rescue Errno::ESRCH
        nil # The next call reports that.
      end

      # Python ignores the signal while it reads or writes a message, so one may not be enough.
      def interrupt_until_it_speaks
        interrupt
        interrupt until @reader.wait_readable(0.05)
      end

      def close
        [@reader, @writer].each { |pipe| pipe&.close }
        Process.detach(@pid) if @pid && @owner == Process.pid
      end

      private

      # That of the environment which holds this package, be it installed or a checkout.
      def find_python
        homes = ["../../../..", "../.venv"].map { |up| File.expand_path(up, PACKAGE) }
        version = PACKAGE[%r{/(python3\.\d+)/\w+-packages/\w+\z}, 1]
        found = version ? "#{homes.first}/bin/#{version}" : "#{homes.last}/bin/python3"
        ENV.fetch("TENSORSTREAM_PYTHON") { File.executable?(found) ? found : "python3" }
      end

      def start
        requests, @writer = IO.pipe.each(&:binmode)
        @reader, replies = IO.pipe.each(&:binmode)
        # In a group of its own, Python hears of Ctrl-C only if the script does not trap it.
        options = { 3 => requests, 4 => replies, in: File::NULL, pgroup: true }
        @pid = Process.spawn(@python, "-P", "-m", "tensorstream_jax._ruby", options)
      rescue SystemCallError => e
        close
        raise BridgeError, cannot_start(e.message)
      ensure
        [requests, replies].each { |pipe| pipe&.close }
      end

      # Ruby's own handler cannot be held back while a message is under way, but this one can.
      def defer_ctrl_c
        previous = Signal.trap(:INT) { Thread.main.raise(Interrupt, "") }
        Signal.trap(:INT, previous) unless previous == "DEFAULT"
      end

      def whole
        Thread.handle_interrupt(UNINTERRUPTED) do
          give_up("was cut off in the middle of a message, by a signal's handler") if @partial
          @partial = true
          yield.tap { @partial = false }
        rescue Errno::EPIPE, EOFError
          give_up("has ended (#{exit_status})")
        end
      end

      def take(size)
        @reader.read(size).tap { |data| raise EOFError if data.nil? || data.bytesize < size }
      end

      def exit_status
        Process.wait2(@pid).last
      rescue Errno::ECHILD
        "pid #{@pid}"
      end

      def give_up(cause)
        close
        raise BridgeError, cannot_start("it #{cause}") unless @has_spoken

        raise BridgeError, "TensorStream's Python process #{cause}. If the system killed it, " \
                           "memory may have run out. Build the model again and restore it: " \
                           "the next call starts a new process"
      end

      def cannot_start(cause)
        "cannot start #{@python} for TensorStream: #{cause}. Set TENSORSTREAM_PYTHON to a " \
          "Python in which `pip install tensorstream-jax` has been run, or use `tensorstream ruby`"
      end
    end
  end
end
