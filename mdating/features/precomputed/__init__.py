"""Feature vectors that another program computed, as a view."""
