# frozen_string_literal: true

# A shell's background job starts with Ctrl-C ignored. The bridge must find the default in place.
trap(:INT, "DEFAULT")

require_relative "test_helper"

# The child's life, and the script's threads, forks and signals.
class ProcessTest < BridgeTest
  def python_pid
    TensorStream::Bridge.client.instance_variable_get(:@child).instance_variable_get(:@pid)
  end

  def in_fork
    reader, writer = IO.pipe
    pid = fork do
      $stdout = writer
      yield
    ensure
      exit!
    end
    writer.close
    [pid, reader]
  end

  def twin_counters
    counters = [ts.variable(0), ts.variable(0)]
    sess.run(ts.global_variables_initializer)
    [counters, ts.group(counters.map { |counter| counter.assign_add(1) })]
  end

  def wait_until_gone(pid)
    Timeout.timeout(20) { sleep 0.02 until `ps -o stat= -p #{pid}`.match?(/\A\s*(Z|\z)/) }
    pass
  end

  def test_threads_share_a_session_but_not_their_scopes
    counters, step = twin_counters
    names = Array.new(4) do |number|
      Thread.new do
        ts.name_scope("t#{number}") do
          25.times { sess.run(step) }
          ts.constant(1).name
        end
      end
    end
    assert_equal(Array.new(4) { |number| "t#{number}/Const" }, ts.session { names.map(&:value) })
    assert_value [100, 100], counters
  end

  def test_ctrl_c_and_timeouts_leave_the_variables_whole
    counters, step = twin_counters
    sess.run_steps(step, steps: 2)
    assert_raises(Timeout::Error) { Timeout.timeout(0.3) { sess.run_steps(step, steps: 10**12) } }
    random = Random.new(0)
    30.times do
      assert_raises(Interrupt) do
        Thread.new { sleep(random.rand / 200).then { Process.kill(:INT, Process.pid) } }
        loop { sess.run(step, ts.zeros([20_000])) }
      end
      assert_equal(*sess.run(counters))
    end
  end

  def test_what_ruby_drops_is_freed_in_python_which_then_drops_rubys_lambdas
    rates = ObjectSpace::WeakMap.new
    optimizer = -> { ts.train::AdamOptimizer.new(-> { 0.5 }.tap { |rate| rates[rate] = rate }) }
    copy = optimizer.call.dup
    200.times { optimizer.call }
    2.times { GC.start.then { ts.version } }
    assert_operator rates.keys.size, :<, 20
    assert_in_delta 0.5, copy.learning_rate.call
  end

  def test_a_fork_has_its_own_python_which_ends_with_it_even_when_busy
    mine = 1.t
    pid, output = in_fork do
      mine.eval
    rescue TensorStream::BridgeError => e
      puts e.message, 2.t.eval, python_pid, (fork { sleep 60 })
      ts.session.run_steps(ts.group([1.t]), steps: 10**12)
    end
    message, value, python, worker = Array.new(4) { output.gets }
    assert_equal [true, 2, 1], [message.include?("fork"), value.to_i, mine.eval]
    Process.kill(:KILL, pid)
    Process.wait(pid)
    wait_until_gone(python.to_i)
    Process.kill(:KILL, worker.to_i)
  end

  def test_a_dead_child_is_reported_and_replaced
    old = 1.t
    Process.kill(:KILL, python_pid)
    assert_error(TensorStream::BridgeError, /has ended.*SIGKILL.*restore/) { old.eval }
    assert_error(TensorStream::BridgeError, /model again/) { old.eval }
    assert_equal 2, 2.t.eval
  end

  def test_a_missing_python_is_named_with_the_cure
    { "absent-python" => /No such file/, "false" => /exit 1/ }.each do |python, cause|
      pid, output = in_fork do
        ENV["TENSORSTREAM_PYTHON"] = python
        1.t
      rescue TensorStream::BridgeError => e
        puts e.message
      end
      assert_match(/cannot start #{python}.*#{cause}.*Set TENSORSTREAM_PYTHON/, output.read)
      Process.wait(pid)
    end
  end

  def test_a_call_is_cut_short_even_if_python_was_still_reading_it
    counters, step = twin_counters
    feed = { Float.placeholder => [0.5] * 1_000_000 }
    Process.kill(:STOP, python_pid)
    caller = Thread.current
    Thread.new do
      sleep 0.2
      caller.raise(Interrupt)
      Process.kill(:CONT, python_pid)
    end
    assert_raises(Interrupt) { sess.run_steps(step, steps: 10**12, feed_dict: feed) }
    Timeout.timeout(20) { assert_equal(*sess.run(counters)) }
  end

  def test_callbacks_and_enumerators_may_drive_each_other
    Timeout.timeout(20) do
      inner = Enumerator.new { |out| out << 5.t.eval }
      assert_value(3, (1.t + 2).breakpoint! { assert_equal 5, inner.next })
      first, second = Array.new(2) do
        Enumerator.new { |out| out << sess.run((1.t + 2).breakpoint! { out << 0 }) }
      end
      assert_equal [0, 7, 0], [first.next, 7.t.eval, second.next]
      [first, second].each { |one| assert_error(TensorStream::BridgeError, /fibers/) { one.next } }
      assert_equal 7, Thread.new { 7.t.eval }.value
    end
  end

  def test_large_eager_tensors_make_ruby_collect
    TensorStream::Eager::Context.new.as_default do
      large = ts.zeros([2**24], dtype: :uint8)
      GC.start
      collections = GC.count
      8.times { large + 1 }
      assert_operator GC.count, :>, collections
    end
  end

  def test_an_interrupted_start_leaves_no_process
    pid, output = in_fork do
      Timeout.timeout(0.05) { 1.t }
    rescue Timeout::Error
      Timeout.timeout(20) { sleep 0.02 until `ps -o comm= --ppid #{Process.pid}`.split == ["ps"] }
      puts "none"
    end
    assert_equal "none\n", output.read
    Process.wait(pid)
  end
end
