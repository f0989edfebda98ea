# frozen_string_literal: true

# The API of the gem TensorStream, served by the Python package tensorstream-jax.

require "set"
require "yaml"
begin
  require "matrix"
rescue LoadError
  # Programs may rely on the gem to load it, but under Bundler only a Gemfile can.
end

require_relative "tensor_stream/errors"
require_relative "tensor_stream/bridge/client"
require_relative "tensor_stream/tensor"
require_relative "tensor_stream/mixins"
require_relative "tensor_stream/monkey_patches/numbers_and_arrays"
