"""The operations that turn force histograms into spatial relations."""
