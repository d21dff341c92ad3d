"""Training of the script network, on tiles of dated pages."""
