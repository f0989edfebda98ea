"""Convolution as three passes, and the forms of each that a CPU runs faster than XLA's own."""
