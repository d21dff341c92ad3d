"""Training of the page analysis networks, on generated samples of upright pages."""
