"""The Python side of `require "tensor_stream"`. The Ruby side is in `lib/`."""
