"""What the suite runs against when it is not given a real server."""
