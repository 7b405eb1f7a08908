"""Makes training tasks: from saved pages, from composed ones, and from pictures."""
