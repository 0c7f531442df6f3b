"""Register the server and its hooks with a coding client."""
