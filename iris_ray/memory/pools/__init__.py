"""Named pools: their files in the store, and their resident form."""
