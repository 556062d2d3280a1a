"""The nodes in numba, for any processor."""
