"""Running plans: sessions, feeds, the caches of compiled code, and devices."""
