"""Where results go: files, streams and brokers."""
