"""Real servers, independent readers and drivers for the end-to-end tests."""
