"""Many runs in one call: `run_steps`."""
