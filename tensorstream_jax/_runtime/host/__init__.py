"""Running a plan without compiling it: initializers, and inference on shapes that churn."""
