"""Moving things from events: pixels become cells, cells become blobs, and blobs feed tracks."""
