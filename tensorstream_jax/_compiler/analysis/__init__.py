"""What the structure of a plan tells, before any value is known."""
