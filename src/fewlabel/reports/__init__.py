"""Text, pictures and pages for people."""
