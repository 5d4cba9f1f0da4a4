"""What each step brought, kept apart so that it can be taken back. See docs/corrections.md."""
