"""HTTP downloads with retries, rate limiting per host, and limits on size and time."""
