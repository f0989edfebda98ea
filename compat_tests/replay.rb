# frozen_string_literal: true

# Replays recordings in Ruby's own spelling. Reads one case from each line, and writes for each a
# line of JSON: its failure, or null. `recordings/README.md` gives the format.

require "json"
require "tmpdir"
require "tensor_stream"

Mismatch = Class.new(StandardError)

# Compares results with a step's expectations. Ruby has no dtypes but its classes of number.
module Checks
  FLOATS = { "nan" => Float::NAN, "inf" => Float::INFINITY, "-inf" => -Float::INFINITY }.freeze
  KINDS = { /float/ => [Float], /int/ => [Integer], /string/ => [String],
            /boolean/ => [TrueClass, FalseClass] }.freeze

  def check(actual, expect)
    return check_list(actual, expect) if expect.is_a?(Array)

    if expect.key?("is") then must(actual.equal?(decode(expect["is"])), actual, expect)
    elsif expect.key?("equals") then must(plain(actual) == expect["equals"], actual, expect)
    elsif expect.key?("static_shape") then check_static_shape(actual.shape, expect)
    elsif expect.key?("shape") then check_array(actual, expect)
    end
  end

  def check_list(actual, expect)
    must(actual.is_a?(Array) && actual.size == expect.size, actual, expect)
    actual.zip(expect) { |pair| check(*pair) }
  end

  def plain(value)
    value.is_a?(Symbol) ? value.to_s : value
  end

  def check_static_shape(actual, expect)
    least, truth = expect.values_at("static_shape", "true_shape")
    must(least.nil? || (actual && agree?(least, actual) { |want, _| want.nil? }), actual, expect)
    must(!truth || !actual || agree?(truth, actual) { |pair| pair.include?(nil) }, actual, expect)
  end

  def agree?(first, second)
    first.size == second.size && first.zip(second).all? { |pair| pair.uniq.one? || yield(pair) }
  end

  def check_array(actual, expect)
    must(shaped?(actual, expect["shape"]), actual, expect)
    flat = [actual].flatten
    _, kinds = KINDS.find { |pattern, _| pattern.match?(expect["dtype"]) }
    must(kinds.nil? || (flat.map(&:class) - kinds).empty?, actual, expect)
    return unless expect.key?("value")

    must(same?(flat, [expect["value"]].flatten, expect.fetch("tol", 1e-4)), actual, expect)
  end

  def shaped?(value, shape)
    return !value.is_a?(Array) if shape.empty?

    value.is_a?(Array) && value.size == shape.first && value.all? { |v| shaped?(v, shape.drop(1)) }
  end

  def same?(actual, wanted, tolerance)
    return actual == wanted unless actual.first.is_a?(Float)

    wanted = wanted.map { |value| FLOATS.fetch(value) { value.to_f } }
    scale = [1, *wanted.select(&:finite?).map(&:abs)].max
    actual.zip(wanted).all? do |got, want|
      next got.to_s == want.to_s unless want.finite?

      (got - want).abs <= tolerance * (want.abs + (scale / 10.0))
    end
  end

  def must(holds, actual, expect)
    raise Mismatch, "expected #{expect.to_s[0, 300]}, got #{actual.inspect[0, 300]}" unless holds
  end
end

# Runs the steps of one case.
class Player
  include Checks

  OPERATORS = { "neg" => :-@, "&" => :and }.freeze
  DECODERS = {
    "$" => ->(name) { @refs.fetch(name).tap { |value| raise value if value.is_a?(Exception) } },
    "$float" => ->(text) { FLOATS.fetch(text) },
    "$bytes" => ->(text) { text.unpack1("m") },
    "$slice" => ->((start, stop)) { (start || 0)...stop },
    "$dict" => ->(pairs) { pairs.to_h { |key, value| [decode(key), decode(untyped(value))] } },
    "$tmp" => ->(path) { File.join(@tmp, path) },
    "$path" => ->(path) { File.join(@folder, path) },
    "$file" => ->(path) { File.binread(File.join(@folder, path)) },
    "$text" => ->(path) { File.read(File.join(@folder, path)) }
  }.freeze

  def initialize(folder, tmp)
    @folder = folder
    @tmp = tmp
    @refs = {}
  end

  # Up to the end of the open block.
  def play_all(steps)
    play(steps.shift, steps) until steps.empty? || steps.first.key?("exit")
    steps.shift
  end

  private

  def play(step, rest)
    return perform(step) { |bound| enter(step, bound, rest) } if step["enter"]

    result = attempt(step)
    bind(step["out"], result)
    check(result, step.fetch("expect", {})) unless result.is_a?(Exception)
  rescue Mismatch => e
    raise Mismatch, "#{step.to_s[0, 200]}: #{e.message}"
  end

  def enter(step, bound, rest)
    bind(step["out"], bound)
    check(bound, step.fetch("expect", {}))
    play_all(rest)
  end

  def attempt(step)
    error = step["raises"] || step["may_raise"]
    result = perform(step)
    step["raises"] ? raise(Mismatch, "expected #{error}") : result
  rescue TensorStream::TensorStreamError => e
    error && e.is_a?(TensorStream.const_get(error)) ? e : raise
  end

  def perform(step, &block)
    arguments = decode(step.fetch("args", []))
    return operate(step["op"], *arguments) if step["op"]

    keywords = step.fetch("kwargs", {}).to_h { |key, value| [key.to_sym, decode(value)] }
    arguments << keywords unless keywords.empty?
    target, name = resolve(step)
    target.public_send(name, *arguments, &block)
  end

  def operate(operator, left, *right)
    left.public_send(OPERATORS.fetch(operator, operator), *right)
  end

  def resolve(step)
    *path, name = (step["call"] || step["get"]).split(".")
    start = step["on"] ? decode("$" => step["on"]) : TensorStream
    target = path.inject(start) do |home, part|
      part.match?(/\A[A-Z]/) ? home.const_get(part) : home.public_send(part)
    end
    name.match?(/\A[A-Z]/) ? [target.const_get(name), :new] : [target, name]
  end

  def bind(out, value)
    return @refs[out] = value unless out.is_a?(Array)

    values = value.is_a?(Exception) ? [value] * out.size : value
    must(values.size == out.size, values, out)
    out.zip(values) { |pair| bind(*pair) }
  end

  def decode(node)
    return node.map { |item| decode(item) } if node.is_a?(Array)
    return node unless node.is_a?(Hash)
    return -> { play_all(node["$fn"].dup).then { decode(node["return"]) } } if node["$fn"]
    return TensorStream.constant(decode(node["$array"]), node["dtype"]) if node.key?("$array")

    instance_exec(node.values.first, &DECODERS.fetch(node.keys.first))
  end

  # Ruby's arrays have no dtype. A feed needs none, and elsewhere a constant stands in.
  def untyped(node)
    node.is_a?(Hash) ? node.fetch("$array", node) : node
  end
end

require "tensor_stream/monkey_patches/op_patch"
results = $stdout
results.sync = true
$stdout = $stderr
$stdin.each_line do |line|
  record = JSON.parse(line)
  Dir.mktmpdir do |tmp|
    record["files"].each { |name, text| File.write(File.join(tmp, name), text) }
    TensorStream::Graph.create_default
    Player.new(record["folder"], tmp).play_all(record["steps"])
  end
  results.puts "null"
rescue StandardError => e
  results.puts JSON.generate("#{e.class}: #{e.message}".scrub)
end
