"""What the Python drivers share."""
