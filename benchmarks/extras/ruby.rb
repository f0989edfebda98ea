# frozen_string_literal: true

# Ruby's side of `ruby.py`. For each line of input it prints the seconds of one call: of a run, or
# of what Ruby alone needs to pack that run's feeds and to build its results. "drop" also
# makes objects for Python to free.

require "json"
require "tensor_stream"

folder = ARGV.first
job = JSON.parse(File.read(File.join(folder, "job.json")))
graph = TensorStream::YamlLoader.new.load_from_file(File.join(folder, "model.yaml"))
session = TensorStream.session
TensorStream::Train::Saver.new.restore(session, folder)
fetches = job["fetches"].map { |name| graph[name] }
feed = job["feed"].transform_keys { |name| graph[name] }

results = session.run(fetches, feed_dict: feed).grep(Array)
packed = results.map { |rows| [rows.flatten.pack("E*"), rows.first.size] }
work = {
  "run" => -> { session.run(fetches, feed_dict: feed) },
  "drop" => -> { session.run(fetches, feed_dict: feed).zip(fetches.map(&:shape)) },
  "convert" => lambda do
    feed.each_value { |value| [value].flatten.pack("E*") }
    packed.each { |bytes, width| bytes.unpack("E*").each_slice(width).to_a }
  end
}
memory = -> { `ps -o rss= -p #{Process.pid} --ppid #{Process.pid}`.split.sum(&:to_i) }

$stdout.sync = true
$stdin.each_line do |line|
  name, calls = line.split
  next puts(memory.call) if name == "memory"

  start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  calls.to_i.times { work.fetch(name).call }
  puts (Process.clock_gettime(Process::CLOCK_MONOTONIC) - start) / calls.to_i
end
