"""The benchmark: Segmentry and its peers on the same work."""
