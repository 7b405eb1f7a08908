"""The parts of the cluster-wide reuse experiment."""
