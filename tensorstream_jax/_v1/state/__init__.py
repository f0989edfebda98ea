"""Variables, their scopes, and the sessions that hold their values."""
