"""Text and image files."""
