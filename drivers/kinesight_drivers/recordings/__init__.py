"""Reading the MCAP files that Kinesight records. The app's `recording` package writes them."""
