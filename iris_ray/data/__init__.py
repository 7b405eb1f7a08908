"""Data-set converters, and the Ray Data stages that prepare and evaluate records."""
