"""GraphDefs: their messages, and importing, writing, cutting and freezing them."""
