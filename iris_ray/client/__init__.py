"""What runs beside an agent: the HTTP client and the Playwright helper. Imports neither torch nor Ray."""
