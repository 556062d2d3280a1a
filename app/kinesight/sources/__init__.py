"""Where packets come from: files, arrays and cameras."""
