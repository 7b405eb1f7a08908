"""The page at the server's root. Its routes are internal."""
