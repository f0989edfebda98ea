# frozen_string_literal: true

# A path that programs written for the gem require.
require_relative "../tensor_stream"
