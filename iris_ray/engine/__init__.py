"""One decision: look up, encode the misses, read, escalate. Imports no Ray."""
